"""Handing out pylon's own buffers as images, which saves copying each frame."""

import weakref
from collections import deque
from typing import Any

import numpy as np

from station.domain.arrays import Array

MAX_ZERO_COPY_BUFFERS = 4
"""The pool is larger by as many, so that images which are kept never cost the camera a buffer."""


class _BufferOwner:
    """NumPy keeps it alive for as long as the image, or any view of the image, exists."""

    def __init__(self, pixels: Array) -> None:
        self.__array_interface__ = pixels.__array_interface__


class ZeroCopyBuffers:
    """For the camera's thread. pylon neither refills nor frees a buffer before its release, even past a close."""

    def __init__(self) -> None:
        self._out = 0
        self._returned: deque[Any] = deque()

    def lend(self, result: Any) -> Array | None:
        """A Mono8 result's pixels. With None, the result is still the caller's, to copy and to release."""
        self.collect()
        if self._out >= MAX_ZERO_COPY_BUFFERS or result.GetPaddingX():
            return None
        loan = _BufferOwner(np.ndarray((result.GetHeight(), result.GetWidth()), np.uint8, result.GetImageMemoryView()))
        # Any thread may drop the last view, and only the camera's may wait for pylon's lock.
        weakref.finalize(loan, self._returned.append, result).atexit = False
        self._out += 1
        return np.asarray(loan)

    def collect(self) -> None:
        while self._returned:
            self._returned.popleft().Release()
            self._out -= 1
