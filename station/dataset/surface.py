"""Telling whether two patches show the same piece of surface.

Parts of one product share their outline, grooves and highlights. Only their grain, the specks and pits that have
no direction, is their own. So patches are aligned on all their detail, and then judged on the grain alone.
"""

import cv2
import numpy as np

from station.core.arrays import Array

SIDE = 144
SMALLEST = 24
TILTS = (0.0, -2.0, 2.0, -4.0, 4.0)
SIGNATURE_LENGTH = 32 * 32
_WINDOW, _BAND = 96, 32
_RIM, _BLOCK = 4, 16
_ROUGHLY_ALIKE = 0.14
_MAY_DIFFER = 0.25
_ALIGN_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.002)
_TINY = 1e-6


def signatures(patch: Array) -> Array:
    """A unit vector for each of TILTS. Shifts, flips and exposure hardly change it: it is the spectrum's speckle."""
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


def agreement(patch: Array, other: Array, tilt: float) -> float:
    """How well the grain agrees, from about 0 for two parts to 1. `tilt` is a first guess at the patch's."""
    levels, other_levels = _levels(patch), _levels(other)
    try:
        other_levels, pose = _align(levels, other_levels, tilt)
    except cv2.error:  # how OpenCV says that the alignment diverged
        return 0.0
    if pose is None:
        return 0.0
    size, inverse = other_levels.shape[::-1], cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(levels, pose, size, flags=cv2.INTER_CUBIC | inverse, borderMode=cv2.BORDER_REFLECT)
    covered = cv2.warpAffine(np.ones_like(patch), pose, size, flags=cv2.INTER_NEAREST | inverse)
    rim = np.ones((2 * _RIM + 1,) * 2, np.uint8)
    shared = cv2.erode(covered, rim, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    if shared.sum() < min(patch.size, other.size) / 3:
        return 0.0
    return _agreement_nearly_everywhere(_grain(moved) * shared, _grain(other_levels) * shared)


def _align(levels: Array, other: Array, tilt: float) -> tuple[Array, Array | None]:
    """The other patch flipped to suit, and the map from its pixels to this one's. No map if they are unlike."""
    detail, other_detail = _detail(levels), _detail(other)
    pose = _tilted(levels, tilt)
    spectrum = _spectrum(cv2.warpAffine(detail, pose, levels.shape[::-1]))
    peaks = []
    for axes in ((), (0,), (1,), (0, 1)):
        product = cv2.mulSpectrums(_spectrum(np.flip(other_detail, axes)), spectrum, 0, conjB=True)
        _, peak, _, at = cv2.minMaxLoc(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE))
        peaks.append((peak, axes, at))
    peak, axes, at = max(peaks)
    if peak < _ROUGHLY_ALIKE:
        return other, None
    pose[:, 2] += (np.array(at) + SIDE // 2) % SIDE - SIDE // 2
    back = cv2.invertAffineTransform(pose).astype(np.float32)
    _, back = cv2.findTransformECC(np.flip(other_detail, axes).copy(), detail, back, cv2.MOTION_EUCLIDEAN, _ALIGN_UNTIL)
    return np.flip(other, axes).copy(), back


def _agreement_nearly_everywhere(grain: Array, other: Array) -> float:
    """The correlation that most blocks reach. A mean would let a fixture in the picture speak for the part."""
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
    """Without shading or lines along either axis, and of even contrast."""
    detail = _blur(levels, 0.8)
    for line in ((11, 1), (1, 11)):
        detail = detail - cv2.blur(detail, line)
    return _evened(detail, detail * detail)


def _grain(levels: Array) -> Array:
    """The weaker of the two curvatures at each pixel: nothing along an edge or a line, whichever way it runs."""
    smooth = _blur(levels, 1.0)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
    mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
    return _evened(mean - np.copysign(np.minimum(spread, np.inf), mean), mean * mean + spread * spread)


def _evened(values: Array, energy: Array) -> Array:
    """Strong contrast is scaled down. The faint noise of a plain backdrop is not scaled up."""
    local = _blur(energy, 2.0)
    return np.asarray(
        values / np.sqrt(local + _FLOOR * np.sort(local[::4, ::4], None)[local[::4, ::4].size * 3 // 4] + _TINY)
    )


_FLOOR = 0.3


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
