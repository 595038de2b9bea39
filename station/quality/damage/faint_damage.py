"""Finds from which size and contrast a recipe catches small spots and scratches."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array
from station.quality.damage.painters import Painter, spot_or_scratch
from station.system import ProgressListener

FAINT_DAMAGE = {"dark_spot": (-1, False), "bright_spot": (1, False), "dark_scratch": (-1, True)}
"""For each kind: whether it makes the surface darker or brighter, and whether it is a line."""
CONTRASTS = (15, 30, 60)
"""In grey levels of 255."""
_SIZE_SHARES = (0.1, 0.05, 0.025, 0.012, 0.006)
"""Diameters of spots, as shares of the region's side."""
_SMALLEST_PX = 2
_SCRATCH_LENGTH = 4
"""A scratch is this many times as long as the spot of the same step is across."""
_SCRATCH_WIDTH = 0.08
"""A share of the length."""
_PLACES_ACROSS = 96


@dataclass(frozen=True)
class DetectionLimit:
    """The smallest damage of one kind and contrast that was caught in every try. A scratch's size is its length."""

    kind: str
    contrast: int
    size_px: int
    size_mm: float | None


@dataclass(frozen=True)
class FaintDamageResult:
    """A contrast is among the `limits` only if it makes a smaller size visible than the contrast before it."""

    limits: Sequence[DetectionLimit]
    missed: Sequence[DetectionLimit]
    """For each kind that is not caught reliably at all, the largest and clearest damage that was painted."""
    tries: int

    def sentences(self) -> Iterator[str]:
        for kind, limits in groupby(self.limits, lambda limit: limit.kind):
            sizes = ", and ".join(f"from {_described(limit)}" for limit in limits)
            yield f"It catches a {kind.replace('_', ' ')} {sizes}."
        for limit in self.missed:
            yield f"It can miss a {limit.kind.replace('_', ' ')} even of {_described(limit)}."

    def as_json(self) -> dict[str, object]:
        limits, missed = ([vars(each) for each in group] for group in (self.limits, self.missed))
        return {"tries": self.tries, "limits": limits, "missed": missed}


def measure_faint_damage(
    is_caught: Callable[[Painter], bool | None],
    side: float,
    in_mm: Callable[[float], float | None],
    tries: int,
    progress: ProgressListener,
) -> FaintDamageResult:
    """Paints smaller damage until one case is missed, and then goes on from that size with more contrast.

    `is_caught` paints one case on the next good part. It gives None if the damage found no place where it shows.
    """
    progress.begin("Testing faint damage", tries * len(FAINT_DAMAGE) * (len(_SIZE_SHARES) + len(CONTRASTS)))
    limits: list[DetectionLimit] = []
    missed: list[DetectionLimit] = []
    for kind, (sign, is_line) in FAINT_DAMAGE.items():
        factor = _SCRATCH_LENGTH if is_line else 1
        sizes = sorted({factor * max(_SMALLEST_PX, round(share * side)) for share in _SIZE_SHARES})
        last_miss = None
        for contrast in CONTRASTS:
            smallest = None
            while sizes:
                step = DetectionLimit(kind, contrast, sizes[-1], in_mm(sizes[-1]))
                painter = partial(_paint, size=step.size_px, change=sign * contrast, is_line=is_line)
                outcome = next((each for _ in range(tries) if not (each := is_caught(painter))), True)
                if not outcome:
                    last_miss = last_miss if outcome is None else step
                    break
                smallest = step
                sizes.pop()
            limits += [smallest] if smallest else []
        if last_miss and all(limit.kind != kind for limit in limits):
            missed.append(last_miss)
    return FaintDamageResult(limits, missed, tries)


def _paint(image: Array, rng: Generator, size: int, change: int, is_line: bool) -> Array:
    """Prefers places with texture or edges, because a plain background would make the damage too easy to find."""
    step = math.ceil(max(image.shape) / _PLACES_ACROSS)
    small = cv2.blur(image, (step, step))[::step, ::step]
    reach = (max(3, round(size / step)),) * 2
    variance = cv2.blur(small * small, reach) - cv2.blur(small, reach) ** 2
    weights = (variance.clip(0) + 1).astype(float) * (small + change >= 0) * (small + change <= 255)
    if not weights.any():
        return image
    y, x = np.unravel_index(rng.choice(weights.size, p=weights.ravel() / weights.sum()), weights.shape)
    width = max(_SMALLEST_PX, _SCRATCH_WIDTH * size) if is_line else None
    return np.asarray(image + change * spot_or_scratch(image, (float(x * step), float(y * step)), size, width, rng))


def _described(limit: DetectionLimit) -> str:
    sign, is_line = FAINT_DAMAGE[limit.kind]
    size = f"{float(f'{limit.size_mm:.2g}'):g} mm" if limit.size_mm else f"{limit.size_px} px"
    shade = "darker" if sign < 0 else "brighter"
    return f"{size} {'long' if is_line else 'across'} if it is {limit.contrast} grey levels {shade}"
