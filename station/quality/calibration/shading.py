"""Measures the dark field and the flat field, which together correct the shading of a camera's images."""

import cv2
import numpy as np

from station.domain import Array, OperationError
from station.quality.calibration.plain_target import cells_of, centre_of, require_plain
from station.quality.calibration.step import CalibrationFigures, CalibrationSetup, CalibrationStepResult
from station.quality.calibration.white_balance import white_balance_without_black, with_white_balance
from station.vision.calibration import (
    MAX_DARK_LEVEL,
    MAX_FLAT_GAIN,
    Calibration,
    CorrectionTable,
    GreyCardReading,
    LightingCalibration,
    ShadingCorrection,
    brightness_setup_hash,
)
from station.vision.geometry import RegionImage

_MOST_BLACK, _MOST_LEAK = 25, 4
_LARGE_BLACK_CHANGE, _LARGE_GAIN_CHANGE, _DIM_WHITE = 4, 0.1, 0.7
_LEAST_WHITE = 60
_MOST_UNEVEN_PERCENT = 2


def calibrate_dark_field(setup: CalibrationSetup) -> CalibrationStepResult:
    image = setup.averaged()
    cells, dark = cells_of(image), _tabled(image, setup)
    level, leak = float(cells.mean()), float(cells.max() - np.median(cells))
    if level > _MOST_BLACK or leak > _MOST_LEAK or dark.max() > MAX_DARK_LEVEL:
        detail = f"Light gets in: the grey level is {level:.0f}, and in places {cells.max():.0f}. Cap the lens."
        raise OperationError("target_not_dark", detail)
    new = setup.old.model_copy(update={"dark": CorrectionTable.of(dark)})
    if setup.old.dark is None:
        lighting = {lights: _without_black(each, dark) for lights, each in new.lighting.items()}
        new = new.model_copy(update={"lighting": lighting})
    check = _tabled(setup.frame(), setup)
    found, left = (_black_figures(check, calibration) for calibration in (setup.old, new))
    if setup.old.dark and abs(found["black_level"] - level) > _LARGE_BLACK_CHANGE:
        setup.warn(f"The black level would change from {found['black_level']:.1f} to {level:.1f}.")
    return CalibrationStepResult(new, found, left, setup.warnings)


def calibrate_flat_field(setup: CalibrationSetup) -> CalibrationStepResult:
    """The centre keeps its brightness, so a model that was taught before sees the same there."""
    image, before = setup.averaged(), setup.old.lighting_for(setup.view)
    setup.warnings.extend(require_plain(image, _LEAST_WHITE))
    response = _tabled(image, setup)
    gain = _gain(response - _black(setup.old, response))
    exposure_us, grey = round(setup.exposure_us / before.exposure_factor, 2), round(centre_of(response), 2)
    white = GreyCardReading(setup=brightness_setup_hash(setup.view), exposure_us=exposure_us, grey=grey)
    new = setup.old.with_lighting(setup.view, flat=CorrectionTable.of(gain), white=white)
    check = setup.frame()
    found, left = (_unevenness(check, calibration, setup) for calibration in (setup.old, new))
    if left > _MOST_UNEVEN_PERCENT:
        detail = f"A second image is still {left:.1f}% uneven. The light flickers, or the target moved or is too dark."
        raise OperationError("calibration_unsteady", detail)
    if before.flat and (change := np.abs(gain / _like(before.flat, gain) - 1).max()) > _LARGE_GAIN_CHANGE:
        setup.warn(f"The flat field would change by up to {change:.0%}.")
    old = before.white if before.white and before.white.setup == white.setup else None
    if old and (share := grey / exposure_us / (old.grey / old.exposure_us)) < _DIM_WHITE:
        setup.warn(f"The target is only {share:.0%} as bright as the last time. Is it the grey card?")
    result = CalibrationStepResult(new, {"uneven_percent": found}, {"uneven_percent": left}, setup.warnings)
    return with_white_balance(result, setup) if setup.view.colour else result


def _gain(response: Array) -> Array:
    gain: Array = centre_of(response) / response.clip(0.1)
    if not 1 / MAX_FLAT_GAIN <= gain.min() <= gain.max() <= MAX_FLAT_GAIN:
        detail = f"An area of the image would need a gain of {gain.max():.1f}, and the limit is {MAX_FLAT_GAIN}."
        raise OperationError("target_wrong", f"{detail} The target must fill the image, and be lit all over.")
    return gain


def _without_black(lighting: LightingCalibration, dark: Array) -> LightingCalibration:
    """A flat field that was taken before any dark field has the black level in it."""
    if lighting.flat is None or lighting.white is None:
        return lighting
    response = lighting.white.grey / _like(lighting.flat, dark)
    balance = lighting.white_balance and white_balance_without_black(lighting.white_balance, lighting.white.grey, dark)
    return lighting.model_copy(update={"flat": CorrectionTable.of(_gain(response - dark)), "white_balance": balance})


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
    """The difference between the darkest and the brightest patch after correction, in percent."""
    shading = ShadingCorrection.of(calibration, setup.view)
    image = shading.corrected(RegionImage(frame)).image if shading else frame
    patches = cells_of(image, 64).mean(0) if setup.scans else cells_of(image, 16)
    return round(100 * float(np.ptp(patches) / max(1, patches.max())), 2)
