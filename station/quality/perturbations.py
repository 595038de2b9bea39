"""Simulates drift: what a fading lamp, a lens out of focus or a moved camera would do to a frame."""

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array, as_grey, image_size, rounded_to

_NOISE_SAMPLES = 200_000
_NOISE_DRAWN = 500_009
"""A larger frame repeats these values. The count is prime, so that no two rows get the same."""


def faded(frame: Array, gain: float, seed: int = 0) -> Array:
    """The frame with `gain` times the light. A sensor's noise does not fade with it, so noise is added again."""
    lost = noise_of(frame) * np.sqrt(max(0, 1 - gain**2))
    return _with_noise(frame.astype(np.float32) * np.float32(gain), lost, seed, frame.dtype)


def defocused(frame: Array, sigma_px: float, seed: int = 0) -> Array:
    """The frame with a Gaussian blur. A lens does not blur the sensor's noise, so noise is added again."""
    if sigma_px <= 0:
        return frame
    kernel = cv2.getGaussianKernel(2 * int(3 * sigma_px + 1) + 1, sigma_px, cv2.CV_32F)
    kept = float(np.square(kernel).sum())
    blurred = cv2.sepFilter2D(frame, cv2.CV_32F, kernel, kernel)
    return _with_noise(blurred, noise_of(frame) * np.sqrt(1 - kept**2), seed, frame.dtype)


def shifted(frame: Array, right: int, down: int) -> Array:
    """The frame moved by whole pixels, which blurs nothing. The new rows and columns repeat the frame's edge."""
    move = np.array([[1, 0, right], [0, 1, down]], np.float64)
    return cv2.warpAffine(frame, move, image_size(frame), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def tinted(image: Array, strength: float, rng: Generator) -> Array:
    """A colour image in floats, with the same grey levels and a hue that has moved in a random direction.

    `strength` is the logarithm of the change of red or blue against green.
    """
    angle, pixels = rng.uniform(0, 2 * np.pi), image.astype(np.float32)
    gains = np.exp(strength * np.array([np.cos(angle), 0, np.sin(angle)])).astype(np.float32)
    return with_grey_levels(pixels * gains, as_grey(pixels))


def with_grey_levels(image: Array, grey: Array) -> Array:
    """A colour image in floats, which keeps its hue and gets these grey levels. Black has no hue, so it turns grey."""
    own = as_grey(image)[..., None]
    return np.asarray(grey[..., None] + (image - own) * (grey[..., None] + 1) / (own + 1), np.float32)


def noise_of(frame: Array) -> float:
    """The noise in the frame's values. It is the median second difference, which ignores edges and a part's texture."""
    rows = np.arange(1, len(frame) - 1, max(1, frame.size // _NOISE_SAMPLES))
    down = frame[rows - 1].astype(np.int32) - 2 * frame[rows].astype(np.int32) + frame[rows + 1]
    differences = np.abs(np.diff(down, 2, axis=1))
    return float(np.median(differences)) / (6 * 0.6745) if differences.size else 0.0


def _with_noise(image: Array, deviation: float, seed: int, dtype: np.dtype) -> Array:
    if deviation > 0:
        noise = np.random.default_rng(seed).standard_normal(min(image.size, _NOISE_DRAWN), np.float32)
        image += np.resize(noise * np.float32(deviation), image.shape)
    return rounded_to(image, dtype)
