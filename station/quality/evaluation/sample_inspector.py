"""One image through the line's pipeline at several thresholds, for one run of the network."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from station.config.station_file import InferenceConfig
from station.datasets.sample import Sample
from station.datasets.scores.thresholds import NEUTRAL_THRESHOLD
from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.frame import frames_from_pixels
from station.domain.result import InspectionResult
from station.inspection.model_preparation import open_prepared
from station.inspection.pipeline import Pipeline
from station.recipe.loading import LoadedRecipe
from station.system.image_files import read_frame
from station.system.stopwatch import Stopwatch
from station.vision.runtimes.onnx_runner import ModelRunner

FAINT = 0.01


class NetworkOutputCache:
    """What networks gave for their inputs. Past its `budget` in bytes, it keeps only those of the image at hand."""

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
    network: ModelRunner
    version: str
    answers: NetworkOutputCache

    def run(self, image: Array) -> dict[str, Array]:
        return self.answers.of(self.network, self.version, image)


class SampleInspector:
    """`judge` takes up an image. `clear_findings` and `faint_findings` then look at that same image again."""

    def __init__(
        self, loaded_recipe: LoadedRecipe, inference: InferenceConfig, answers: NetworkOutputCache | None = None
    ) -> None:
        self._answers = answers or NetworkOutputCache()
        self._networks, models = {}, {}
        for name, files in loaded_recipe.models.items():
            model = open_prepared(loaded_recipe, name, inference)
            self._networks[name] = _CachingRunner(model.runner, files.manifest.version, self._answers)
            # The pipeline reads a stand-in by its manifest, so that must hold what the file adds.
            models[name] = replace(files, manifest=model.manifest)
        self._loaded_recipe, self._inference = replace(loaded_recipe, models=models), inference
        self._pipeline = Pipeline(self._loaded_recipe, inference, self._networks)
        self._frames: dict[str, Array] = {}

    def judge(self, sample: Sample) -> InspectionResult:
        self._frames.clear()
        self._answers.next_image()
        try:
            self._frames[self._loaded_recipe.recipe.views[0].name] = read_frame(sample.image)
        except Fault as fault:
            return InspectionResult.from_fault(fault)
        return self._pipeline.inspect(frames_from_pixels(self._frames), Stopwatch())

    def clear_findings(self) -> InspectionResult:
        return self._clear.inspect(frames_from_pixels(self._frames), Stopwatch())

    def faint_findings(self) -> InspectionResult:
        return self._faint.inspect(frames_from_pixels(self._frames), Stopwatch())

    @cached_property
    def _clear(self) -> Pipeline:
        return self._reporting_from(None)

    @cached_property
    def _faint(self) -> Pipeline:
        return self._reporting_from(FAINT)

    def _reporting_from(self, doubt: float | None) -> Pipeline:
        """The recipe's steps and main models, without the settings that were tuned on scores."""
        fixed = {"threshold": NEUTRAL_THRESHOLD, "doubt": doubt, "rules": (), "anomaly": None}
        (view,) = self._loaded_recipe.recipe.views
        view = view.model_copy(update={"regions": tuple(region.model_copy(update=fixed) for region in view.regions)})
        recipe = self._loaded_recipe.recipe.model_copy(update={"views": (view,)})
        return Pipeline(
            replace(self._loaded_recipe, recipe=recipe).without_appearance(), self._inference, self._networks
        )
