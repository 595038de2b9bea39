"""A lamp that fades, or a lens that loses focus, a little more with each part."""

from dataclasses import dataclass
from typing import Literal

from station.domain.arrays import Array
from station.quality.perturbations import defocused, faded

DriftCause = Literal["lamp", "focus"]

_STEADY_PARTS = 20
_WORN_OUT_PARTS = 400
_MOST_FADING = 0.9
_MOST_BLUR_PX = 4


@dataclass
class SimulatedDrift:
    """Once `mended`, it stays so."""

    cause: DriftCause
    parts: int = 0
    mended: bool = False

    def spoil(self, frame: Array | None) -> Array | None:
        share = 0 if self.mended else min(1, (self.parts - _STEADY_PARTS) / _WORN_OUT_PARTS)
        if frame is None or share <= 0:
            return frame
        if self.cause == "lamp":
            return faded(frame, 1 - _MOST_FADING * share, self.parts)
        return defocused(frame, _MOST_BLUR_PX * share, self.parts)
