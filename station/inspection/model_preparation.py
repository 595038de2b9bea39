"""Readying a recipe's model for the sizes that its regions will have, before the first part."""

import logging
from collections import Counter
from collections.abc import Iterable

import numpy as np

from station.config.station_file import InferenceConfig
from station.domain.errors import Fault, InputError
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import Region
from station.recipe.steps import GrooveLocator, OutlineLocator, RectangleStep, ResizeStep
from station.vision.decoding.resizing import fit
from station.vision.decoding.tiling import cut_tiles
from station.vision.models.loaded_model import LoadedModel, open_model
from station.vision.models.manifest import ModelInput
from station.vision.models.reference import outputs_agree, shifted_patterns
from station.vision.runtimes.onnx_runner import OnnxRunner

log = logging.getLogger(__name__)

_GUESS = 512
_PLAIN = {"openvino": "cpu", "tensorrt": "cuda"}


def open_prepared(loaded_recipe: LoadedRecipe, name: str, inference: InferenceConfig) -> LoadedModel:
    """Sizes that the recipe does not fix are left to ONNX Runtime, on the CPU or on CUDA."""
    files = loaded_recipe.models[name]
    model = open_model(files, inference)
    _require_scores_kept(loaded_recipe, name, model)
    # The length of a list of boxes changes with each part: buffers would not fit, and TensorRT would build again.
    lists = files.manifest.task in ("boxes", "instances")
    if inference.device == "cpu" or (inference.on_gpu and lists) or not (network := model.network):
        return model
    for shape in _shapes(loaded_recipe, name, model.input, network):
        try:
            _prepare(model, network, *shape)
        except InputError:
            raise
        except Exception as error:  # the runtimes' exceptions share no base class
            problem = "{}: {} cannot run {} of {}x{} px".format(files.onnx, inference.device, shape[0], *shape[:0:-1])
            if inference.device != "cuda" and shape[0] == 1:
                raise InputError(f"{problem}: {error}") from error
            log.warning("%s the faster way, so the plain one is used: %s", problem, error)
            network.forget(*shape)
    return model


def _require_scores_kept(loaded_recipe: LoadedRecipe, name: str, model: LoadedModel) -> None:
    """A recipe must not wait for scores that the file itself drops."""
    regions = (region for view in loaded_recipe.recipe.views for region in view.regions if region.model == name)
    for region in regions:
        if round(region.lowest_score, 3) < round(model.lowest_score, 3):
            raise InputError(
                f"recipe {loaded_recipe.name}: region {region.name} acts on scores from {region.lowest_score:g}, "
                "but model "
                f"{name} drops all boxes under {model.lowest_score:.3g}; export it again with a lower conf, or "
                "without nms=True"
            )


def require_device_used(loaded_recipe: LoadedRecipe, models: Iterable[str], inference: InferenceConfig) -> None:
    """What was checked or timed on ONNX Runtime must not pass for the device's work."""
    networks = (open_prepared(loaded_recipe, name, inference).network for name in models)
    if (plain := _PLAIN.get(inference.device)) and not any(network and network.prepared for network in networks):
        raise InputError(
            f"recipe {loaded_recipe.name} would not use {inference.device}, which takes only regions of a fixed size"
            f"{' and no boxes or instances' * inference.on_gpu}; "
            f"add a resize or rectangle step, or give --device {plain}"
        )


def _shapes(
    loaded_recipe: LoadedRecipe, name: str, spec: ModelInput, network: OnnxRunner
) -> list[tuple[int, int, int]]:
    """Each as count, height and width; single images last, so that batches are compared with the plain way."""
    counts = Counter[tuple[int, int]]()
    for region in (region for view in loaded_recipe.recipe.views for region in view.regions if name in region.models):
        if size := _fixed_size(region) or spec.size:
            try:
                tiles = cut_tiles(fit(np.zeros(size[::-1], np.uint8), spec), spec, region.tiles)
            except Fault:
                continue  # each part will tell of it
            counts[tiles[0].image.shape] += len(tiles)
    shapes = {(n, *size) for size, count in counts.items() for n in (1, network.batch_for(count, *size))}
    return sorted(shapes, reverse=True)


def typical_region_size(region: Region) -> tuple[int, int]:
    """Width and height, with a guess for what the recipe leaves open."""
    sized = [step for step in region.steps if isinstance(step, RectangleStep | ResizeStep)]
    return (sized[-1].width or _GUESS, sized[-1].height or _GUESS) if sized else (_GUESS, _GUESS)


def _fixed_size(region: Region) -> tuple[int, int] | None:
    sizing = [
        step for step in region.steps if isinstance(step, RectangleStep | ResizeStep | OutlineLocator | GrooveLocator)
    ]
    last = sizing[-1] if sizing else None
    return (
        (last.width, last.height)
        if isinstance(last, RectangleStep | ResizeStep) and last.width and last.height
        else None
    )


def _prepare(model: LoadedModel, network: OnnxRunner, count: int, height: int, width: int) -> None:
    """The plain way has passed the manifest's reference, and the faster one must answer as it does."""
    images = shifted_patterns(width, height, count)
    expected = [{name: output.copy() for name, output in model.run(image).items()} for image in images]
    network.prepare(count, height, width)
    if not all(outputs_agree(*pair, model.manifest) for pair in zip(model.run_all(images), expected, strict=True)):
        raise ValueError("its answer to a test pattern differs from ONNX Runtime's")
