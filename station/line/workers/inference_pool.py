"""Running two inspections at once, each on half of the cores. Small networks gain more from that than from threads."""

import logging
import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate, starmap
from queue import SimpleQueue
from typing import Self

import cv2
import numpy as np

from station.config import InferenceConfig
from station.domain import Fault, Frame, InputError, InspectionResult
from station.inspection import Pipeline, RegionTask
from station.line.workers.worker import Worker
from station.recipe import LoadedRecipe
from station.system import Stopwatch, move_to_core
from station.vision.models import weights_files

log = logging.getLogger(__name__)

_MAX_MODEL_BYTES = 32 * 2**20
"""A larger network keeps all cores busy by itself, and its copies would cost much memory."""
_LARGEST_SHARE = 0.6


def with_half_the_threads(inference: InferenceConfig) -> InferenceConfig | None:
    threads = (inference.threads or cv2.getNumberOfCPUs()) // 2
    return inference.model_copy(update={"threads": threads}) if threads and not inference.on_gpu else None


class InferencePool:
    """Holds a recipe's pipeline for all cores, and after `open` also two pipelines for half of the cores each."""

    def __init__(self, loaded_recipe: LoadedRecipe, inference: InferenceConfig) -> None:
        self.loaded_recipe = loaded_recipe
        self._whole = Pipeline(loaded_recipe, inference)
        self._halves: list[Pipeline] = []
        self._half_config = with_half_the_threads(inference)

    def open(self) -> Self:
        """Load the two halves, if they give exactly the same answers to a test pattern. Only the first call does that.

        This takes twice as long as loading the first pipeline, which can inspect parts meanwhile.
        """
        name, half, self._half_config = self.loaded_recipe.name, self._half_config, None
        if half is None:
            return self
        try:
            if not _has_small_models(self.loaded_recipe):
                return self
            first = Pipeline(self.loaded_recipe, half)
            outputs = zip(self._whole.models.test_outputs(), first.models.test_outputs(), strict=True)
            if all(starmap(np.array_equal, outputs)):
                self._halves = [first, Pipeline(self.loaded_recipe, half)]
            else:
                log.info("recipe %s inspects one part at a time, because its scores depend on the thread count", name)
        except (InputError, Fault, OSError) as error:
            log.warning("recipe %s inspects one part at a time, because its models did not load again: %s", name, error)
        return self

    @property
    def has_halves(self) -> bool:
        return bool(self._halves)

    def inspect_on_half(
        self, half: int, frames: Mapping[str, Frame], stopwatch: Stopwatch, plc_serial: str
    ) -> InspectionResult:
        return self._half(half).inspect(frames, stopwatch, plc_serial)

    def inspect_on_all_cores(
        self, frames: Mapping[str, Frame], stopwatch: Stopwatch, second: Worker, plc_serial: str = ""
    ) -> InspectionResult:
        """If possible, the thread `second` takes half of the regions. The stopwatch then times the other half."""
        return self._whole.inspect(frames, stopwatch, plc_serial, partial(self._inspect_regions, second))

    def _inspect_regions(
        self, second: Worker, tasks: Sequence[RegionTask], stopwatch: Stopwatch
    ) -> list[InspectionResult]:
        if not (self._halves and (split_at := _split_point(tasks))):
            return self._whole.inspect_regions(tasks, stopwatch)
        answer: SimpleQueue[list[InspectionResult]] = SimpleQueue()
        second.submit(lambda: answer.put(self._half(1).inspect_regions(tasks[split_at:], Stopwatch())))
        results = self._half(0).inspect_regions(tasks[:split_at], stopwatch) + answer.get()
        stopwatch.lap("network")
        return results

    def _half(self, half: int) -> Pipeline:
        # A thread that the other thread has woken tends to stay on that thread's core.
        move_to_core(-half)
        return self._halves[half]


def _has_small_models(loaded_recipe: LoadedRecipe) -> bool:
    """A model names its weights files inside its ONNX file. That file is opened only if it is small itself."""
    models = [files.onnx for files in loaded_recipe.models.values()]
    room = _MAX_MODEL_BYTES - sum(model.stat().st_size for model in models)
    return room >= 0 and sum(file.stat().st_size for model in models for file in weights_files(model)) <= room


def _split_point(tasks: Sequence[RegionTask]) -> int | None:
    """How many of the first tasks make about half of the work. None if the work cannot be split evenly."""
    if len(tasks) < 2:
        return None
    regions = (task.plan.region for task in tasks)
    *sums, total = accumulate(math.prod(region.typical_size) * max(1, len(region.models)) for region in regions)
    share, count = min((max(done, total - done) / total, n) for n, done in enumerate(sums, 1))
    return count if share <= _LARGEST_SHARE else None
