from .shading import (
    SATURATED_GREY as SATURATED_GREY,
    ShadingCorrection as ShadingCorrection,
    require_calibrated_size as require_calibrated_size,
)
from .values import (
    MAX_CHANNEL_GAIN as MAX_CHANNEL_GAIN,
    MAX_DARK_LEVEL as MAX_DARK_LEVEL,
    MAX_EXPOSURE_FACTOR as MAX_EXPOSURE_FACTOR,
    MAX_FLAT_GAIN as MAX_FLAT_GAIN,
    Calibration as Calibration,
    CalibrationOptions as CalibrationOptions,
    CalibrationStep as CalibrationStep,
    CorrectionTable as CorrectionTable,
    Distortion as Distortion,
    GreyCardReading as GreyCardReading,
    LightingCalibration as LightingCalibration,
    brightness_setup_hash as brightness_setup_hash,
    calibration_name as calibration_name,
    distortion_terms as distortion_terms,
    measured_calibration_path as measured_calibration_path,
)
