"""Sensor noise for a simulated camera that sees the same picture more than once."""

import cv2
import numpy as np

from station.domain.arrays import Array


def with_noise(picture: Array) -> Array:
    """A copy in which half of the pixels are one grey level off, and other pixels at each call."""
    bits = np.frombuffer(np.random.default_rng().bytes(picture.size), np.uint8).reshape(picture.shape)
    return cv2.add(picture, (bits & 1).view(np.int8) - (bits >> 7).view(np.int8), dtype=cv2.CV_8U)
