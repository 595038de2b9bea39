"""Turns the options of `station bench` into a simulated station and a workload."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from station.bench.workload import (
    PixelsByView,
    Workload,
    readable_frames,
    widened_frames,
    with_resize_step,
    with_specks,
    with_wide_scan,
)
from station.config import InferenceConfig
from station.inspection import Pipeline, require_device_used
from station.recipe import LoadedRecipe, load_recipe
from station.sim.demo import DemoOptions, PartFrames, UnattendedDemo, copy_recipe, photographed_parts
from station.system import find_images

_MAX_RENDERED, _MAX_PHOTOGRAPHED = 10, 40


@dataclass(frozen=True)
class BenchSetup:
    """The options that say which parts are timed, and whether the page is served meanwhile."""

    parts: int
    defective_percent: int
    images: Sequence[str] | None
    size: str | None
    scan_width: int | None
    specks: bool
    page: bool

    def set_up(
        self, folder: Path, file: Path, rendered: Iterator[PartFrames], inference: InferenceConfig, options: DemoOptions
    ) -> tuple[UnattendedDemo, Workload]:
        loaded_recipe = original = load_recipe(file)
        frames: Iterable[PixelsByView] = readable_frames(self._sample(original, rendered))
        if self.specks:
            frames = map(with_specks, frames)
        if width := self.scan_width:
            loaded_recipe = with_wide_scan(loaded_recipe, width)
            frames = (widened_frames(original, each, width) for each in frames)
        if self.size is not None:
            loaded_recipe = with_resize_step(loaded_recipe, self.size)
        if loaded_recipe is not original:
            loaded_recipe = load_recipe(file := copy_recipe(folder, loaded_recipe, None))
        require_device_used(loaded_recipe, loaded_recipe.models, inference)
        workload = Workload.inspected(Pipeline(loaded_recipe, inference), frames, self.defective_percent)
        demo = UnattendedDemo(folder / "station", file, loaded_recipe, inference, page=self.page, options=options)
        return demo, workload

    def _sample(self, loaded_recipe: LoadedRecipe, rendered: Iterator[PartFrames]) -> Iterator[PartFrames]:
        """Choose the parts. Photographs are drawn at random, because every nth file could be a good part."""
        if not self.images:
            return islice(rendered, min(self.parts, _MAX_RENDERED))
        files, views = find_images(self.images), [view.name for view in loaded_recipe.recipe.views]
        count = min(self.parts, _MAX_PHOTOGRAPHED, len(files))
        if len(views) == 1:
            files = random.Random(0).sample(files, count)
        return islice(photographed_parts(files, views), count)
