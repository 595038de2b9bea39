"""Inspects stored images again, with the line's own pipeline.

Replay, the editor's trial, gauge studies, release, evaluation, training and `station inspect` all use `reinspect`.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from station.config import InferenceConfig
from station.domain import ALL_PIXEL_DATA, Array, Fault, InspectionResult, Reason, frames_from_pixels
from station.inspection.pictures import step_pictures
from station.inspection.pipeline import Pipeline
from station.recipe import LoadedRecipe, View
from station.system import DEPTH, Stopwatch, prefetch, read_frame
from station.vision.findings import HeatMap
from station.vision.runtimes import ModelRunner


@dataclass(frozen=True, eq=False)
class PartImages:
    """The image files of one part, by the name of their view. A subclass adds what its user knows of the part."""

    files: Mapping[str, Path]
    plc_serial: str | None = field(default=None, kw_only=True)
    """The serial that the PLC sent with the trigger. It is None if the files belong to no record."""

    def read(self, views: Iterable[View] = ()) -> dict[str, Array]:
        """Read each file as its view uses it, or else with all its colour and depth. A bad file raises a `Fault`."""
        layouts = {view.name: view.layout for view in views}
        return {view: read_frame(file, layouts.get(view, ALL_PIXEL_DATA)) for view, file in self.files.items()}

    def read_or_none(self, views: Iterable[View] = ()) -> dict[str, Array] | None:
        """For reading a part once more. A running line may have removed its images in the meantime."""
        try:
            return self.read(views)
        except Fault:
            return None


@dataclass(frozen=True, eq=False)
class PartInMemory(PartImages):
    """A part whose images need not be read from files, such as a rendered one."""

    images: Mapping[str, Array]

    def read(self, views: Iterable[View] = ()) -> dict[str, Array]:
        return dict(self.images)


_Part = TypeVar("_Part", bound=PartImages)


@dataclass(frozen=True)
class Reinspection(Generic[_Part]):
    """The new result for one part, and the time that it took. `images` is empty if a file could not be read."""

    part: _Part
    images: Mapping[str, Array]
    result: InspectionResult
    ms: float
    stage_ms: Mapping[str, float] = field(default_factory=dict)


class OfflineRecipe:
    """A recipe with its models opened, for inspecting images outside the running line.

    With `beside_line`, it leaves the processor to the line: it uses one thread, and rests as long as it has worked.
    `networks` are used in place of the files of the models with those names.
    """

    def __init__(
        self,
        loaded_recipe: LoadedRecipe,
        inference: InferenceConfig,
        *,
        beside_line: bool = False,
        networks: Mapping[str, ModelRunner] | None = None,
    ) -> None:
        self.loaded_recipe, self.beside_line, self._inference = loaded_recipe, beside_line, inference
        one_thread = inference.model_copy(update={"threads": 1})
        self._pipeline = Pipeline(loaded_recipe, one_thread if beside_line else inference, networks)
        # The time that the line takes from this thread must not count as inspection time.
        self._clock = time.thread_time if beside_line and not inference.on_gpu else time.perf_counter
        self._rested_at = time.thread_time()

    def with_recipe(self, loaded_recipe: LoadedRecipe) -> "OfflineRecipe":
        """Open another recipe with the same device and the same regard for the line."""
        return OfflineRecipe(loaded_recipe, self._inference, beside_line=self.beside_line)

    def inspect(self, images: Mapping[str, Array], plc_serial: str | None = None) -> InspectionResult:
        """Inspect images that are already in memory, such as a stored part with painted damage."""
        return self.inspect_part(PartImages({}, plc_serial=plc_serial), images).result

    def heat_maps(self, images: Mapping[str, Array]) -> Iterator[tuple[str, HeatMap, Array]]:
        """Where the models respond, also under the threshold. The images must be ones that gave no fault."""
        return self._pipeline.heat_maps(frames_from_pixels(images))

    def inspect_part(self, part: _Part, images: Mapping[str, Array]) -> Reinspection[_Part]:
        """Inspect a part whose images have been read already."""
        started = self._clock()
        result = self._pipeline.inspect(frames_from_pixels(images), stopwatch := Stopwatch(), part.plc_serial)
        ms = 1000 * (self._clock() - started)
        if self.beside_line:
            time.sleep(min(1, time.thread_time() - self._rested_at))
            self._rested_at = time.thread_time()
        return Reinspection(part, images, result, ms, stopwatch.ms)

    def pictures_of(self, inspected: Reinspection[_Part], view: str) -> Iterator[tuple[str, Array]]:
        """The pictures of each step and of the tools' work, with their file names, for a recipe with one view."""
        if inspected.images:
            tasks = self._pipeline.draw_regions(frames_from_pixels(inspected.images), inspected.part.plc_serial)
            yield from step_pictures(inspected.images[view], inspected.result, tasks)


def reinspect(parts: Iterable[_Part], recipe: OfflineRecipe) -> Iterator[Reinspection[_Part]]:
    """Give one result for every part, in order. A part with a missing or unreadable image gets a fault.

    Other threads read the next parts meanwhile. Beside a line this thread does the reading, so that it rests for it.
    """
    views = recipe.loaded_recipe.recipe.views
    for part, read in prefetch(lambda each: each.read(views), parts, 0 if recipe.beside_line else DEPTH):
        try:
            images = read()
        except Fault as fault:
            yield Reinspection(part, {}, InspectionResult.from_fault(fault), 0)
        else:
            yield recipe.inspect_part(part, images)


def follows_from_images(reason: Reason) -> bool:
    """Whether the same images give this reason again. The other reasons tell of the station's state at that moment."""
    return reason < Reason.GRAB_FAILED or reason == Reason.PART_NOT_MOVED
