"""Dividing a picture into its dark and its bright pixels, to see whether it shows a part on a plain ground."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from station.domain import Array

BLACK, WHITE = 16, 250
_SAMPLES_ACROSS = 384
_STRAY_SHARE = 0.0002
_PLAIN_GROUND, _PLAIN_PART = 1 / 5, 1 / 10
"""The largest range of the middle half of the grey levels, as a share of the contrast. A light has darker corners."""
_GROUND_ON_BORDER = 0.7


@dataclass(frozen=True)
class GreyLevels:
    """The median and the interquartile range of the `dark` and of the `bright` pixels.

    `bright_border` is the share of bright pixels on the picture's border. `white_of_bright` is the share of the bright
    pixels that are saturated, and `black` the share of all pixels that are black.
    """

    dark: float
    bright: float
    dark_range: float
    bright_range: float
    bright_border: float
    white_of_bright: float
    black: float

    @classmethod
    def of(cls, image: Array) -> Self | None:
        """None if the picture has only one grey level."""
        across, down = (-(-side // _SAMPLES_ACROSS) for side in image.shape[::-1])
        samples = np.ascontiguousarray(image[::down, ::across])
        counts = _histogram(samples)
        lowest, highest = _quantiles(counts, _STRAY_SHARE, 1 - _STRAY_SHARE)
        if lowest == highest:
            return None
        middle = _middle_level(counts, (lowest + highest) // 2)
        is_bright: Array = cv2.threshold(samples, middle, 255, cv2.THRESH_BINARY)[1]
        (dark, dark_range), (bright, bright_range) = (_level(samples, mask) for mask in (~is_bright, is_bright))
        border = np.concatenate([is_bright[0], is_bright[-1], is_bright[:, 0], is_bright[:, -1]])
        white = counts[WHITE:].sum() / cv2.countNonZero(is_bright)
        black = counts[:BLACK].sum() / samples.size
        return cls(dark, bright, dark_range, bright_range, float(border.mean()) / 255, float(white), float(black))

    @property
    def contrast(self) -> float:
        return self.bright - self.dark

    @property
    def has_bright_ground(self) -> bool:
        return self.bright_border >= 0.5

    @property
    def ground(self) -> float:
        return self.bright if self.has_bright_ground else self.dark

    @property
    def has_plain_ground(self) -> bool:
        """Whether a plain ground lies around most of the part."""
        spread = self.bright_range if self.has_bright_ground else self.dark_range
        on_border = max(self.bright_border, 1 - self.bright_border)
        return on_border >= _GROUND_ON_BORDER and spread <= _PLAIN_GROUND * self.contrast

    @property
    def are_both_plain(self) -> bool:
        return self.bright_range <= _PLAIN_GROUND * self.contrast and self.dark_range <= _PLAIN_PART * self.contrast


def _histogram(image: Array, mask: Array | None = None) -> Array:
    return cv2.calcHist([image], [0], mask, [256], [0, 256]).ravel().astype(np.float64)


def _quantiles(counts: Array, *shares: float) -> list[int]:
    return [int(level) for level in np.searchsorted(counts.cumsum(), np.multiply(shares, counts.sum()))]


def _middle_level(counts: Array, level: int) -> int:
    """The level halfway between the means below and above it. Otsu's method would overlook a small part."""
    pixels, sums = counts.cumsum(), (counts * np.arange(256)).cumsum()
    for _ in range(10):
        level = int((sums[level] / pixels[level] + (sums[-1] - sums[level]) / (pixels[-1] - pixels[level])) / 2)
    return level


def _level(image: Array, mask: Array) -> tuple[int, int]:
    """The median and the interquartile range in the mask. Its edge is left out, unless it is a thin line."""
    inner = cv2.erode(mask, np.ones((3, 3), np.uint8))
    low, median, high = _quantiles(_histogram(image, inner if cv2.countNonZero(inner) else mask), 0.25, 0.5, 0.75)
    return median, high - low
