"""An image at full, half and quarter size, and so on, whose grey values can be read at any point."""

import math

import cv2
import numpy as np

from station.domain import Array, as_8_bit, as_grey, image_size
from station.vision.geometry.lens import Lens, as_pairs


def one_channel(image: Array, channel: int | None) -> Array:
    """The image in 8-bit grey, or else this one of its colour channels."""
    return as_8_bit(as_grey(image) if channel is None or image.ndim == 2 else cv2.extractChannel(image, channel))


def power_of_two_below(value: float) -> int:
    return 1 << int(math.log2(max(1, value)))


class Pyramid:
    """Points are complex numbers, x + iy. They are free of the lens's distortion, so a part has one shape everywhere.

    A colour or 16-bit frame is halved before it is converted, because converting all its pixels takes too long.
    """

    def __init__(self, image: Array, channel: int | None = None, lens: Lens | None = None) -> None:
        self.size = image_size(image)
        self._levels, self._channel, self._lens = {1: image}, channel, lens

    def reduced(self, factor: int) -> Array:
        """The image in 8-bit grey, made smaller by a power of two."""
        return one_channel(self._level(factor), self._channel)

    def read(self, points: Array, spacing: float) -> Array:
        """The grey values at rows of points, each averaged over up to `spacing` pixels."""
        factor = power_of_two_below(spacing)
        places = as_pairs(self.to_pixels(points) * (1 / factor) - (0.5 + 0.5j))
        values = cv2.remap(self._level(factor), places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return one_channel(values, self._channel).astype(np.float32)

    def to_pixels(self, points: Array) -> Array:
        return self._lens.distort(points) if self._lens else points

    def from_pixels(self, points: Array) -> Array:
        return self._lens.undistort(points) if self._lens else points

    def _level(self, factor: int) -> Array:
        if factor not in self._levels:
            larger = self._level(factor // 2)
            width, height = (max(1, side // 2) for side in image_size(larger))
            half = cv2.resize(larger[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
            self._levels[factor] = one_channel(half, self._channel)
        return self._levels[factor]
