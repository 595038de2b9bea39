"""Checks that an image shows a clean, plain target, and nothing else."""

import cv2
import numpy as np

from station.domain import Array, OperationError
from station.quality.calibration.step import CalibrationWarning
from station.vision.calibration import SATURATED_GREY

CELLS = 64
_MOST_SATURATED = 0.001
_OBJECT, _OBJECT_SHARE = 0.2, 0.02
_SPOT, _SMUDGE, _UNEVEN = 0.08, 0.12, 0.04


def cells_of(image: Array, most: int = CELLS) -> Array:
    size = [max(2, min(most, side // 4)) for side in image.shape[::-1]]
    return cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)


def centre_of(image: Array) -> float:
    """The mean of the middle fifth of each side."""
    rows, columns = (slice(2 * side // 5, side - 2 * side // 5) for side in image.shape)
    return float(image[rows, columns].mean())


def require_unsaturated(image: Array, most: float = _MOST_SATURATED) -> None:
    if (share := float(np.mean(image >= SATURATED_GREY))) > most:
        detail = f"{share:.1%} of the image is saturated. Remove any glare, or use a lower exposure for the target."
        raise OperationError("target_saturated", detail)


def require_lit(level: float, least: float) -> None:
    if level < least:
        detail = f"The target's grey level is {level:.0f}, and it must be at least {least:g}."
        raise OperationError("target_missing", f"{detail} Check that it is in view, the lens open and the light on.")


def require_plain(image: Array, least: float) -> list[CalibrationWarning]:
    """The lens and the light shade an image smoothly. Whatever differs from a smooth surface lies on the target."""
    small = cells_of(image, most=1024)
    require_lit(float(np.percentile(small, 95)), least)
    require_unsaturated(image, most=0.2)
    ratio = small / cv2.resize(_smooth(cells_of(small)), small.shape[::-1])
    if (share := float(np.mean(np.abs(ratio - 1) > _OBJECT))) > _OBJECT_SHARE:
        detail = f"{share:.0%} of the image is not plain. Remove any other object, and let the target fill the image."
        raise OperationError("target_wrong", detail)
    require_lit(centre_of(small), least)
    require_unsaturated(image)
    broad = cv2.blur(ratio, (9, 9))
    fine = ratio / broad - 1
    # Among a large frame's many cells, noise alone reaches ten times its median.
    spot = max(_SPOT, 12 * float(np.median(np.abs(fine))))
    for deviation, most in ((fine, min(spot, _OBJECT)), (broad - 1, _SMUDGE)):
        if np.abs(deviation).max() > most:
            detail = f"The image has a mark of {_worst(deviation, image)}. Clean the target and the lens."
            raise OperationError("target_dirty", detail)
    if np.abs(broad - 1).max() > _UNEVEN:
        detail = f"The image has a patch of {_worst(broad - 1, image)}. Move the target."
        return [CalibrationWarning("target_uneven", f"{detail} If the patch stays, it comes from the light.")]
    return []


def _smooth(cells: Array) -> Array:
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in cells.shape), indexing="ij")
    terms = np.stack([x**n * y**m for n in range(5) for m in range(5 - n)], -1)
    weights = np.linalg.lstsq(terms.reshape(cells.size, -1), np.log(cells.clip(1)).ravel())[0]
    surface: Array = np.exp(terms @ weights).astype(np.float32)
    return surface


def _worst(deviation: Array, image: Array) -> str:
    place = np.unravel_index(np.abs(deviation).argmax(), deviation.shape)
    y, x = (np.add(place, 0.5) * image.shape / deviation.shape).tolist()
    return f"{deviation[place]:+.0%} at x {x:.0f}, y {y:.0f}"
