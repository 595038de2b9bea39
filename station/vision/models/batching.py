"""Running all of a part's views through a model at once, which a GPU does in little more than the time for one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from station.domain.arrays import Array
from station.vision.findings.settings import ModelSettings
from station.vision.geometry.region_image import RegionImage
from station.vision.models.loaded_model import LoadedModel
from station.vision.runtimes.onnx_runner import OnnxRunner


@dataclass(frozen=True)
class _PrecomputedRunner:
    """Hands out outputs that were computed before, each only once and only for exactly the same pixels."""

    runner: OnnxRunner
    outputs: list[tuple[Array, dict[str, Array]]]

    def run(self, image: Array) -> dict[str, Array]:
        for place, (known, _) in enumerate(self.outputs):
            if np.array_equal(known, image):
                return self.outputs.pop(place)[1]
        return self.runner.run(image)


def takes_batches(model: LoadedModel) -> bool:
    return bool(model.onnx_runner and any(count > 1 for count, *_ in model.onnx_runner.prepared))


def with_batched_outputs(model: LoadedModel, regions: Sequence[tuple[ModelSettings, RegionImage]]) -> LoadedModel:
    """The model for this one part, with its outputs for these regions already computed."""
    if len(regions) < 2 or not model.onnx_runner or not takes_batches(model):
        return model
    by_size = defaultdict(list)
    for settings, region_image in regions:
        for image in model.input_tiles(region_image, settings.tiles):
            by_size[image.shape].append(image)
    outputs = [
        pair for images in by_size.values() for pair in zip(images, model.onnx_runner.run_all(images), strict=True)
    ]
    return replace(model, runner=_PrecomputedRunner(model.onnx_runner, outputs))
