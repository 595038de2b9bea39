"""Measuring where the part lies in the frame, so that the line can notice drift."""

import cv2
import numpy as np

from station.domain import Array
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import transform_points

_SAMPLES_ACROSS = 64


def region_position(region_image: RegionImage, unfiltered: Array, *, follows_part: bool) -> tuple[float, float]:
    """The position in the frame. A region that follows the part gives its centre. A fixed one looks for the part."""
    place = np.multiply((0.5, 0.5) if follows_part else _centre_of_contrast(unfiltered), region_image.size)
    x, y = transform_points(place, region_image.to_frame).tolist()
    return x, y


def _centre_of_contrast(image: Array) -> tuple[float, float]:
    """The centre of all that differs from the picture's border, as shares of its width and height."""
    samples = cv2.resize(image, (_SAMPLES_ACROSS, _SAMPLES_ACROSS), interpolation=cv2.INTER_LINEAR).astype(np.float32)
    ground = np.median(np.concatenate([samples[0], samples[-1], samples[:, 0], samples[:, -1]]))
    moments = cv2.moments(np.square(samples - ground))
    if not (mass := moments["m00"]):
        return 0.5, 0.5
    return (moments["m10"] / mass + 0.5) / _SAMPLES_ACROSS, (moments["m01"] / mass + 0.5) / _SAMPLES_ACROSS
