"""The layouts in which Station holds pixels, and the conversions between them.

An image is grey with the shape (height, width), or colour with three channels in OpenCV's order: blue, green, red.
Its values have 8 bits, or 16 bits for a camera that gives more than 8. White is the type's highest value in both.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from station.domain.arrays import Array, image_size

_COLOUR_CELL_PX = 8
_LEAST_COLOUR = 12
"""The difference between two channels, in grey levels, that the mean of a cell does not reach by noise."""


def as_grey(image: Array) -> Array:
    """The image in grey, with its depth kept. A grey image is returned as it is."""
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def as_8_bit(image: Array) -> Array:
    """The image with values from 0 to 255. An 8-bit image is returned as it is."""
    return image if image.dtype == np.uint8 else cv2.convertScaleAbs(image, alpha=1 / 257)


def as_colour(image: Array) -> Array:
    """The image with three channels, with its depth kept. A colour image is returned as it is."""
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def from_12_bit(image: Array) -> Array:
    """Spread the values from 0 to 4095 over 16 bits. Shifting the result down by 4 bits gives them back exactly."""
    spread: Array = image << 4
    spread |= image >> 8
    return spread


def shows_colour(image: Array) -> bool:
    """False for a grey picture that has three channels, also if noise or JPEG compression has made them differ."""
    if image.ndim == 2:
        return False
    cells = [max(1, side // _COLOUR_CELL_PX) for side in image_size(image)]
    means = as_8_bit(cv2.resize(image, cells, interpolation=cv2.INTER_AREA))
    return bool(np.ptp(means, axis=2).max() >= _LEAST_COLOUR)


def rounded_to(image: Array, dtype: np.dtype) -> Array:
    """Floats as 8-bit or 16-bit pixels. Values beyond black and white are clipped. This may change `image`."""
    image = cv2.threshold(image, 0, 0, cv2.THRESH_TOZERO, image)[1]
    if dtype == np.uint8:
        return cv2.convertScaleAbs(image)
    return np.asarray(np.rint(np.minimum(image, 65535, out=image), out=image), np.uint16)


def grey_level(image: Array) -> int:
    """The step in the image's values that equals one grey level of a recipe: 1 for 8 bits, and 257 for 16 bits."""
    return 257 if image.dtype == np.uint16 else 1


@dataclass(frozen=True)
class PixelLayout:
    """What a view or a model uses of an image: its colour or only its grey, and all of its bits (`deep`) or only 8."""

    colour: bool = False
    deep: bool = False

    @classmethod
    def of(cls, image: Array) -> "PixelLayout":
        return cls(colour=image.ndim == 3, deep=image.dtype == np.uint16)

    def reduce(self, image: Array) -> Array:
        """The image without what this layout does not use. Neither colour nor depth is ever added."""
        image = image if self.colour else as_grey(image)
        return image if self.deep else as_8_bit(image)


GREY_8_BIT = PixelLayout()
ALL_PIXEL_DATA = PixelLayout(colour=True, deep=True)
