"""The 3x3 matrices that take points from one image to another, and the resampling of images with them.

Points are continuous: pixel (0, 0) covers the square from (0, 0) to (1, 1).
"""

import math

import cv2
import numpy as np

from station.domain import Array


def shift_and_scale(x: float, y: float, scale_x: float = 1, scale_y: float = 1) -> Array:
    """The matrix that scales a point and then shifts it by `x` and `y`."""
    return np.array([[scale_x, 0, x], [0, scale_y, y], [0, 0, 1]], np.float64)


def rotation(angle: float) -> Array:
    """The matrix that turns a point clockwise in the image. The angle is in radians."""
    return np.array([[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0], [0, 0, 1]])


def transform_points(points: Array, matrix: Array) -> Array:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def box_within(size: tuple[int, int], left: int, top: int, right: int, bottom: int) -> tuple[int, int, int, int]:
    """The box as x, y, width and height. It is cut to an image of this size, and keeps at least one pixel."""
    x, y = min(max(left, 0), size[0] - 1), min(max(top, 0), size[1] - 1)
    return x, y, max(1, min(right, size[0]) - x), max(1, min(bottom, size[1]) - y)


def to_opencv_matrix(matrix: Array) -> Array:
    """The matrix in the form that OpenCV takes. OpenCV counts from the centre of the first pixel."""
    return np.asarray(shift_and_scale(-0.5, -0.5) @ matrix @ shift_and_scale(0.5, 0.5))[:2]


def warp_image(image: Array, to_image: Array, size: tuple[int, int], interpolation: int) -> Array:
    """A new image of this size. `to_image` takes its points to the place in `image` that they show."""
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_opencv_matrix(to_image), size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def resize_image(image: Array, size: tuple[int, int]) -> Array:
    # Linear interpolation skips pixels when it shrinks an image by much, and a thin crack could be among them.
    shrink = max(image.shape[1] / size[0], image.shape[0] / size[1])
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrink > 1.25 else cv2.INTER_LINEAR)


def pose_in_frame(to_frame: Array, size: tuple[int, int]) -> tuple[float, float, float]:
    """The x and y of the centre of a region of this size, and the degrees by which it is turned clockwise."""
    x, y = transform_points(np.divide(size, 2), to_frame).tolist()
    return x, y, float(np.degrees(np.arctan2(to_frame[1, 0], to_frame[0, 0])))
