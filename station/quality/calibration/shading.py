"""The dark field and the flat field."""

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.errors import OperationError
from station.quality.calibration.plain_target import cells_of, centre_of, require_plain
from station.quality.calibration.step import (
    CalibrationFigures,
    CalibrationSetup,
    CalibrationStepResult,
    CalibrationWarning,
    large_change_warning,
)
from station.vision.calibration.shading import ShadingCorrection
from station.vision.calibration.values import (
    MAX_DARK_LEVEL,
    MAX_FLAT_GAIN,
    Calibration,
    CorrectionTable,
    GreyCardReading,
    LightingCalibration,
    brightness_setup_hash,
)
from station.vision.geometry.region_image import RegionImage

_MOST_BLACK, _MOST_LEAK = 25, 4
_FAR_BLACK, _FAR_GAIN, _FAR_WHITE = 4, 0.1, 0.7
_LEAST_WHITE = 60
_MOST_UNEVEN_PERCENT = 2


def calibrate_dark_field(setup: CalibrationSetup) -> CalibrationStepResult:
    image = setup.averaged()
    cells, dark = cells_of(image), _tabled(image, setup)
    level, leak = float(cells.mean()), float(cells.max() - np.median(cells))
    if level > _MOST_BLACK or leak > _MOST_LEAK or dark.max() > MAX_DARK_LEVEL:
        detail = f"the picture reads {level:.0f}, and up to {cells.max():.0f}: light gets in, so cap the lens"
        raise OperationError("target_not_dark", detail)
    new = setup.old.model_copy(update={"dark": CorrectionTable.of(dark)})
    if setup.old.dark is None:
        lighting = {lights: _without_black(each, dark) for lights, each in new.lighting.items()}
        new = new.model_copy(update={"lighting": lighting})
    check = _tabled(setup.frame(), setup)
    found, left = (_black_figures(check, calibration) for calibration in (setup.old, new))
    moved = setup.old.dark and abs(found["black_level"] - level) > _FAR_BLACK
    warnings = (
        [large_change_warning(f"the black level would go from {found['black_level']:.1f} to {level:.1f}")]
        if moved
        else []
    )
    return CalibrationStepResult(new, found, left, warnings)


def calibrate_flat_field(setup: CalibrationSetup) -> CalibrationStepResult:
    """The centre keeps its brightness, so a model that was taught before sees the same there."""
    image, before = setup.averaged(), setup.old.under(setup.view)
    warnings = require_plain(image, _LEAST_WHITE)
    response = _tabled(image, setup)
    gain = _gain(response - _black(setup.old, response))
    exposure_us = setup.exposure_us / before.exposure_factor
    white = GreyCardReading(
        setup=brightness_setup_hash(setup.view), exposure_us=round(exposure_us, 2), grey=round(centre_of(response), 2)
    )
    new = setup.old.with_lighting(setup.view, flat=CorrectionTable.of(gain), white=white)
    check = setup.frame()
    found, left = (_unevenness(check, calibration, setup) for calibration in (setup.old, new))
    if left > _MOST_UNEVEN_PERCENT:
        detail = f"a second shot is still {left:.1f}% uneven: the light flickers, or the target moved or is too dark"
        raise OperationError("calibration_unsteady", detail)
    warnings += _flat_doubts(before, gain, white)
    return CalibrationStepResult(new, {"uneven_percent": found}, {"uneven_percent": left}, warnings)


def _flat_doubts(before: LightingCalibration, gain: Array, white: GreyCardReading) -> list[CalibrationWarning]:
    warnings = []
    if before.flat and (change := np.abs(gain / _like(before.flat, gain) - 1).max()) > _FAR_GAIN:
        warnings.append(large_change_warning(f"the flat field would change by up to {change:.0%}"))
    if before.white and before.white.setup == white.setup:
        share = white.grey / white.exposure_us / (before.white.grey / before.white.exposure_us)
        if share < _FAR_WHITE:
            warnings.append(
                large_change_warning(f"the target is {share:.0%} as bright as the last time: is it the grey card?")
            )
    return warnings


def _gain(response: Array) -> Array:
    gain: Array = centre_of(response) / response.clip(0.1)
    if not 1 / MAX_FLAT_GAIN <= gain.min() <= gain.max() <= MAX_FLAT_GAIN:
        detail = f"part of the picture would need a gain of {gain.max():.1f}, and the limit is {MAX_FLAT_GAIN}"
        raise OperationError("target_wrong", f"{detail}: the target must fill the field, and be lit all over")
    return gain


def _without_black(lighting: LightingCalibration, dark: Array) -> LightingCalibration:
    """A flat field that was taken before any dark field has the black level in it."""
    if lighting.flat is None or lighting.white is None:
        return lighting
    response = lighting.white.grey / _like(lighting.flat, dark)
    return lighting.model_copy(update={"flat": CorrectionTable.of(_gain(response - dark))})


def _tabled(image: Array, setup: CalibrationSetup) -> Array:
    return image.mean(0, dtype=np.float32, keepdims=True) if setup.scans else cells_of(image)


def _like(table: CorrectionTable, other: Array) -> Array:
    return cv2.resize(table.values, other.shape[::-1])


def _black(calibration: Calibration, like: Array) -> Array:
    return _like(calibration.dark, like) if calibration.dark else np.zeros_like(like)


def _black_figures(shot: Array, calibration: Calibration) -> CalibrationFigures:
    black = _black(calibration, shot)
    return {"black_level": round(float(black.mean()), 2), "black_left": round(float(np.abs(shot - black).mean()), 2)}


def _unevenness(frame: Array, calibration: Calibration, setup: CalibrationSetup) -> float:
    """From the darkest patch to the brightest, as the pipeline shows them."""
    shading = ShadingCorrection.of(calibration, setup.view)
    image = shading.corrected(RegionImage(frame)).image if shading else frame
    patches = cells_of(image, 64).mean(0) if setup.scans else cells_of(image, 16)
    return round(100 * float(np.ptp(patches) / max(1, patches.max())), 2)
