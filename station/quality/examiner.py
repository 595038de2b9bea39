"""One image through the line's pipeline at several thresholds, for one run of the network."""

from dataclasses import replace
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
from station.vision.model import open_model
from station.vision.pipeline import Pipeline
from station.vision.runtime import Runner

FAINT = 0.01


class _Remembering:
    def __init__(self, network: Runner) -> None:
        self._network = network
        self.outputs: dict[tuple[object, ...], dict[str, Array]] = {}

    def run(self, image: Array) -> dict[str, Array]:
        key = (image.shape, image.tobytes())
        if key not in self.outputs:
            self.outputs[key] = self._network.run(image)
        return {name: np.copy(output) for name, output in self.outputs[key].items()}


class Examiner:
    """`judge` takes up an image. `clear_findings` and `faint_findings` then look at that same image again."""

    def __init__(self, product: Product, inference: Inference) -> None:
        self._networks, models = {}, {}
        for name, files in product.models.items():
            model = open_model(files, inference)
            self._networks[name] = _Remembering(model.runner)
            # The pipeline takes a stand-in's input from its manifest, so that must hold what the file adds.
            models[name] = replace(files, manifest=files.manifest.model_copy(update={"input": model.input}))
        self._product, self._inference = replace(product, models=models), inference
        self._pipeline = Pipeline(self._product, inference, self._networks)
        self._frames: dict[str, Array] = {}

    def judge(self, sample: Sample) -> Judgement:
        self._frames.clear()
        for network in self._networks.values():
            network.outputs.clear()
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
        return Pipeline(replace(self._product, recipe=recipe), self._inference, self._networks)
