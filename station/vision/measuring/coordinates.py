"""Taking points from a region image to the plane of the part, where lengths and angles are true."""

import math
from typing import Literal

import cv2
import numpy as np

from station.domain import Array, Fault, Reason
from station.vision.inspected_region import InspectedRegion

LengthUnit = Literal["mm", "px"]


class NotMeasurable(Exception):
    """The part does not show what a tool must measure. This is a bad part, and not a fault. The text says why."""


def as_pairs(points: Array) -> Array:
    """Complex points as rows of x and y."""
    return np.ascontiguousarray(points, np.complex128).view(np.float64).reshape(-1, 2)


def corrected_points(region: InspectedRegion, points: Array) -> Array:
    """The points of the region image as a perfect camera with square pixels would show them.

    This undoes the region's steps and, as far as the calibration knows them, the lens's distortion and the tilt.
    """
    to_frame, calibration = region.region_image.to_frame, region.calibration
    pairs: Array = cv2.transform(as_pairs(points)[None], to_frame[:2])
    # Beyond the frame, a turned region only repeats the frame's last pixels.
    if cv2.countNonZero(cv2.inRange(pairs, (0, 0), region.frame_size)) < points.size:
        raise NotMeasurable("it reaches outside the frame")
    if calibration and calibration.mm_per_pixel:
        aspect = math.sqrt(calibration.mm_per_pixel[0] / calibration.mm_per_pixel[1])
        pairs = calibration.undistort(pairs[0])
        if aspect != 1:
            pairs = pairs * (aspect, 1 / aspect)
    return np.ascontiguousarray(pairs).view(np.complex128).reshape(points.shape)


def pixel_size(region: InspectedRegion, unit: LengthUnit) -> float:
    """The size of one pixel of the corrected points, in this unit."""
    if unit == "px":
        return 1.0
    if not (region.calibration and region.calibration.mm_per_pixel):
        raise Fault(Reason.WRONG_CALIBRATION, f"View {region.view.name} has limits in millimetres, but no scale.")
    return math.sqrt(math.prod(region.calibration.mm_per_pixel))


def region_pixel_size(region: InspectedRegion) -> float:
    """About how many pixels of the camera one pixel of the region image spans."""
    (a, b, _), (c, d, _), _ = region.region_image.to_frame.tolist()
    return math.sqrt(abs(a * d - b * c))
