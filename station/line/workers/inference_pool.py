"""Judging two things at once, each on half of the cores. Small networks gain far more from that than from threads."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate, starmap
from queue import SimpleQueue
from typing import Self

import cv2
import numpy as np

from station.config.station_file import InferenceConfig
from station.domain.errors import Fault, InputError
from station.domain.frame import Frame
from station.domain.result import InspectionResult
from station.inspection.model_preparation import typical_region_size
from station.inspection.pipeline import ALL_REGIONS, Pipeline
from station.line.workers.worker import Worker
from station.recipe.loading import LoadedRecipe
from station.system.priority import move_to_core
from station.system.stopwatch import Stopwatch
from station.vision.defects.rules import combine_results

log = logging.getLogger(__name__)

_MOST_MODEL_BYTES = 32 * 2**20
"""A larger network keeps all cores busy by itself, and its copies would cost much memory."""
_LARGEST_SHARE = 0.6


def with_half_the_threads(inference: InferenceConfig) -> InferenceConfig | None:
    threads = (inference.threads or cv2.getNumberOfCPUs()) // 2
    return inference.model_copy(update={"threads": threads}) if threads and not inference.on_gpu else None


class InferencePool:
    """A product's pipeline. `open` adds two on half of the threads, if they answer a test pattern to the same bit."""

    def __init__(self, loaded_recipe: LoadedRecipe, inference: InferenceConfig) -> None:
        self.loaded_recipe = loaded_recipe
        self._whole = Pipeline(loaded_recipe, inference)
        self._halves: list[Pipeline] = []
        self._middle = _middle(loaded_recipe)
        is_small = sum(len(files.read()) for files in loaded_recipe.models.values()) <= _MOST_MODEL_BYTES
        self._half = with_half_the_threads(inference) if is_small else None

    def open(self) -> Self:
        """It takes twice as long as the first pipeline did, which can judge parts meanwhile. Only one call works."""
        half, self._half = self._half, None
        if half is None:
            return self
        try:
            first = Pipeline(self.loaded_recipe, half)
            if all(starmap(np.array_equal, zip(self._whole.test_answers(), first.test_answers(), strict=True))):
                self._halves = [first, Pipeline(self.loaded_recipe, half)]
            else:
                log.info("recipe %s: one lane, since its scores follow the number of threads", self.loaded_recipe.name)
        except (InputError, Fault, OSError) as error:
            log.warning("recipe %s: one lane, since its models did not load again: %s", self.loaded_recipe.name, error)
        return self

    @property
    def takes_two(self) -> bool:
        return bool(self._halves)

    def in_lane(
        self, lane: int, frames: Mapping[str, Frame], stopwatch: Stopwatch, regions: slice = ALL_REGIONS
    ) -> InspectionResult:
        # Woken by the other lane, a thread tends to stay on that one's core.
        move_to_core(-lane)
        return self._halves[lane].inspect(frames, stopwatch, regions)

    def alone(self, frames: Mapping[str, Frame], stopwatch: Stopwatch, second: Worker) -> InspectionResult:
        """On all cores. Where `second` takes half of the regions, the stopwatch follows the other half."""
        if not (self._halves and (middle := self._middle)):
            return self._whole.inspect(frames, stopwatch)
        answer: SimpleQueue[InspectionResult] = SimpleQueue()
        second.submit(lambda: answer.put(self.in_lane(1, frames, Stopwatch(), slice(middle, None))))
        first, last = self.in_lane(0, frames, stopwatch, slice(middle)), answer.get()
        stopwatch.lap("network")
        if first.reason.is_fault:
            return first
        joined = last if last.reason.is_fault else combine_results([first, last])
        return self._whole.views.checked(replace(joined, image_metrics=first.image_metrics + last.image_metrics))


def _middle(loaded_recipe: LoadedRecipe) -> int | None:
    """How many of a part's regions make half of its work, if any number nearly does."""
    regions = [region for view in loaded_recipe.recipe.views for region in view.regions]
    *sums, total = accumulate(np.prod(typical_region_size(region)) * len(region.models) for region in regions)
    share, count = min(((max(done, total - done) / total, n) for n, done in enumerate(sums, 1)), default=(1, None))
    return count if share <= _LARGEST_SHARE else None
