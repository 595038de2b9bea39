"""Checking that a part kept moving during a line scan. If it slips, some of its surface is never seen."""

import cv2
import numpy as np

from station.config import LEAST_OVERLAP_LINES, LineScan
from station.domain import Array, Fault, Reason
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import transform_points

_STEP = 16
"""Lines that lie so far apart show different surface while the part moves."""
_MIN_STILL_STEPS = 2
_LARGEST_DIFFERENCE = 12
"""In grey levels. Larger differences count as this, so that a few edges or defects do not pass for texture."""
_PATCH_WIDTH, _PATCH_LINES, _SIDEWAYS_PLAY = 128, LEAST_OVERLAP_LINES, 8
TURN_TOLERANCE = 0.02
_MIN_CORRELATION = 0.5


def require_movement(frame: Array, region_image: RegionImage, scan: LineScan) -> None:
    """Raise a fault if the part stood still within this region, or did not complete its turn.

    Each region is checked by itself, because the belt or the fixture between two regions would hide a standstill.
    """
    width, height = region_image.size
    corners = transform_points(np.array([(0, 0), (width, 0), (0, height), (width, height)]), region_image.to_frame)
    (left, top), (right, bottom) = (each.round().clip(0).astype(int) for each in (corners.min(0), corners.max(0)))
    if (row := _first_standstill_row(frame[top:bottom, left:right])) is not None:
        raise Fault(Reason.PART_NOT_MOVED, f"The part stood still from about scan line {top + row}.")
    if scan.turn_lines and not _comes_round(frame[:, left:right], scan.turn_lines):
        detail = f"The surface does not come round again after turn_lines ({scan.turn_lines}), so the part has slipped."
        raise Fault(Reason.PART_NOT_MOVED, detail)


def _first_standstill_row(image: Array) -> int | None:
    """A part that stands still keeps its texture across the line, while the lines differ only by noise.

    A plain stretch of the part or the belt has no texture across the line either, and so does not count.
    """
    lines, next_lines = image[:-2:_STEP], image[2::_STEP]
    if len(lines) <= _MIN_STILL_STEPS or image.shape[1] < _STEP:
        return None
    noise = _mean_difference(lines[:-1], next_lines[:-1])
    # A pattern such as a weave may repeat after one of the two distances.
    along = np.maximum(_mean_difference(lines[:-1], lines[1:]), noise)
    across = _mean_difference(lines[:-1, :-4], lines[:-1, 4:])
    moving = np.argsort(along)[-1 - len(along) // 20]
    only_noise = (along < 1.25 * noise) & (along < 0.7 * along[moving])
    textured = (across > 1.5 * along) & (across > 0.7 * across[moving])
    runs = np.flatnonzero(np.convolve(only_noise & textured, np.ones(_MIN_STILL_STEPS), "valid") == _MIN_STILL_STEPS)
    return int(runs[0]) * _STEP if len(runs) else None


def _mean_difference(first: Array, second: Array) -> Array:
    """The mean difference between two images, for each row."""
    differences = cv2.threshold(cv2.absdiff(first, second), _LARGEST_DIFFERENCE, 0, cv2.THRESH_TRUNC)[1]
    return cv2.reduce(differences, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F).ravel()


def _comes_round(image: Array, turn_lines: int) -> bool:
    """Whether a patch from the start of the scan is found again one turn later. One may be plain, so it tries three."""
    (lines, width), tolerance = image.shape, round(TURN_TOLERANCE * turn_lines)
    top = (lines - turn_lines - _PATCH_LINES) // 2
    if top < 0:
        return False
    span = min(width, _PATCH_WIDTH + 2 * _SIDEWAYS_PLAY)
    play = min(_SIDEWAYS_PLAY, span // 4)
    for share in (0.5, 0.2, 0.8):
        left = round(share * (width - span))
        patch = image[top : top + _PATCH_LINES, left + play : left + span - play]
        later = image[top + turn_lines - tolerance : top + turn_lines + tolerance + _PATCH_LINES, left : left + span]
        patch, later = _texture_along(patch), _texture_along(later)
        # OpenCV reports a perfect match for a patch without any texture.
        if patch.std() > 0 and cv2.matchTemplate(later, patch, cv2.TM_CCOEFF_NORMED).max() >= _MIN_CORRELATION:
            return True
    return False


def _texture_along(image: Array) -> Array:
    """Remove the marks that run all around the part, because they match at any angle."""
    return cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=3)[1:-1]
