"""What tools draw on the picture of a region: where they searched, and what they found."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from station.domain import Array

OverlayKind = Literal["search", "found", "refused"]
"""A place that was searched, something that was measured or counted, or something that was seen but not used."""
OverlayStyle = Literal["closed", "line", "arrow", "dots"]


@dataclass(frozen=True)
class OverlayShape:
    """One shape, with its points in the pixels of the region image."""

    kind: OverlayKind
    points: Array
    style: OverlayStyle


@dataclass(frozen=True)
class Overlay:
    """Collects the shapes that the tools of one region draw."""

    shapes: list[OverlayShape] = field(default_factory=list)

    def add(self, kind: OverlayKind, points: ArrayLike, style: OverlayStyle = "closed") -> None:
        self.shapes.append(OverlayShape(kind, np.array(points, np.float64).reshape(-1, 2), style))
