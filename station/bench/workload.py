"""The parts that are timed, and the changes to parts and recipes that make a harder workload."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle

import cv2
import numpy as np

from station.domain import Array, InputError, InspectionResult, Verdict, as_8_bit, as_grey, frames_from_pixels
from station.inspection import Pipeline
from station.recipe import LoadedRecipe, View
from station.sim.demo import PartFrames
from station.system import Stopwatch
from station.vision.steps import RectangleStep, ResizeStep, Step, cut_region

PixelsByView = Mapping[str, Array]

SCAN_LINES = 1280
_SIDES = range(32, 8193)
_SCAN_DEADLINE_MS = 5000
_SPECK_PITCH, _SPECK_RADIUS, _MIN_LIT_GREY = 20, 3, 70


@dataclass(frozen=True)
class WorkloadPart:
    """The frames of one part, and the result that the pipeline gives for them."""

    frames: PixelsByView
    result: InspectionResult


@dataclass(frozen=True)
class Workload:
    """A few parts that are fed again and again, with a chosen share of defective ones."""

    parts: Sequence[WorkloadPart]
    defective_percent: int

    @classmethod
    def inspected(
        cls, pipeline: Pipeline, frames_of_parts: Iterable[PixelsByView], defective_percent: int
    ) -> "Workload":
        """Inspect each part once. A part that gives a fault is left out, because it is answered too quickly."""
        parts = [
            WorkloadPart(frames, pipeline.inspect(frames_from_pixels(frames), Stopwatch()))
            for frames in frames_of_parts
        ]
        if not (usable := [each for each in parts if not each.result.reason.is_fault]):
            why = parts[0].result.detail if parts else "no picture can be read"
            raise InputError(f"no part could be inspected, so there is nothing to time: {why}")
        return cls(usable, defective_percent)

    def order(self) -> Iterator[int]:
        """Give part indexes without end, with the defective parts spread evenly. The order is always the same."""
        indexes = range(len(self.parts))
        good = [n for n in indexes if self.parts[n].result.verdict == Verdict.ACCEPT]
        kinds = cycle(good or indexes), cycle([n for n in indexes if n not in good] or indexes)
        share = self.defective_percent
        return (next(kinds[(n + 1) * share // 100 - n * share // 100]) for n in count())


def readable_frames(parts: Iterable[PartFrames]) -> Iterator[PixelsByView]:
    for part in parts:
        frames = {view: frame for view, frame in part.frames.items() if frame is not None}
        if len(frames) == len(part.frames):
            yield frames


def regions_of(loaded_recipe: LoadedRecipe, frames: PixelsByView) -> list[Array]:
    return [
        cut_region(frames[view.name], each.steps)[0].image
        for view, region in loaded_recipe.recipe.regions
        for each in view.regions_in(frames[view.name], region).values()
    ]


def with_specks(frames: PixelsByView) -> PixelsByView:
    """Paint dark dots over everything that is lit. A valve spool gets about 1,500."""
    return {view: _specked(frame) for view, frame in frames.items()}


def _specked(frame: Array) -> Array:
    grey = as_8_bit(as_grey(frame))
    dots, (rows, columns) = np.zeros_like(grey), grey.shape
    grid = np.mgrid[0:columns:_SPECK_PITCH, 0:rows:_SPECK_PITCH].reshape(2, -1).T
    for x, y in (grid + np.random.default_rng(0).integers(_SPECK_PITCH // 2, size=grid.shape)).tolist():
        cv2.circle(dots, (x, y), _SPECK_RADIUS, 1, -1)
    specked = frame.copy()
    specked[(dots > 0) & (grey > _MIN_LIT_GREY)] //= 5
    return specked


def with_resize_step(loaded_recipe: LoadedRecipe, size: str) -> LoadedRecipe:
    """Change a recipe so that it resizes each region to a size such as `256x320`."""
    sides = re.fullmatch(r"([0-9]{1,4})x([0-9]{1,4})", size)
    if not sides or int(sides[1]) not in _SIDES or int(sides[2]) not in _SIDES:
        raise InputError(f"--size must be a width and a height from {_SIDES[0]} to {_SIDES[-1]}, such as 256x320")
    last = ResizeStep(step="resize", width=int(sides[1]), height=int(sides[2]))
    views = tuple(_with_steps(view, lambda steps: (*steps, last)) for view in loaded_recipe.recipe.views)
    return replace(loaded_recipe, recipe=loaded_recipe.recipe.model_copy(update={"views": views}))


def with_wide_scan(loaded_recipe: LoadedRecipe, width: int) -> LoadedRecipe:
    """Change a line-scan recipe so that it inspects every pixel of a wider scan."""
    view, *others = loaded_recipe.recipe.views
    if others or not view.line_scan or len(view.regions) > 1:
        raise InputError(
            f"--scan-width cannot use {loaded_recipe.name}: it needs a recipe with one line scan and one region"
        )
    whole = RectangleStep(step="rectangle", x=0, y=0, width=width, height=SCAN_LINES)
    changes = {
        "calibration": None,
        "line_scan": view.line_scan.model_copy(update={"lines": SCAN_LINES, "turn_lines": None}),
    }
    wide = _with_steps(view, lambda _: (whole,)).model_copy(update=changes)
    recipe = loaded_recipe.recipe.model_copy(update={"views": (wide,), "deadline_ms": _SCAN_DEADLINE_MS})
    return replace(loaded_recipe, recipe=recipe, calibrations={})


def _with_steps(view: View, change: Callable[[tuple[Step, ...]], tuple[Step, ...]]) -> View:
    regions = tuple(region.model_copy(update={"steps": change(region.steps)}) for region in view.regions)
    return view.model_copy(update={"regions": regions})


def widened_frames(loaded_recipe: LoadedRecipe, frames: PixelsByView, width: int) -> PixelsByView:
    """Widen a scan by repeating its region and the region's mirror image."""
    region = regions_of(loaded_recipe, frames)[0][:SCAN_LINES, :width]
    missing = (0, SCAN_LINES - region.shape[0]), (0, width - region.shape[1])
    return dict.fromkeys(frames, np.pad(region, missing, mode="symmetric"))
