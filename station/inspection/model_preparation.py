"""Preparing a recipe's model for the sizes that its regions will have, before the first part."""

import logging
from collections import Counter
from collections.abc import Iterable

import numpy as np

from station.config import InferenceConfig
from station.domain import Fault, InputError
from station.recipe import LoadedRecipe
from station.vision import ModelInput
from station.vision.decoding import tile_image
from station.vision.models import LoadedModel, open_model, outputs_agree, shifted_patterns
from station.vision.runtimes import OnnxRunner

log = logging.getLogger(__name__)

_FALLBACK_DEVICES = {"openvino": "cpu", "tensorrt": "cuda"}


def open_prepared(loaded_recipe: LoadedRecipe, name: str, inference: InferenceConfig) -> LoadedModel:
    """Open one of a recipe's models, and build a faster engine for each size that the recipe fixes.

    Other sizes are left to ONNX Runtime, on the CPU or on CUDA.
    """
    files = loaded_recipe.models[name]
    model = open_model(files, inference)
    _require_known_channels(loaded_recipe, name, model)
    for region in (region for _, region in loaded_recipe.recipe.regions if region.model == name):
        try:
            model.require_scores_from(region.lowest_score)
        except Fault as fault:
            raise InputError(
                f"recipe {loaded_recipe.name}, region {region.name}, model {name}: {fault.detail}"
            ) from fault
    # If the outputs' shapes change with each part, a GPU's buffers would not fit, and TensorRT would build again.
    unprepared = inference.device == "cpu" or (inference.on_gpu and not files.manifest.task.fixed_output_shapes)
    if unprepared or not (runner := model.onnx_runner):
        return model
    for shape in _shapes(loaded_recipe, name, model.input, runner):
        try:
            _prepare(model, runner, *shape)
        except InputError:
            raise
        except Exception as error:  # the runtimes' exceptions share no base class
            problem = "{}: {} cannot run {} of {}x{} px".format(files.onnx, inference.device, shape[0], *shape[:0:-1])
            if inference.device != "cuda" and shape[0] == 1:
                raise InputError(f"{problem}: {error}") from error
            log.warning("%s with its faster engine, so ONNX Runtime runs them one by one. Cause: %s", problem, error)
            runner.discard_engine(*shape)
    return model


def require_device_used(loaded_recipe: LoadedRecipe, models: Iterable[str], inference: InferenceConfig) -> None:
    """What was checked or timed on ONNX Runtime must not pass for the device's work."""
    runners = (open_prepared(loaded_recipe, name, inference).onnx_runner for name in models)
    if (plain := _FALLBACK_DEVICES.get(inference.device)) and not any(runner and runner.prepared for runner in runners):
        raise InputError(
            f"recipe {loaded_recipe.name} would not use {inference.device}, which takes only regions of a fixed size"
            f"{' and no boxes or instances' * inference.on_gpu}. "
            f"Add a resize or rectangle step, or give --device {plain}"
        )


def _require_known_channels(loaded_recipe: LoadedRecipe, name: str, model: LoadedModel) -> None:
    """The file does not show whether it was trained on RGB, on BGR or on grey, and a wrong guess hides defects."""
    sees_colour = any(view.colour and name in region.models for view, region in loaded_recipe.recipe.regions)
    if sees_colour and model.onnx_runner and model.onnx_runner.channels == 3 and not model.input.channels:
        raise InputError(
            f"recipe {loaded_recipe.name}: model {name} takes 3 channels, and its view is in colour. In the model's "
            "manifest, set input.channels to rgb or bgr, or to grey if it was trained on grey images"
        )


def _shapes(loaded_recipe: LoadedRecipe, name: str, spec: ModelInput, runner: OnnxRunner) -> list[tuple[int, int, int]]:
    """The shapes as count, height and width. Single images come last, so batches are compared with ONNX Runtime."""
    counts = Counter[tuple[int, int]]()
    for region in (region for _, region in loaded_recipe.recipe.regions if name in region.models):
        if size := region.fixed_size or spec.size:
            try:
                tiles = tile_image(np.zeros(size[::-1], np.uint8), spec, region.tiles).tiles
            except Fault:
                continue  # Each part will be rejected with this fault.
            counts[tiles[0].image.shape] += len(tiles)
    shapes = {(n, *size) for size, count in counts.items() for n in (1, runner.batch_for(count, *size))}
    return sorted(shapes, reverse=True)


def _prepare(model: LoadedModel, runner: OnnxRunner, count: int, height: int, width: int) -> None:
    """ONNX Runtime has met the manifest's reference, so the faster engine must give the same outputs as it does."""
    images = shifted_patterns(width, height, count)
    expected = [{name: output.copy() for name, output in model.run(image).items()} for image in images]
    runner.prepare(count, height, width)
    if not all(outputs_agree(*pair, model.manifest) for pair in zip(model.run_all(images), expected, strict=True)):
        raise ValueError("its output for a test pattern differs from that of ONNX Runtime")
