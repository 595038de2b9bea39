"""The parts that are timed: a few, each with the pipeline's own judgement, which come round again and again."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle

import cv2
import numpy as np

from station.domain.arrays import Array
from station.domain.errors import InputError
from station.domain.frame import frames_from_pixels
from station.domain.result import InspectionResult, Verdict
from station.inspection.pipeline import Pipeline
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import View
from station.recipe.steps import RectangleStep, ResizeStep, Step
from station.sim.demo.part_frames import PartFrames
from station.system.stopwatch import Stopwatch
from station.vision.steps.cutting import cut_region

Frames = Mapping[str, Array]

SCAN_LINES = 1280
_SCAN_DEADLINE_MS = 5000
_SPECK_PITCH, _SPECK_RADIUS, _LEAST_LIT = 20, 3, 70


@dataclass(frozen=True)
class WorkloadPart:
    frames: Frames
    result: InspectionResult


@dataclass(frozen=True)
class Workload:
    specimens: Sequence[WorkloadPart]
    defective_percent: int

    @classmethod
    def judged(cls, pipeline: Pipeline, parts: Iterable[Frames], defective_percent: int) -> "Workload":
        """A part that cannot be judged is left out, since it is answered early."""
        specimens = [
            WorkloadPart(frames, pipeline.inspect(frames_from_pixels(frames), Stopwatch())) for frames in parts
        ]
        if not (sound := [each for each in specimens if not each.result.reason.is_fault]):
            why = specimens[0].result.detail if specimens else "no picture can be read"
            raise InputError(f"no part could be judged, so there is nothing to time: {why}")
        return cls(sound, defective_percent)

    def order(self) -> Iterator[int]:
        """The same each time. Those that are not accepted are spread evenly, unless all are of one kind."""
        everyone = range(len(self.specimens))
        good = [n for n in everyone if self.specimens[n].result.verdict == Verdict.ACCEPT]
        kinds = cycle(good or everyone), cycle([n for n in everyone if n not in good] or everyone)
        share = self.defective_percent
        return (next(kinds[(n + 1) * share // 100 - n * share // 100]) for n in count())


def readable(parts: Iterable[PartFrames]) -> Iterator[Frames]:
    for part in parts:
        frames = {view: frame for view, frame in part.frames.items() if frame is not None}
        if len(frames) == len(part.frames):
            yield frames


def regions_of(loaded_recipe: LoadedRecipe, frames: Frames) -> list[Array]:
    views = loaded_recipe.recipe.views
    return [cut_region(frames[view.name], region.steps)[0].image for view in views for region in view.regions]


def with_specks(frames: Frames) -> Frames:
    """Dark dots all over whatever is lit: some 1,500 on a valve spool."""
    return {view: _specked(frame) for view, frame in frames.items()}


def _specked(frame: Array) -> Array:
    dots, (rows, columns) = np.zeros_like(frame), frame.shape
    grid = np.mgrid[0:columns:_SPECK_PITCH, 0:rows:_SPECK_PITCH].reshape(2, -1).T
    for x, y in (grid + np.random.default_rng(0).integers(_SPECK_PITCH // 2, size=grid.shape)).tolist():
        cv2.circle(dots, (x, y), _SPECK_RADIUS, 1, -1)
    return np.where((dots > 0) & (frame > _LEAST_LIT), frame // 5, frame)


def resizing(loaded_recipe: LoadedRecipe, size: tuple[int, int]) -> LoadedRecipe:
    last = ResizeStep(step="resize", width=size[0], height=size[1])
    views = tuple(_with_steps(view, lambda steps: (*steps, last)) for view in loaded_recipe.recipe.views)
    return replace(loaded_recipe, recipe=loaded_recipe.recipe.model_copy(update={"views": views}))


def scanning_wide(loaded_recipe: LoadedRecipe, width: int) -> LoadedRecipe:
    """Made to inspect every pixel of its frames."""
    view, *others = loaded_recipe.recipe.views
    if others or not view.line_scan or len(view.regions) > 1:
        raise InputError(
            f"--scan-width needs a recipe with one line scan and one region, which {loaded_recipe.name} is not"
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


def widened(loaded_recipe: LoadedRecipe, frames: Frames, width: int) -> Frames:
    """The region side by side with its mirror image, as often as it takes."""
    region = regions_of(loaded_recipe, frames)[0][:SCAN_LINES, :width]
    missing = (0, SCAN_LINES - region.shape[0]), (0, width - region.shape[1])
    return dict.fromkeys(frames, np.pad(region, missing, mode="symmetric"))
