"""The events that the line's logic takes, and the actions that it returns.

`LineController.handle` receives every event, and `Line._perform` carries out every action.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from station.domain import CameraFrames, CommandOutcome, Fault, Frame, InspectionResult, PlcBlock, PlcCommand
from station.line.tracking.part import Part, PartIdentity
from station.recipe import LoadedRecipe
from station.store.records import PartPurpose, PartRecord, StoreEntry


@dataclass(frozen=True)
class TakeFrames:
    """Trigger a camera by software. The answer is `FramesCaptured`."""

    part: Part
    camera: str


@dataclass(frozen=True)
class InspectPart:
    """Run the inspection pipeline on a part's frames. The answer is `PartInspected`."""

    part: Part
    frames: Mapping[str, Frame]


@dataclass(frozen=True)
class CheckLight:
    """Read a light controller's settings back after a part's frames. The answer is `LightChecked`."""

    part: Part
    controller: str


@dataclass(frozen=True)
class WriteRecord:
    """Write an entry to the record store. For a part's record, the answer is `RecordCommitted`."""

    entry: StoreEntry


@dataclass(frozen=True)
class FinishPart:
    """Send a part's verdict, count it, and store its images."""

    part: Part
    record: PartRecord
    frames: Mapping[str, Frame]


@dataclass(frozen=True)
class RunCommand:
    """Carry out a command of the PLC. The answer is `CommandFinished`. `number` is the station's own count."""

    command: PlcCommand
    argument: int
    number: int


Action = TakeFrames | InspectPart | CheckLight | WriteRecord | FinishPart | RunCommand


@dataclass(frozen=True)
class BlockReceived:
    """The PLC has written its registers."""

    block: PlcBlock


@dataclass(frozen=True)
class RunChanged:
    """The PLC has written a new run number. Run 0 disarms the station, and any other number arms it."""

    run: int


@dataclass(frozen=True)
class PartTriggered:
    """A part has arrived at the camera."""

    identity: PartIdentity


@dataclass(frozen=True)
class PartStarted:
    """A triggered part, with what the line's readiness says about it. A `blocking_fault` rejects it at once."""

    identity: PartIdentity
    loaded_recipe: LoadedRecipe
    purpose: PartPurpose
    blocking_fault: Fault | None


@dataclass(frozen=True)
class FramesCaptured:
    """A camera has delivered its frames for a part."""

    part_number: int
    capture: CameraFrames


@dataclass(frozen=True)
class WiredFramesCaptured:
    """The trigger wire has fired a camera. It is not known yet to which part the frames belong."""

    capture: CameraFrames


@dataclass(frozen=True)
class LightChecked:
    """A light controller was read back. With a `fault`, it did not hold its settings during the part's frames."""

    part_number: int
    controller: str
    fault: Fault | None


@dataclass(frozen=True)
class PartInspected:
    """The pipeline has computed a part's result."""

    part_number: int
    result: InspectionResult
    timings: Mapping[str, float]


@dataclass(frozen=True)
class RecordCommitted:
    """A part's record is on the disk."""

    part_number: int


@dataclass(frozen=True)
class StoreFailed:
    """Records cannot be committed, so no part should go on waiting for that."""

    fault: Fault


@dataclass(frozen=True)
class RunEnded:
    """All parts in progress end with this fault. Each gets a record, but no verdict."""

    fault: Fault


@dataclass(frozen=True)
class TimePassed:
    """It is time to check the deadlines."""


@dataclass(frozen=True)
class FaultChanged:
    """A device or a monitor reports its fault, or None if it works."""

    source: str
    fault: Fault | None


@dataclass(frozen=True)
class DiskWarningChanged:
    """The data disk will soon be full. An empty text ends the warning."""

    warning: str


@dataclass(frozen=True)
class CommandFinished:
    """A command of the PLC is done or has failed."""

    request: RunCommand
    outcome: CommandOutcome


WorkerAnswer = FramesCaptured | LightChecked | PartInspected | RecordCommitted
TrackerEvent = PartStarted | WorkerAnswer | StoreFailed | RunEnded | TimePassed
LineChange = RunChanged | RunEnded | FaultChanged | DiskWarningChanged | CommandFinished
LineEvent = BlockReceived | PartTriggered | WiredFramesCaptured | WorkerAnswer | TimePassed | LineChange
