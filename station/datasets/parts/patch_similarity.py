"""Measures whether two patches show the same piece of surface.

Parts of one product share their outline, grooves and highlights. Only their grain, the specks and pits that have no
direction, is their own. So patches are aligned on all their detail, and then compared on the grain alone.
"""

import math

import cv2
import numpy as np

from station.domain import Array

SIDE = 144
SMALLEST = 24
TILTS = (0.0, -2.0, 2.0, -4.0, 4.0)
_WINDOW, _BAND = 96, 32
SIGNATURE_LENGTH = _BAND**2
_RIM, _BLOCK = 4, 16
_WORTH_ALIGNING = 0.12
_ALIGN_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.001)
_MAY_DIFFER = 0.25
_CHANCE = 10  # over the root of the pixels compared: more than the best pose of two small patches reaches by luck
_TINY = 1e-6


def signatures(patch: Array) -> Array:
    """Returns a unit vector from the spectrum for each of TILTS. Shifts, flips and exposure hardly change it."""
    detail = _detail(_levels(patch))
    height, width = (min(side, _WINDOW) for side in patch.shape)
    taper = np.sqrt(cv2.createHanningWindow((width, height), cv2.CV_32F))
    rows = []
    for tilt in TILTS:
        pose = _tilted(patch, tilt) - [[0, 0, (patch.shape[1] - width) // 2], [0, 0, (patch.shape[0] - height) // 2]]
        spectrum = np.abs(np.fft.rfft2(cv2.warpAffine(detail, pose, (width, height)) * taper, (_WINDOW, _WINDOW)))
        folded = (spectrum[1 : _BAND + 1] + spectrum[: -_BAND - 1 : -1])[:, 1 : _BAND + 1] + _TINY
        rows.append(_unit(folded / _blur(folded, 2.5)).ravel())
    return np.array(rows)


def similarity(patch: Array, other: Array, tilt: float = 0.0) -> float:
    """Returns how well the grain of two patches agrees, up to 1. It is 0 if chance could explain the agreement.

    `tilt` is a first guess at the rotation, in degrees, that aligns the patch with the other.
    """
    aligned = _align(_levels(patch), _levels(other), tilt)
    if aligned is None:
        return 0.0
    moved, fixed, covered = aligned
    rim = np.ones((2 * _RIM + 1,) * 2, np.uint8)
    shared = cv2.erode(covered, rim, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    pixels = np.count_nonzero(shared)
    if pixels < min(patch.size, other.size) / 3:
        return 0.0
    found = _correlation_of_most_blocks(_grain(moved) * shared, _grain(fixed) * shared)
    return found if found >= _CHANCE / math.sqrt(pixels) else 0.0


def _align(levels: Array, other: Array, tilt: float) -> tuple[Array, Array, Array] | None:
    """Returns the first patch moved onto the other, the other flipped to match, and their overlap; or else None."""
    detail, other_detail = _detail(levels), _detail(other)
    pose = _tilted(levels, tilt)
    peak, axes, shift = _best_shift(cv2.warpAffine(detail, pose, levels.shape[::-1]), other_detail)
    if peak < _WORTH_ALIGNING:
        return None
    pose[:, 2] += shift
    rough = cv2.invertAffineTransform(pose).astype(np.float32)
    try:
        _, fine = cv2.findTransformECC(np.flip(other_detail, axes), detail, rough, cv2.MOTION_AFFINE, _ALIGN_UNTIL)
    except cv2.error as error:
        if error.code != cv2.Error.StsNoConv:
            raise
        return None
    size, inverse = other.shape[::-1], cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(levels, fine, size, flags=cv2.INTER_CUBIC | inverse, borderMode=cv2.BORDER_REFLECT)
    covered = cv2.warpAffine(np.ones(levels.shape, np.uint8), fine, size, flags=cv2.INTER_NEAREST | inverse)
    return moved, np.flip(other, axes), covered


def _best_shift(detail: Array, other: Array) -> tuple[float, tuple[int, ...], Array]:
    """Returns the highest correlation, the axes along which the other is flipped, and the shift in x and y."""
    spectrum, peaks = _spectrum(detail), []
    for axes in ((), (0,), (1,), (0, 1)):
        product = cv2.mulSpectrums(_spectrum(np.flip(other, axes)), spectrum, 0, conjB=True)
        _, peak, _, at = cv2.minMaxLoc(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE))
        peaks.append((peak, axes, at))
    peak, flip, at = max(peaks)
    return peak, flip, (np.array(at) + SIDE // 2) % SIDE - SIDE // 2


def _correlation_of_most_blocks(grain: Array, other: Array) -> float:
    """A mean is not used, because a fixture in the image could then make two different parts match."""
    blocks = [max(1, round(side / _BLOCK)) for side in grain.shape[::-1]]
    both, first, second = (
        cv2.resize(product, blocks, interpolation=cv2.INTER_AREA).ravel()
        for product in (grain * other, grain * grain, other * other)
    )
    weights = np.sqrt(first * second) + _TINY
    return float(np.quantile(both / weights, _MAY_DIFFER, weights=weights, method="inverted_cdf"))


def _levels(patch: Array) -> Array:
    """The root makes a sensor's noise about as strong in the shade as in the light."""
    return np.sqrt(patch.astype(np.float32) + 8)


def _detail(levels: Array) -> Array:
    """Removes shading and lines along either axis, and evens out the contrast."""
    detail = _blur(levels, 0.8)
    for line in ((11, 1), (1, 11)):
        detail = detail - cv2.blur(detail, line)
    return _evened(detail, detail * detail)


def _grain(levels: Array) -> Array:
    """Returns the weaker of the two curvatures at each pixel, which is 0 along any edge or line."""
    smooth = _blur(levels, 1.0)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
    grain = _evened(mean - np.copysign(spread, mean), mean * mean + spread * spread)
    # A highlight that crosses grinding marks curves both ways, but slowly.
    return np.asarray(grain - _blur(grain, 3.0))


def _evened(values: Array, energy: Array) -> Array:
    """Strong contrast is scaled down. The faint noise of a plain backdrop is not scaled up."""
    local = _blur(energy, 2.0)
    ranked = np.sort(local[::4, ::4], None)
    return np.asarray(values / np.sqrt(local + 0.3 * ranked[len(ranked) * 3 // 4] + _TINY))


def _spectrum(detail: Array) -> Array:
    padded = np.zeros((SIDE, SIDE), np.float32)
    padded[: detail.shape[0], : detail.shape[1]] = _unit(detail)
    return cv2.dft(padded)


def _tilted(patch: Array, degrees: float) -> Array:
    return cv2.getRotationMatrix2D((patch.shape[1] / 2, patch.shape[0] / 2), degrees, 1)


def _unit(values: Array) -> Array:
    centred = values - values.mean()
    return np.asarray(centred / (np.linalg.norm(centred) + _TINY))


def _blur(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma)
