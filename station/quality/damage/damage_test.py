"""Runs the damage test, and holds its result."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice, takewhile

import numpy as np

from station.domain import Array, InspectionResult, Verdict
from station.inspection import follows_from_images
from station.quality.damage.faint_damage import FaintDamageResult, measure_faint_damage
from station.quality.damage.painters import COLOUR_DAMAGE, GROSS_DAMAGE, Painter, hole, side_of
from station.quality.damage.painting import at_frame_scale, paint_damage
from station.recipe import LoadedRecipe, Region, View
from station.system import ProgressListener
from station.vision.calibration import ShadingCorrection

DAMAGE_REPEATS = 6
MOST_MISSED = 0.05
"""The share of gross damage that a recipe may accept before its evidence is doubted."""
NO_DAMAGE_PAINTED = "No damage was painted, as there is no good image that the recipe accepts."

_HOLE_SHARES = (0.1, 0.07, 0.05, 0.035, 0.025, 0.018, 0.012, 0.008, 0.005)
"""Diameters, as shares of the region's side."""
_SMALLEST_HOLE_PX = 2


@dataclass(frozen=True)
class GoodPart:
    """A part to paint damage on. It has one of the `inspections` for each recipe under test, and all accept it."""

    read: Callable[[], Mapping[str, Array] | None]
    inspections: Sequence[Callable[[Mapping[str, Array]], InspectionResult]]
    positions: Collection[str] | None = None
    """The names of the positions that may get the damage, if not all parts in the frames may."""


@dataclass(frozen=True)
class CaughtCount:
    """How many of the painted cases a recipe did not accept."""

    caught: int
    painted: int


@dataclass(frozen=True)
class HoleSizeResult:
    """The result for the holes of one size."""

    diameter_px: float
    diameter_mm: float | None
    tally: CaughtCount

    @property
    def shown(self) -> str:
        return f"{self.diameter_mm:.2g} mm" if self.diameter_mm else f"{self.diameter_px:.0f} px"


@dataclass(frozen=True)
class DamageTestResult:
    """One recipe's result. `gross` is by kind of damage. `holes` go from large to small, until some are missed."""

    gross: Mapping[str, CaughtCount]
    holes: Sequence[HoleSizeResult]
    faint: FaintDamageResult | None = None

    @property
    def total(self) -> CaughtCount:
        counts = self.gross.values()
        return CaughtCount(sum(each.caught for each in counts), sum(each.painted for each in counts))

    @property
    def reliable_holes(self) -> list[HoleSizeResult]:
        """The sizes that were always found. A size that could not be painted shows nothing, and is not among them."""
        painted = (each for each in self.holes if each.tally.painted)
        return list(takewhile(lambda each: each.tally.caught == each.tally.painted, painted))

    @property
    def smallest(self) -> HoleSizeResult | None:
        return self.reliable_holes[-1] if self.reliable_holes else None

    @property
    def misses_too_much(self) -> bool:
        return not self.total.painted or self.total.painted - self.total.caught > MOST_MISSED * self.total.painted

    def as_text(self) -> str:
        misses = {kind.replace("_", " "): each.painted - each.caught for kind, each in self.gross.items()}
        missed = ", ".join(f"{count} {kind}" for kind, count in misses.items() if count)
        gross = f"Painted damage: {self.total.caught} of {self.total.painted} gross cases are caught"
        gross += f" (missed: {missed})." if missed else "."
        if hole := self.smallest:
            return f"{gross} The smallest hole that was found in all {hole.tally.painted} tries is {hole.shown} across."
        largest = next((each for each in self.holes if each.tally.painted), None)
        return f"{gross} Even holes of {largest.shown} are sometimes missed." if largest else gross

    def what_is_caught(self) -> Iterator[str]:
        """In plain sentences, for a user who has no defective parts to try."""
        tallies = [(kind.replace("_", " "), each) for kind, each in self.gross.items() if each.painted]
        yield "Damage that was painted on good images shows what the recipe catches. Real defects may be harder to see."
        if always := [kind for kind, each in tallies if each.caught == each.painted]:
            yield f"It caught every case of this large damage: {', '.join(always)}."
        if missed := [f"{kind} ({n} of {each.painted})" for kind, each in tallies if (n := each.painted - each.caught)]:
            yield f"It missed some of this large damage: {', '.join(missed)}."
        if hole := self.smallest:
            yield f"It catches a black hole from {hole.shown} across."
        yield from self.faint.sentences() if self.faint else ()

    def as_json(self) -> dict[str, object]:
        return {
            **vars(self.total),
            "kinds": {kind: vars(tally) for kind, tally in self.gross.items()},
            "smallest_hole_px": self.smallest and self.smallest.diameter_px,
            "smallest_hole_mm": self.smallest and self.smallest.diameter_mm,
            "holes": [{**vars(each.tally), "diameter_px": each.diameter_px} for each in self.holes],
            "faint": self.faint and self.faint.as_json(),
        }


