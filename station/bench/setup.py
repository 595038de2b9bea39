"""From the command's options to a station's folder and a workload."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from station.bench.workload import Frames, Workload, readable, resizing, scanning_wide, widened, with_specks
from station.config.station_file import InferenceConfig
from station.inspection.model_preparation import require_device_used
from station.inspection.pipeline import Pipeline
from station.recipe.loading import LoadedRecipe, load_recipe
from station.sim.demo.options import DemoOptions
from station.sim.demo.part_frames import PartFrames, photographed_parts
from station.sim.demo.recipe_copies import copy_recipe
from station.sim.demo.unattended import UnattendedDemo
from station.system.image_folders import find_images

_RENDERED, _PHOTOGRAPHED = 10, 40


@dataclass(frozen=True)
class BenchSetup:
    parts: int
    defective_percent: int
    images: Sequence[str] | None
    size: tuple[int, int] | None
    scan_width: int | None
    specks: bool
    page: bool

    def set_up(
        self, folder: Path, file: Path, rendered: Iterator[PartFrames], inference: InferenceConfig, member: DemoOptions
    ) -> tuple[UnattendedDemo, Workload]:
        loaded_recipe = written = load_recipe(file)
        frames: Iterable[Frames] = readable(self._sample(written, rendered))
        if self.specks:
            frames = map(with_specks, frames)
        if width := self.scan_width:
            loaded_recipe = scanning_wide(loaded_recipe, width)
            frames = (widened(written, each, width) for each in frames)
        if self.size:
            loaded_recipe = resizing(loaded_recipe, self.size)
        if loaded_recipe is not written:
            loaded_recipe = load_recipe(file := copy_recipe(folder, loaded_recipe, None))
        require_device_used(loaded_recipe, loaded_recipe.models, inference)
        workload = Workload.judged(Pipeline(loaded_recipe, inference), frames, self.defective_percent)
        return UnattendedDemo(
            folder / "station", file, loaded_recipe, inference, page=self.page, member=member
        ), workload

    def _sample(self, loaded_recipe: LoadedRecipe, rendered: Iterator[PartFrames]) -> Iterator[PartFrames]:
        """Photographs of one view are drawn from all that are given. Even steps could meet only good ones."""
        if not self.images:
            return islice(rendered, min(self.parts, _RENDERED))
        files, views = find_images(self.images), [view.name for view in loaded_recipe.recipe.views]
        wanted = min(self.parts, _PHOTOGRAPHED, len(files))
        if len(views) == 1:
            files = random.Random(0).sample(files, wanted)
        return islice(photographed_parts(files, views), wanted)
