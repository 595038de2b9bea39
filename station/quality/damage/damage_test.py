"""Running the damage test, and what it shows."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import numpy as np

from station.domain.arrays import Array
from station.domain.result import InspectionResult, Verdict
from station.quality.damage.painters import GROSS_DAMAGE, Painter, hole, side_of
from station.quality.damage.painting import at_frame_scale, paint_damage
from station.recipe.loading import LoadedRecipe
from station.system.progress import ProgressListener

DAMAGE_REPEATS = 6
MOST_MISSED = 0.05
"""The share of gross damage that a recipe may accept before its evidence is doubted."""
NO_DAMAGE_PAINTED = "No damage was painted, as there is no good image that the recipe accepts."

_HOLE_SHARES = (0.1, 0.07, 0.05, 0.035, 0.025, 0.018, 0.012, 0.008, 0.005)
"""Diameters, as shares of the region's side."""
_SMALLEST_HOLE_PX = 2

Frames = Mapping[str, Array]
Judge = Callable[[Frames], InspectionResult]


@dataclass(frozen=True)
class GoodPart:
    """A part that the recipe accepts. Each of the `judges` is a recipe under test; all get the same damage."""

    frames: Callable[[], Frames | None]
    judges: Sequence[Judge]


@dataclass(frozen=True)
class CaughtCount:
    caught: int
    painted: int


@dataclass(frozen=True)
class HoleSizeResult:
    """The holes of one size."""

    diameter_px: float
    diameter_mm: float | None
    tally: CaughtCount

    @property
    def shown(self) -> str:
        return f"{self.diameter_mm:.2g} mm" if self.diameter_mm else f"{self.diameter_px:.0f} px"


@dataclass(frozen=True)
class DamageTestResult:
    """`gross` is by kind. `holes` go from large to small, and end where no recipe under test finds them all."""

    gross: Mapping[str, CaughtCount]
    holes: Sequence[HoleSizeResult]

    @property
    def total(self) -> CaughtCount:
        return CaughtCount(
            sum(each.caught for each in self.gross.values()), sum(each.painted for each in self.gross.values())
        )

    @property
    def reliable_holes(self) -> list[HoleSizeResult]:
        misses = (n for n, each in enumerate(self.holes) if each.tally.caught < each.tally.painted)
        return list(self.holes[: next(misses, None)])

    @property
    def smallest(self) -> HoleSizeResult | None:
        return self.reliable_holes[-1] if self.reliable_holes else None

    @property
    def misses_too_much(self) -> bool:
        return self.total.painted - self.total.caught > MOST_MISSED * self.total.painted

    def as_text(self) -> str:
        missed = [
            f"{tally.painted - tally.caught} {kind.replace('_', ' ')}"
            for kind, tally in self.gross.items()
            if tally.caught < tally.painted
        ]
        gross = f"Painted damage: {self.total.caught} of {self.total.painted} gross cases are caught"
        gross += f" (missed: {', '.join(missed)})." if missed else "."
        if hole := self.smallest:
            return f"{gross} The smallest hole that was found in all {hole.tally.painted} tries is {hole.shown} across."
        return f"{gross} Even holes of {self.holes[0].shown} are sometimes missed." if self.holes else gross

    def as_json(self) -> dict[str, object]:
        return {
            **vars(self.total),
            "kinds": {kind: vars(tally) for kind, tally in self.gross.items()},
            "smallest_hole_px": self.smallest and self.smallest.diameter_px,
            "smallest_hole_mm": self.smallest and self.smallest.diameter_mm,
            "holes": [{**vars(each.tally), "diameter_px": each.diameter_px} for each in self.holes],
        }


def run_damage_test(
    loaded_recipe: LoadedRecipe, parts: Sequence[GoodPart], progress: ProgressListener, repeats: int = DAMAGE_REPEATS
) -> list[DamageTestResult]:
    """One result for each judge. Gross kinds are painted `repeats` times each, and each size of hole twice as often."""
    progress.begin("Testing painted damage", repeats * (len(GROSS_DAMAGE) + 2 * len(_HOLE_SHARES)))
    places = [(view, region) for view in loaded_recipe.recipe.views for region in view.regions]
    cases, judges = zip(cycle(parts), cycle(places)), range(len(parts[0].judges))
    rng = np.random.default_rng(0)

    def tallies(painter: Painter, times: int) -> list[CaughtCount]:
        caught, painted = Counter[int](), 0
        for part, (view, region) in islice(cases, times):
            frames = part.frames()
            if frames and (frame := paint_damage(frames[view.name], region, painter, rng)) is not None:
                verdicts = (judge({**frames, view.name: frame}).verdict for judge in part.judges)
                caught.update(n for n, verdict in enumerate(verdicts) if verdict != Verdict.ACCEPT)
                painted += 1
            progress.advance()
        return [CaughtCount(caught[n], painted) for n in judges]

    gross = {kind: tallies(painter, repeats) for kind, painter in GROSS_DAMAGE.items()}
    holes: list[list[HoleSizeResult]] = []
    for diameter in _diameters(loaded_recipe, parts[0]):
        found = tallies(partial(hole, diameter=diameter), 2 * repeats)
        holes.append([HoleSizeResult(diameter, _in_mm(loaded_recipe, diameter), tally) for tally in found])
        if all(tally.caught < tally.painted for tally in found):
            break
    return [
        DamageTestResult({kind: each[n] for kind, each in gross.items()}, [each[n] for each in holes]) for n in judges
    ]


def _diameters(loaded_recipe: LoadedRecipe, part: GoodPart) -> list[int]:
    """In the frame's pixels. They suit the smallest region, so that each hole fits into every region."""
    if not (frames := part.frames()):
        return []
    regions = ((frames[view.name], region) for view in loaded_recipe.recipe.views for region in view.regions)
    side = min(side_of(at_frame_scale(frame, region).image) for frame, region in regions)
    return sorted({max(_SMALLEST_HOLE_PX, round(share * side)) for share in _HOLE_SHARES}, reverse=True)


def _in_mm(loaded_recipe: LoadedRecipe, pixels: float) -> float | None:
    """By the coarsest scale among the views, if all have one."""
    scales = [(each := loaded_recipe.calibration_of(view)) and each.mm_per_pixel for view in loaded_recipe.recipe.views]
    return round(pixels * max(max(scale) for scale in scales if scale), 3) if all(scales) else None
