"""Inspects labelled images at several thresholds, with one run of the network for each image."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from station.config import InferenceConfig
from station.datasets import Sample
from station.datasets.scores import NEUTRAL_THRESHOLD
from station.domain import Array
from station.inspection import OfflineRecipe, PartImages, Reinspection, open_prepared, reinspect
from station.quality.evaluation.heat_maps import FrameHeatMap, frame_heat_maps
from station.recipe import LoadedRecipe
from station.vision.runtimes import ModelRunner

FAINT = 0.01


@dataclass(frozen=True, eq=False)
class SampleImages(PartImages):
    """A labelled image, as a part of one view."""

    sample: Sample

    @classmethod
    def of(cls, sample: Sample, loaded_recipe: LoadedRecipe) -> "SampleImages":
        return cls({loaded_recipe.recipe.views[0].name: sample.image}, sample)


class NetworkOutputCache:
    """Remembers the outputs of networks. Once its `budget` in bytes is used, it keeps only the current image's."""

    def __init__(self, budget: int = 0) -> None:
        self._budget = budget
        self._kept: dict[object, dict[str, Array]] = {}
        self._latest: dict[object, dict[str, Array]] = {}

    def of(self, network: ModelRunner, version: str, image: Array) -> dict[str, Array]:
        key = (version, image.shape, hashlib.sha256(image.tobytes()).digest())
        outputs = self._kept.get(key) or self._latest.get(key)
        if outputs is None:
            outputs = {name: np.copy(output) for name, output in network.run(image).items()}
            self._budget -= sum(output.nbytes for output in outputs.values())
            (self._kept if self._budget >= 0 else self._latest)[key] = outputs
        return {name: np.copy(output) for name, output in outputs.items()}

    def next_image(self) -> None:
        self._latest.clear()


@dataclass(frozen=True)
class _CachingRunner:
    """Runs a network only for inputs that are not in the cache."""

    network: ModelRunner
    version: str
    answers: NetworkOutputCache

    def run(self, image: Array) -> dict[str, Array]:
        return self.answers.of(self.network, self.version, image)


class SampleInspector:
    """Inspects labelled images with a recipe. `clear` and `faint` inspect the same image again at fixed thresholds."""

    def __init__(
        self, loaded_recipe: LoadedRecipe, inference: InferenceConfig, answers: NetworkOutputCache | None = None
    ) -> None:
        self._answers = answers or NetworkOutputCache()
        self._networks, models = {}, {}
        for name, files in loaded_recipe.models.items():
            model = open_prepared(loaded_recipe, name, inference)
            self._networks[name] = _CachingRunner(model.runner, files.manifest.version, self._answers)
            # The pipeline takes a cached network's settings from the manifest, so add those that the file gave.
            models[name] = replace(files, manifest=model.manifest)
        self._loaded_recipe, self._inference = replace(loaded_recipe, models=models), inference
        self._recipe = OfflineRecipe(self._loaded_recipe, inference, networks=self._networks)

    def inspect(self, samples: Sequence[Sample]) -> Iterator[Reinspection[SampleImages]]:
        for each in reinspect((SampleImages.of(sample, self._loaded_recipe) for sample in samples), self._recipe):
            yield each
            self._answers.next_image()

    def heat_maps(self, each: Reinspection[SampleImages]) -> list[FrameHeatMap]:
        return frame_heat_maps(self._recipe.heat_maps(each.images), each.part.sample.size)

    @cached_property
    def clear(self) -> OfflineRecipe:
        return self._reporting_from(None)

    @cached_property
    def faint(self) -> OfflineRecipe:
        return self._reporting_from(FAINT)

    def _reporting_from(self, doubt: float | None) -> OfflineRecipe:
        """The recipe's steps and main models, without the settings that were tuned on scores."""
        fixed = {"threshold": NEUTRAL_THRESHOLD, "doubt": doubt, "rules": (), "anomaly": None, "tools": ()}
        (view,) = self._loaded_recipe.recipe.views
        regions = tuple(region.model_copy(update=fixed) for region in view.regions if region.model)
        view = view.model_copy(update={"regions": regions})
        recipe = self._loaded_recipe.recipe.model_copy(update={"views": (view,)})
        plain = replace(self._loaded_recipe, recipe=recipe).without_appearance()
        return OfflineRecipe(plain, self._inference, networks=self._networks)
