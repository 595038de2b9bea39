"""Profiles, which are rows of grey values along search lines, and the edge in each of them."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from station.domain import Array, as_grey

Polarity = Literal["any", "dark_to_bright", "bright_to_dark"]

RIVAL_SHARE = 0.4
"""A second edge counts as an edge if it has this share of the strength of the strongest."""

_MARGIN = 5
_SIGMA = 1.1
_TAPS = np.arange(-4, 5, dtype=np.float32)
_DERIVATIVE = _TAPS * np.exp(-0.5 * (_TAPS / _SIGMA) ** 2)
_DERIVATIVE /= _DERIVATIVE @ _TAPS
_ALONE, _WITH_NEIGHBOURS = np.array([1], np.float32), np.array([0.25, 0.5, 0.25], np.float32)
_AROUND = np.array([[-1], [0], [1]])
_CHANNEL_MEAN = np.full((1, 3), 1 / 3, np.float32)
_MAX_REMAP_SIDE = 32_000
_LEVEL_SAMPLES = 16
_MIN_CONTRAST_COUNTS = 4


@dataclass(frozen=True)
class Profiles:
    """One profile for each search line, with one value for each pixel along it, and the edge that was chosen in it."""

    values: Array
    strength: Array
    """How steeply the values change, in the wanted direction."""
    peaks: Array
    """The strength where it has a maximum within the search, and 0 elsewhere."""
    cells: Array
    """Where each edge is in the flattened `strength`."""
    found: Array
    """Whether each profile has an edge at all."""
    points: Array
    """The edges in the image."""
    variances: Array
    """The square of each edge's width: of the standard deviation of a Gaussian with the shape of its strength."""

    @classmethod
    def along(
        cls, image: Array, starts: Array, directions: Array | complex, length: float, polarity: Polarity = "any",
        *, first: bool = False, averaged: bool = False,
    ) -> "Profiles":  # fmt: skip
        """Choose the strongest edge of each line, or the `first`. The directions have the length 1.

        With `averaged`, each line is averaged with its two neighbours, and the two outermost lines are left out.
        """
        steps = np.arange(-_MARGIN, round(length) + _MARGIN + 1, dtype=np.float32)
        directions = np.asarray(directions, np.complex64).reshape(-1, 1)
        grid = (starts[:, None] - (0.5 + 0.5j)).astype(np.complex64) + directions * steps
        values = _sample(image, grid)
        if polarity != "any":
            values = as_grey(values)
        slopes = cv2.sepFilter2D(values, -1, _DERIVATIVE, _WITH_NEIGHBOURS if averaged else _ALONE)
        if averaged:
            values, slopes, starts = values[1:-1], slopes[1:-1], starts[1:-1]
            directions = directions[1:-1] if len(directions) > 1 else directions
        if slopes.ndim == 3:  # Two colours may have the same grey level.
            strength = cv2.sqrt(cv2.transform(slopes * slopes, _CHANNEL_MEAN))
        else:
            strength = np.abs(slopes) if polarity == "any" else slopes if polarity == "dark_to_bright" else -slopes
        strength = np.maximum(strength, 1e-3)
        # The rows are joined into one for speed. Their ends lie in the margins, where no edge is chosen.
        joined, is_peak = strength.ravel(), np.zeros(strength.size, bool)
        np.greater_equal(joined[1:-1], np.maximum(joined[:-2], joined[2:]), out=is_peak[1:-1])
        peaks = strength * is_peak.reshape(strength.shape)
        searched = peaks[:, _MARGIN:-_MARGIN]
        places = (searched >= RIVAL_SHARE * searched.max(1, keepdims=True) if first else searched).argmax(1)
        peaks[:, :_MARGIN] = peaks[:, -_MARGIN:] = 0
        cells = places + np.arange(_MARGIN, strength.size, len(steps))
        # The strength of a blurred edge is a Gaussian, so its logarithm is a parabola.
        before, at, after = np.log(strength.take(cells + _AROUND))
        variances = 1 / np.maximum(2 * at - before - after, 1e-3)
        found = peaks.take(cells) > 2e-3
        points = starts + directions[:, 0] * (places + 0.5 * (after - before) * variances * found)
        return cls(values, strength, peaks, cells, found, points, variances)

    def steps_across(self, reach: int) -> Array:
        """For each edge, how much the values this many pixels before and after it differ."""
        count = self.strength.shape[1]
        places = self.cells % count
        values = self.values.reshape(self.strength.size, -1)
        after = values.take(self.cells + np.minimum(reach, count - 1 - places), 0)
        steps: Array = np.abs(after - values.take(self.cells - np.minimum(reach, places), 0)).max(1)
        return steps


def image_blur(variance: float) -> float:
    """The square of the image's own blur, from the variance of an edge in a profile."""
    return max(0.0, variance - _SIGMA**2)


def middle(values: Array) -> float:
    """The median. On few values, this is many times as fast as numpy's."""
    ordered = values.flatten()
    ordered.sort()
    return float(ordered[values.size // 2])


def smallest_contrast(image: Array, percent: float) -> float:
    """This percentage of the image's bright parts, so that it follows the light and the depth of the image."""
    rows, columns = math.ceil(len(image) / _LEVEL_SAMPLES), math.ceil(image.shape[1] / _LEVEL_SAMPLES)
    one_count = 1 if image.dtype == np.uint8 else 16  # A camera gives 12 bits.
    return max(percent / 100 * float(image[::rows, ::columns].max()), _MIN_CONTRAST_COUNTS * one_count)


def _sample(image: Array, grid: Array) -> Array:
    if max(image.shape) > _MAX_REMAP_SIDE:  # OpenCV cannot sample from a longer line scan.
        left, top = max(0, int(grid.real.min())), max(0, int(grid.imag.min()))
        image, grid = image[top : top + _MAX_REMAP_SIDE, left : left + _MAX_REMAP_SIDE], grid - complex(left, top)
    places = grid.view(np.float32).reshape(*grid.shape, 2)
    values = cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(values, np.float32)
