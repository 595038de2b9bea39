"""One image through the line's pipeline at several thresholds, for one run of the network."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from station.core.arrays import Array
from station.core.config import Inference
from station.core.errors import Fault
from station.core.images import read_frame
from station.core.judgement import Judgement
from station.core.product import Product
from station.core.stopwatch import Stopwatch
from station.dataset.sample import Sample
from station.dataset.scoring import NEUTRAL
from station.vision.pipeline import Pipeline
from station.vision.preparing import open_prepared
from station.vision.runtime import Runner

FAINT = 0.01


class Answers:
    """What networks gave for their inputs. Past its `budget` in bytes, it keeps only those of the image at hand."""

    def __init__(self, budget: int = 0) -> None:
        self._budget = budget
        self._kept: dict[object, dict[str, Array]] = {}
        self._latest: dict[object, dict[str, Array]] = {}

    def of(self, network: Runner, version: str, image: Array) -> dict[str, Array]:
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
class _Remembering:
    network: Runner
    version: str
    answers: Answers

    def run(self, image: Array) -> dict[str, Array]:
        return self.answers.of(self.network, self.version, image)


class Examiner:
    """`judge` takes up an image. `clear_findings` and `faint_findings` then look at that same image again."""

    def __init__(self, product: Product, inference: Inference, answers: Answers | None = None) -> None:
        self._answers = answers or Answers()
        self._networks, models = {}, {}
        for name, files in product.models.items():
            model = open_prepared(product, name, inference)
            self._networks[name] = _Remembering(model.runner, files.manifest.version, self._answers)
            # The pipeline reads a stand-in by its manifest, so that must hold what the file adds.
            models[name] = replace(files, manifest=model.manifest)
        self._product, self._inference = replace(product, models=models), inference
        self._pipeline = Pipeline(self._product, inference, self._networks)
        self._frames: dict[str, Array] = {}

    def judge(self, sample: Sample) -> Judgement:
        self._frames.clear()
        self._answers.next_image()
        try:
            self._frames[self._product.recipe.views[0].name] = read_frame(sample.image)
        except Fault as fault:
            return Judgement.of_fault(fault)
        return self._pipeline.inspect(self._frames, Stopwatch())

    def clear_findings(self) -> Judgement:
        return self._clear.inspect(self._frames, Stopwatch())

    def faint_findings(self) -> Judgement:
        return self._faint.inspect(self._frames, Stopwatch())

    @cached_property
    def _clear(self) -> Pipeline:
        return self._reporting_from(None)

    @cached_property
    def _faint(self) -> Pipeline:
        return self._reporting_from(FAINT)

    def _reporting_from(self, doubt: float | None) -> Pipeline:
        """The recipe's steps and main models, without the settings that were tuned on scores."""
        fixed = {"threshold": NEUTRAL, "doubt": doubt, "rules": (), "anomaly": None}
        (view,) = self._product.recipe.views
        view = view.model_copy(update={"regions": tuple(region.model_copy(update=fixed) for region in view.regions)})
        recipe = self._product.recipe.model_copy(update={"views": (view,)})
        return Pipeline(replace(self._product, recipe=recipe).without_appearance(), self._inference, self._networks)
