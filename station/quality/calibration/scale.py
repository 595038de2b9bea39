"""Measures the millimetres per pixel and the lens's distortion on the printed dot sheet."""

import numpy as np

from station.domain import Array, OperationError
from station.quality.calibration.dots import DotGrid, find_grid
from station.quality.calibration.sheet import pitch_for
from station.quality.calibration.step import CalibrationFigures, CalibrationSetup, CalibrationStepResult
from station.vision.calibration import Calibration, Distortion, distortion_terms

MOST_RESIDUAL_PX, _MOST_MISS_PX = 0.3, 1.2
_LARGE_PERCENT_CHANGE = 2
_MOST_ASPECT = 0.05


def usual_pitch(calibration: Calibration | None) -> tuple[float, float] | None:
    """The pitch that was entered last, or else that of the sheet which the station generates for this scale."""
    if calibration is None or calibration.mm_per_pixel is None:
        return None
    across, along = calibration.mm_per_pixel
    nominal = pitch_for(calibration.width * across, calibration.height * along if calibration.height else None)
    return calibration.pitch_mm or (nominal, nominal)


def calibrate_scale_and_lens(setup: CalibrationSetup) -> CalibrationStepResult:
    pitch = _pitch(setup)
    grid = find_grid(setup.first, scan=setup.scans)
    new = _fitted(grid, pitch, setup)
    misses = _misses_px(grid, pitch, new)
    left = _figures(grid, pitch, new)
    if left["residual_px"] > MOST_RESIDUAL_PX or misses.max() > _MOST_MISS_PX:
        x, y = grid.points[misses.argmax()]
        raise OperationError(
            "calibration_residual",
            f"The dots lie {left['residual_px']:.2f} px from a smooth grid, and the limit is {MOST_RESIDUAL_PX}. "
            f"The worst lies {misses.max():.1f} px from it, at x {x:.0f}, y {y:.0f}. Use a clean, flat and well "
            f"printed sheet{', and check that the belt does not slip' if setup.scans else ''}.",
        )
    _warn_of_changes(grid, setup, new)
    return CalibrationStepResult(new, _figures(grid, pitch, setup.old), left, setup.warnings)


def _pitch(setup: CalibrationSetup) -> tuple[float, float]:
    given, usual = setup.settings, usual_pitch(setup.old)
    if given.pitch_mm:
        return given.pitch_mm, given.pitch_along_mm or given.pitch_mm
    if usual is None:
        raise OperationError("calibration_pitch", "This camera has no scale yet. Enter the pitch printed on the sheet.")
    return usual[0], given.pitch_along_mm or usual[1]


def _fitted(grid: DotGrid, pitch: tuple[float, float], setup: CalibrationSetup) -> Calibration:
    width, height = setup.old.width, None if setup.scans else len(setup.first)
    to_mm = np.linalg.lstsq(distortion_terms(grid.points, width, height), grid.places * pitch)[0]
    centre = np.array([width / 2, (height or 0) / 2])
    around = centre + np.array([(0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5)])
    _, right, left, below, above = distortion_terms(around, width, height) @ to_mm
    scale = np.array([np.hypot(*(right - left)), np.hypot(*(below - above))])
    if scale.max() > 100:
        detail = f"With a pitch of {pitch[0]:g} mm, a pixel would be {scale.max():.0f} mm, and the limit is 100."
        raise OperationError("calibration_pitch", f"{detail} Check the pitch.")
    # The sheet lay askew, so its axes are turned back onto the sensor's.
    cos, sin = (right - left) / scale[0]
    x, y = (tuple(np.round(weights, 5).tolist()) for weights in (to_mm @ [[cos, -sin], [sin, cos]] / scale).T)
    own = {"mm_per_pixel": tuple(float(f"{each:.7g}") for each in scale), "pitch_mm": pitch, "height": height}
    return setup.old.model_copy(update=own | {"distortion": Distortion(scan=setup.scans, x=x, y=y)})


def _in_mm(points: Array, calibration: Calibration) -> Array:
    mm: Array = calibration.undistort(points) * np.array(calibration.mm_per_pixel)
    return mm


def _misses_px(grid: DotGrid, pitch: tuple[float, float], calibration: Calibration) -> Array:
    """How far each dot lies from its place, once the true sheet is shifted and turned to match."""
    seen, true = (mm @ (1, 1j) for mm in (_in_mm(grid.points, calibration), grid.places * pitch))
    seen, true = seen - seen.mean(), true - true.mean()
    miss = seen - true * np.exp(1j * np.angle(np.vdot(true, seen)))
    pixels: Array = np.hypot(*(np.column_stack([miss.real, miss.imag]) / np.array(calibration.mm_per_pixel)).T)
    return pixels


def _figures(grid: DotGrid, pitch: tuple[float, float], calibration: Calibration) -> CalibrationFigures:
    if calibration.mm_per_pixel is None:
        return {}
    residual = float(np.sqrt(np.mean(_misses_px(grid, pitch, calibration) ** 2)))
    bend = _local_scales(grid.points, calibration) / calibration.mm_per_pixel - 1
    return {
        "mm_per_pixel_x": calibration.mm_per_pixel[0],
        "mm_per_pixel_y": calibration.mm_per_pixel[1],
        "distortion_percent": round(100 * float(np.abs(bend).max()), 2),
        "residual_px": round(residual, 3),
    }


def _local_scales(points: Array, calibration: Calibration) -> Array:
    here = _in_mm(points, calibration)
    return np.column_stack([np.hypot(*(_in_mm(points + step, calibration) - here).T) for step in np.eye(2)])


def _warn_of_changes(grid: DotGrid, setup: CalibrationSetup, new: Calibration) -> None:
    old, scale = setup.old, np.array(new.mm_per_pixel)
    if old.mm_per_pixel:
        changes = scale / old.mm_per_pixel
        if old.distortion:
            changes = _local_scales(grid.points, new) / _local_scales(grid.points, old)
        if (change := 100 * np.abs(changes - 1).max()) > _LARGE_PERCENT_CHANGE:
            setup.warn(f"The scale would change by {change:.1f}%. Are the pitch and the height of the sheet correct?")
    elif not setup.scans and (aspect := scale.max() / scale.min() - 1) > _MOST_ASPECT:
        setup.warn(f"The scales in x and y differ by {aspect:.0%}. Does the sheet face the camera squarely?")
