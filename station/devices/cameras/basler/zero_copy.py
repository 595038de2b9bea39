"""Uses pylon's own buffers as images, which saves copying each frame."""

import weakref
from collections import deque
from typing import Any

import numpy as np

from station.domain.arrays import Array

MAX_ZERO_COPY_BUFFERS = 4
"""The camera gets this many extra buffers, so that it never runs out because images are still in use."""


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
