"""Defines a labelled image, in one form for all labelling tools."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from station.domain import GREY_8_BIT, Array, Fault, InputError, PixelLayout
from station.system import read_frame
from station.vision import GOOD


@dataclass(frozen=True, eq=False)
class MarkedDefect:
    """Holds one defect's class and place in an image. `box` is x, y, width and height in whole pixels.

    `mask` is boolean and has the box's size. It is None where only a box was drawn.
    """

    kind: str
    box: tuple[int, int, int, int]
    mask: Array | None = None

    @property
    def window(self) -> tuple[slice, slice]:
        x, y, width, height = self.box
        return np.s_[y : y + height, x : x + width]

    @property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + width / 2, y + height / 2

    @property
    def area(self) -> int:
        return self.box[2] * self.box[3] if self.mask is None else int(np.count_nonzero(self.mask))

    def paint(self, layer: Array, value: int) -> None:
        layer[self.window][... if self.mask is None else self.mask] = value


@dataclass(frozen=True, eq=False)
class Sample:
    """Holds one labelled image. `label` is `good`, or the image's main class. A defective image may have no marks.

    `digest` is a hash of the pixels in 8-bit grey. `part` names the physical part, and is None until that is known.
    `layout` is that of the file, and `layout_digest` is a hash of the pixels in it, unless it is 8-bit grey too.
    `shows_colour` is false for a grey picture that was saved with three channels.
    """

    image: Path
    size: tuple[int, int]
    digest: str
    label: str
    marks: tuple[MarkedDefect, ...] = ()
    part: str | None = None
    fold: str | None = None
    rendered: bool = False
    layout: PixelLayout = GREY_8_BIT
    layout_digest: str = ""
    shows_colour: bool = False

    @property
    def full_digest(self) -> str:
        return self.layout_digest or self.digest

    @property
    def good(self) -> bool:
        return self.label == GOOD

    @property
    def kinds(self) -> set[str]:
        return {self.label, *(mark.kind for mark in self.marks)} - {GOOD}

    def read(self, layout: PixelLayout = GREY_8_BIT) -> Array:
        try:
            return read_frame(self.image, layout)
        except Fault as fault:
            raise InputError(f"{self.image}: {fault.detail}") from fault