def run_damage_test(
    loaded_recipe: LoadedRecipe,
    parts: Sequence[GoodPart],
    progress: ProgressListener,
    repeats: int = DAMAGE_REPEATS,
    *,
    faint: bool = False,
) -> list[DamageTestResult]:
    """One result for each recipe. Each gross kind is painted `repeats` times, and each size of hole twice as often.

    With `faint`, it also finds the faintest spots and scratches that the last recipe catches.
    """
    in_colour = [(view, region) for view, region in loaded_recipe.recipe.regions if view.colour]
    colour_damage = COLOUR_DAMAGE if in_colour else {}
    progress.begin("Testing painted damage", repeats * (len(GROSS_DAMAGE) + len(colour_damage) + 2 * len(_HOLE_SHARES)))
    cases, recipes = zip(cycle(parts), cycle(loaded_recipe.recipe.regions)), range(len(parts[0].inspections))
    rng = np.random.default_rng(0)

    def tallies(
        painter: Painter, times: int, cases: Iterator[tuple[GoodPart, tuple[View, Region]]] = cases
    ) -> list[CaughtCount]:
        caught, painted = Counter[int](), 0
        for part, (view, region) in islice(cases, times):
            images = part.read()
            own = _regions_of(loaded_recipe, part, images[view.name], view, region) if images else []
            if (
                images
                and own
                and (damaged := paint_damage(images[view.name], own[painted % len(own)], painter, rng)) is not None
            ):
                results = (inspect({**images, view.name: damaged}) for inspect in part.inspections)
                caught.update(n for n, result in enumerate(results) if _is_caught(result))
                painted += 1
            progress.advance()
        return [CaughtCount(caught[n], painted) for n in recipes]

    gross = {kind: tallies(painter, repeats) for kind, painter in GROSS_DAMAGE.items()}
    colour_cases = zip(cycle(parts), cycle(in_colour))
    gross |= {kind: tallies(painter, repeats, colour_cases) for kind, painter in colour_damage.items()}
    holes: list[list[HoleSizeResult]] = []
    side = _smallest_side(loaded_recipe, parts[0])
    for diameter in _diameters(side) if side else ():
        found = tallies(partial(hole, diameter=diameter), 2 * repeats)
        holes.append([HoleSizeResult(diameter, _in_mm(loaded_recipe, diameter), tally) for tally in found])
        if all(tally.caught < tally.painted for tally in found):
            break
    tests = [DamageTestResult({kind: each[n] for kind, each in gross.items()}, [h[n] for h in holes]) for n in recipes]

    def is_caught(painter: Painter) -> bool | None:
        tally = tallies(painter, 1)[-1]
        return bool(tally.caught) if tally.painted else None

    if faint and side:
        limits = measure_faint_damage(is_caught, side, partial(_in_mm, loaded_recipe), repeats, progress)
        tests[-1] = replace(tests[-1], faint=limits)
    return tests


def _regions_of(loaded_recipe: LoadedRecipe, part: GoodPart, frame: Array, view: View, region: Region) -> list[Region]:
    """The region for each of the part's positions that this view shows."""
    shading = ShadingCorrection.of(loaded_recipe.calibration_of(view), view)
    return list(view.regions_in(frame, region, shading, part.positions).values())


def _is_caught(result: InspectionResult) -> bool:
    """An image check may catch damage too. A failed model or an error of the station has not seen the damage."""
    result = result.without_empty_nests
    return result.verdict != Verdict.ACCEPT and follows_from_images(result.reason)


def _smallest_side(loaded_recipe: LoadedRecipe, part: GoodPart) -> float | None:
    """In the frame's pixels. Damage is sized for the smallest region, so that it fits into every region."""
    if not (images := part.read()):
        return None
    return min(
        side_of(at_frame_scale(images[view.name], own).image)
        for view, region in loaded_recipe.recipe.regions
        for own in _regions_of(loaded_recipe, part, images[view.name], view, region)
    )


def _diameters(side: float) -> list[int]:
    return sorted({max(_SMALLEST_HOLE_PX, round(share * side)) for share in _HOLE_SHARES}, reverse=True)


def _in_mm(loaded_recipe: LoadedRecipe, pixels: float) -> float | None:
    """Uses the coarsest scale among the views. None unless every view has a scale."""
    scales = [(each := loaded_recipe.calibration_of(view)) and each.mm_per_pixel for view in loaded_recipe.recipe.views]
    return round(pixels * max(max(scale) for scale in scales if scale), 3) if all(scales) else None
