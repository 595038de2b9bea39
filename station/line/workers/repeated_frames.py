"""Noticing a frozen camera. A real sensor adds noise to every frame, so it never gives the same pixels twice."""

from collections import OrderedDict

import cv2
import numpy as np

from station.domain import Array, Fault, Reason, as_8_bit
from station.recipe import View

REMEMBERED = 4096
"""The number of frames, or of strips of a line scan. The driver's largest ring of buffers holds 256."""
_SAMPLE_SIZES = (16_384, 262_144)
"""In pixels. The larger sample is needed only where nearly all of a frame is black or white."""
_FIRST_ROWS = 2
_UNCLIPPED = (np.array(8), np.array(250))
_LEAST_UNCLIPPED = 256
"""Even in a very quiet sensor, noise changes at least one of so many pixels."""


class FrameHistory:
    """Remembers one camera's latest frames, each as a hash of some of its rows."""

    def __init__(self) -> None:
        self._numbers: OrderedDict[int, int] = OrderedDict()
        self._count = 0

    def add(self, image: Array, view: View) -> Fault | None:
        """Remember the image, and return a fault if the camera has delivered it, or one of its strips, before."""
        if view.line_scan is None:
            age = self._age(_hash_of(image))
            return Fault(Reason.CAMERA_FROZEN, f"the frame is the same as {_ago(age, 'frame')}") if age else None
        lines = view.line_scan.strip_lines
        strips = (image[top : top + lines] for top in range(0, len(image), lines))
        # A part's last strip may be cut short, so a strip is known by its first rows where they show enough.
        ages = [self._age(_hash_of(strip[:_FIRST_ROWS]) or _hash_of(strip)) for strip in strips]
        for number, age in enumerate(ages, 1):
            if age:
                return Fault(Reason.CAMERA_FROZEN, f"strip {number} is the same as {_ago(age, 'strip')}")
        return None

    def _age(self, key: int | None) -> int:
        """How many frames ago this one was last seen, or 0 if it is new."""
        self._count += 1
        if key is None:
            return 0
        last = self._numbers.pop(key, self._count)
        self._numbers[key] = self._count
        if len(self._numbers) > REMEMBERED:
            self._numbers.popitem(last=False)
        return self._count - last


def _hash_of(image: Array) -> int | None:
    """None for a black or white image: clipped pixels have no noise, so a working camera repeats them too."""
    for size in _SAMPLE_SIZES:
        step = min(max(1, image.size // size), len(image))
        rows = np.ascontiguousarray(image[step // 2 :: step])
        levels = as_8_bit(rows.reshape(len(rows), -1))
        if cv2.countNonZero(cv2.inRange(levels, *_UNCLIPPED)) >= _LEAST_UNCLIPPED:
            return hash(rows.tobytes())
    return None


def _ago(age: int, noun: str) -> str:
    return f"the {noun} before it" if age == 1 else f"the one {age} {noun}s before it"
