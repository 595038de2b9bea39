"""Turns the buffers that pylon delivers into images and counters, if possible without copying the pixels."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from string import digits
from typing import Any

import cv2
import numpy as np
from pypylon import genicam

from station.devices.cameras.basler.families import Chunk
from station.domain import Array, Fault, from_12_bit
from station.recipe import View

COUNT_WRAP = 65536
# OpenCV's two-letter names are offset from Basler's by a pixel; the four-letter ones are not.
_TO_GREY_AND_TO_COLOUR = {
    "Mono": (None, None),
    "BayerRG": (cv2.COLOR_BayerRGGB2GRAY, cv2.COLOR_BayerRGGB2BGR),
    "BayerBG": (cv2.COLOR_BayerBGGR2GRAY, cv2.COLOR_BayerBGGR2BGR),
    "BayerGR": (cv2.COLOR_BayerGRBG2GRAY, cv2.COLOR_BayerGRBG2BGR),
    "BayerGB": (cv2.COLOR_BayerGBRG2GRAY, cv2.COLOR_BayerGBRG2BGR),
    "RGB": (cv2.COLOR_RGB2GRAY, cv2.COLOR_RGB2BGR),
    "BGR": (cv2.COLOR_BGR2GRAY, None),
}
MAX_ZERO_COPY_BUFFERS = 4
"""The camera gets this many extra buffers, so that it never runs out because images are still in use."""


@dataclass(frozen=True)
class GrabbedBuffer:
    """Holds one image from pylon, or its fault, with the camera's timestamp and counters.

    `numbers` is empty for a damaged image. `exposed_ms` is None if the image has no timestamp.
    """

    image: Array | Fault
    ticks: int
    exposed_ms: float | None
    block: int
    numbers: Mapping[Chunk, int] = field(default_factory=dict)


RetrieveBuffer = Callable[[float], GrabbedBuffer | None]
"""Waits for the next buffer, until a time on the station's clock."""


def read_chunks(result: Any, chunks: Iterable[Chunk]) -> dict[Chunk, int] | None:
    """Returns the value of each chunk, or None if one is missing."""
    numbers = {}
    try:
        for chunk in chunks:
            if not result.IsChunkDataAvailable():
                return None
            if chunk.counter:
                result.GetChunkNode("ChunkCounterSelector").SetValue(chunk.counter)
            numbers[chunk] = result.GetChunkNode(chunk.node).GetValue()
    except genicam.GenericException:
        return None
    return numbers


def convert_pixels(raw: Array, view: View) -> Array:
    """Turns the pixels that the camera sent into the view's layout."""
    conversion = _TO_GREY_AND_TO_COLOUR[view.pixel_format.rstrip(digits)][view.colour]
    image = raw if conversion is None else cv2.cvtColor(raw, conversion)
    return from_12_bit(image) if view.layout.deep else image


class _BufferOwner:
    """NumPy keeps it alive for as long as the image, or any view of the image, exists."""

    def __init__(self, pixels: Array) -> None:
        self.__array_interface__ = pixels.__array_interface__


class ZeroCopyBuffers:
    """Wraps pylon's buffers as arrays, and releases each one when its array is gone. It runs on the camera's thread.

    pylon neither refills nor frees a buffer before it is released, even after the camera is closed.
    """

    def __init__(self) -> None:
        self._in_use = 0
        self._unused: deque[Any] = deque()

    def wrap(self, result: Any) -> Array | None:
        """Returns a Mono8 result's pixels. If it returns None, the caller must copy the result and release it."""
        self.release_unused()
        if self._in_use >= MAX_ZERO_COPY_BUFFERS or result.GetPaddingX():
            return None
        owner = _BufferOwner(np.ndarray((result.GetHeight(), result.GetWidth()), np.uint8, result.GetImageMemoryView()))
        # Any thread may drop the last view, and only the camera's may wait for pylon's lock.
        weakref.finalize(owner, self._unused.append, result).atexit = False
        self._in_use += 1
        return np.asarray(owner)

    def release_unused(self) -> None:
        while self._unused:
            self._unused.popleft().Release()
            self._in_use -= 1
