"""Draws shapes of exact size, given in millimetres on a part, into the pixels of a frame."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from station.domain import Array

Outline = Callable[[Array, Array], Array]
"""Takes points on the part, and returns about how far each lies inside a shape. All are in millimetres."""

_SAMPLES = 4
_NEAR_EDGE_PX = 2


@dataclass(frozen=True)
class PartPlacement:
    """Says where a part lies. `x` and `y` are its centre, where whole numbers are the centres of pixels."""

    x: float
    y: float
    degrees: float
    mm_per_pixel: float

    @property
    def pose(self) -> tuple[float, float, float]:
        return self.x, self.y, self.degrees

    def on_part(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Converts pixels of the frame to millimetres along and across the part."""
        cos, sin = (self.mm_per_pixel * of(math.radians(self.degrees)) for of in (math.cos, math.sin))
        x, y = x - self.x, y - self.y
        return x * cos + y * sin, y * cos - x * sin

    def grid(self, area: tuple[slice, slice]) -> tuple[Array, Array]:
        """Returns the point on the part for each pixel in these rows and columns of the frame."""
        y, x = (np.arange(side.start, side.stop, dtype=np.float32) for side in area)
        return self.on_part(x[None], y[:, None])

    def coverage(self, outline: Outline, area: tuple[slice, slice]) -> Array:
        """Returns the share of each pixel that the shape covers. A pixel near an edge is sampled 16 times."""
        depth_px = outline(*self.grid(area)) / self.mm_per_pixel
        covered = (depth_px > 0).astype(np.float32)
        rows, columns = np.nonzero(np.abs(depth_px) < _NEAR_EDGE_PX)
        down, right = (np.indices((_SAMPLES, _SAMPLES)).reshape(2, -1) + 0.5) / _SAMPLES - 0.5
        samples = self.on_part(columns[:, None] + area[1].start + right, rows[:, None] + area[0].start + down)
        covered[rows, columns] = np.clip(0.5 + outline(*samples) / self.mm_per_pixel * _SAMPLES, 0, 1).mean(axis=1)
        return covered


def rounded_box(along: Array, across: Array, length: float, width: float, corner: float) -> Array:
    """The outline of a rectangle around the origin, whose corners have the radius `corner`."""
    x, y = np.abs(along) - length / 2 + corner, np.abs(across) - width / 2 + corner
    return np.asarray(corner - np.hypot(np.maximum(x, 0), np.maximum(y, 0)) - np.minimum(np.maximum(x, y), 0))
