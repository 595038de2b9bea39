from .exposure import calibrate_exposure as calibrate_exposure
from .scale import calibrate_scale_and_lens as calibrate_scale_and_lens, usual_pitch as usual_pitch
from .shading import calibrate_dark_field as calibrate_dark_field, calibrate_flat_field as calibrate_flat_field
from .sheet import DOT_SHARE as DOT_SHARE, DotSheet as DotSheet, pitch_for as pitch_for
from .step import (
    CalibrationSetup as CalibrationSetup,
    CalibrationStepResult as CalibrationStepResult,
    CalibrationWarning as CalibrationWarning,
)
