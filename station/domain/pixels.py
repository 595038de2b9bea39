"""The layouts in which Station holds pixels, and the conversion to grey.

An image is grey with the shape (height, width), or colour with three channels in OpenCV's order: blue, green, red.
Its values have 8 bits, or 16 bits for a camera that gives more than 8. White is the type's highest value in both.
"""

import cv2
import numpy as np

from station.domain.arrays import Array


def as_grey(image: Array) -> Array:
    """The image in grey, with its depth kept. A grey image is returned as it is."""
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def as_8_bit(image: Array) -> Array:
    """The image with values from 0 to 255. An 8-bit image is returned as it is."""
    return image if image.dtype == np.uint8 else cv2.convertScaleAbs(image, alpha=1 / 257)
