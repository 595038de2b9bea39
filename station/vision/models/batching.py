"""Running all of a part's views through a model at once, which a GPU does in little more than the time for one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from station.domain.arrays import Array
from station.recipe.schema import Region
from station.vision.decoding.resizing import fit
from station.vision.decoding.tiling import cut_tiles
from station.vision.geometry.region_image import RegionImage
from station.vision.models.loaded_model import LoadedModel
from station.vision.runtimes.onnx_runner import OnnxRunner


@dataclass(frozen=True)
class _Answered:
    """An answer goes only to an image with the very pixels that it was given for, and only once."""

    network: OnnxRunner
    answers: list[tuple[Array, dict[str, Array]]]

    def run(self, image: Array) -> dict[str, Array]:
        for place, (shown, _) in enumerate(self.answers):
            if np.array_equal(shown, image):
                return self.answers.pop(place)[1]
        return self.network.run(image)


def takes_batches(model: LoadedModel) -> bool:
    return bool(model.network and any(count > 1 for count, *_ in model.network.prepared))


def with_batched_outputs(model: LoadedModel, regions: Sequence[tuple[Region, RegionImage]]) -> LoadedModel:
    """The model for this one part, with its answers to these regions ready."""
    if len(regions) < 2 or not model.network or not takes_batches(model):
        return model
    by_size = defaultdict(list)
    for region, region_image in regions:
        image = region_image.blanked() if model.manifest.task == "classification" else region_image.image
        for tile in cut_tiles(fit(image, model.input), model.input, region.tiles):
            by_size[tile.image.shape].append(tile.image)
    answers = [pair for images in by_size.values() for pair in zip(images, model.network.run_all(images), strict=True)]
    return replace(model, runner=_Answered(model.network, answers))
