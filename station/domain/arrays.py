"""The type of NumPy arrays in signatures, and the size of an image."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def image_size(image: Array) -> tuple[int, int]:
    """The width and the height in pixels, whatever the number of channels."""
    return image.shape[1], image.shape[0]
