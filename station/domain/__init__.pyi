from .arrays import Array as Array, image_size as image_size
from .code import MAX_CODE_LENGTH as MAX_CODE_LENGTH, Code as Code
from .errors import (
    CheckFailed as CheckFailed,
    Fault as Fault,
    InputError as InputError,
    OperationError as OperationError,
)
from .frame import CameraFrames as CameraFrames, Frame as Frame, frames_from_pixels as frames_from_pixels
from .measurement import Measurement as Measurement
from .pixels import (
    ALL_PIXEL_DATA as ALL_PIXEL_DATA,
    GREY_8_BIT as GREY_8_BIT,
    PixelLayout as PixelLayout,
    as_8_bit as as_8_bit,
    as_colour as as_colour,
    as_grey as as_grey,
    from_12_bit as from_12_bit,
    grey_level as grey_level,
    rounded_to as rounded_to,
    shows_colour as shows_colour,
)
from .plc_interface import (
    CLOCK_RANGE as CLOCK_RANGE,
    INTERFACE_VERSION as INTERFACE_VERSION,
    MAX_VALUES as MAX_VALUES,
    NO_CHECK as NO_CHECK,
    OTHER_CLASS as OTHER_CLASS,
    REPORT_RANGE as REPORT_RANGE,
    REPORT_RUN as REPORT_RUN,
    RESULTS_SHOWN as RESULTS_SHOWN,
    SERIAL_LENGTH as SERIAL_LENGTH,
    TRIGGER_RANGE as TRIGGER_RANGE,
    VALUE_TOO_HIGH as VALUE_TOO_HIGH,
    WORD_ORDER_MARK as WORD_ORDER_MARK,
    CommandOutcome as CommandOutcome,
    Notice as Notice,
    PlcBlock as PlcBlock,
    PlcCommand as PlcCommand,
    PlcResult as PlcResult,
    StationBlock as StationBlock,
    StationState as StationState,
    clock_difference as clock_difference,
)
from .reasons import Reason as Reason
from .result import (
    ACCEPTED as ACCEPTED,
    MAX_POSITIONS as MAX_POSITIONS,
    Decision as Decision,
    Defect as Defect,
    FaultWithDecision as FaultWithDecision,
    Footprint as Footprint,
    ImageMetrics as ImageMetrics,
    InspectionResult as InspectionResult,
    Position as Position,
    ReachedLimit as ReachedLimit,
    Texture as Texture,
    Verdict as Verdict,
)
from .status import (
    PLC_ACTOR as PLC_ACTOR,
    STATION_ACTOR as STATION_ACTOR,
    Actor as Actor,
    CalibrationStatus as CalibrationStatus,
    CaptureStatus as CaptureStatus,
    DeviceHealth as DeviceHealth,
    DeviceKind as DeviceKind,
    LineStatus as LineStatus,
    MasterCheckCause as MasterCheckCause,
    MasterCheckOutcome as MasterCheckOutcome,
    MasterResult as MasterResult,
    MasterStatus as MasterStatus,
    PartKey as PartKey,
    RecipeStatus as RecipeStatus,
    Via as Via,
    ViewStatus as ViewStatus,
)
from .stored_image import CompressedImage as CompressedImage, Outline as Outline
