"""Moving many points quickly between a frame and the picture that a lens without distortion would give."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from station.domain import Array
from station.vision.geometry.transforms import transform_points

_CELL_PX = 16
_CELLS_OUTSIDE = 2
_INVERSION_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Lens:
    """A lens's distortion, as two tables of shifts. Points are complex numbers, x + iy.

    The calibration's polynomial has no inverse, and it takes too long for the points that a locator needs.
    """

    frame_size: tuple[int, int]
    undistorting: Array
    distorting: Array
    to_frame: Array | None = None
    """Is set if the distorted points are those of an image that was cut from the frame."""

    @classmethod
    def of(cls, undistort: Callable[[Array], Array], frame_size: tuple[int, int]) -> "Lens":
        cells = (np.arange(-_CELLS_OUTSIDE, side // _CELL_PX + _CELLS_OUTSIDE + 2) for side in frame_size)
        grid = np.stack(np.meshgrid(*cells), axis=-1) * float(_CELL_PX)
        points = grid.reshape(-1, 2)
        distorted = points.copy()
        for _ in range(_INVERSION_ROUNDS):
            # The polynomial is not valid far outside the frame, and could run away there.
            distorted = (distorted + points - undistort(distorted)).clip(1.5 * points[0], points[-1] - points[0] / 2)
        shifts = ((each - points).reshape(grid.shape).astype(np.float32) for each in (undistort(points), distorted))
        return cls(frame_size, *shifts)

    def for_image(self, to_frame: Array) -> "Lens":
        return replace(self, to_frame=None if np.array_equal(to_frame, np.eye(3)) else to_frame)

    def undistort(self, points: Array) -> Array:
        return _shifted(points if self.to_frame is None else _transformed(points, self.to_frame), self.undistorting)

    def distort(self, points: Array) -> Array:
        in_frame = _shifted(points, self.distorting)
        return in_frame if self.to_frame is None else _transformed(in_frame, np.linalg.inv(self.to_frame))

    def undistorted_image(self, frame: Array) -> tuple[Array, complex]:
        """The whole frame without its distortion, and the point at which the new image's top left corner lies."""
        corners = as_pairs(
            self.undistort(np.outer((0, 0.5, 1), self.frame_size[0]) + np.outer((0, 0.5j, 1j), self.frame_size[1]).T)
        )
        left, top, width, height = cv2.boundingRect(corners.reshape(-1, 2))
        points = np.add.outer(1j * np.arange(top, top + height), np.arange(left, left + width)).astype(np.complex64)
        places = as_pairs(self.distort(points + (0.5 + 0.5j)) - (0.5 + 0.5j))
        return cv2.remap(frame, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), complex(left, top)


def as_pairs(points: Array) -> Array:
    """Complex points as pairs of x and y, in the form that OpenCV takes."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32).reshape(*points.shape, 2)


def as_complex(pairs: Array) -> Array:
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)[..., 0]


def _shifted(points: Array, shifts: Array) -> Array:
    cells = as_pairs(np.atleast_2d(points) * (1 / _CELL_PX) + _CELLS_OUTSIDE * (1 + 1j))
    shift = cv2.remap(shifts, cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(points + as_complex(shift).reshape(points.shape))


def _transformed(points: Array, matrix: Array) -> Array:
    return as_complex(transform_points(as_pairs(points), matrix))
