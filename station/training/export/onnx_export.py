"""Exporting a trained network to a model folder, and checking that the export gives the same verdicts."""

import hashlib
import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import torch
from onnx import GraphProto, TensorProto, helper, load_from_string, numpy_helper
from torch import nn

from station.config import InferenceConfig, write_yaml
from station.datasets import Sample
from station.domain import (
    GREY_8_BIT,
    Array,
    CheckFailed,
    InputError,
    InspectionResult,
    PixelLayout,
    as_8_bit,
    as_colour,
)
from station.inspection import OfflineRecipe, PartImages, reinspect
from station.recipe import LoadedRecipe
from station.training.data.example import channels_first, training_pixels
from station.training.data.layouts import layout_of_input
from station.vision.models import MANIFEST_FILE, MODEL_FILE, OWN_AUTHOR, Manifest, make_reference, reference_pattern
from station.vision.runtimes import open_session
from station.vision.tasks import Task

_OPSET = 17
_TRACED_SIZE = (224, 160)
_MAPS = ("image", "defect", "classes", "heat")
_LISTS = ("boxes", "scores", "labels", "masks")
_SCORE_TOLERANCE = 1e-3
_ROUNDING = 1e-5
_LARGE_TENSOR = 100_000


class SingleImageNetwork(nn.Module):
    """A network that takes one image at a time, so its ONNX file takes no batches."""


@dataclass(frozen=True)
class TorchRunner:
    """Lets the line's pipeline run a network that has not been exported."""

    module: nn.Module
    task: Task
    layout: PixelLayout = GREY_8_BIT

    @classmethod
    def of(cls, module: nn.Module, manifest: Manifest) -> "TorchRunner":
        return cls(module, manifest.task, layout_of_input(manifest.input))

    def feed(self, image: Array) -> torch.Tensor:
        """The image as the exported file will get it."""
        pixels = training_pixels(image).astype(np.float32) if self.layout.deep else as_8_bit(image)
        return torch.tensor(channels_first(as_colour(pixels) if self.layout.colour else pixels))[None]

    @torch.no_grad()
    def run(self, image: Array) -> dict[str, Array]:
        result = self.module(self.feed(image))
        outputs = result if isinstance(result, tuple) else (result,)
        return {name: output[0].numpy() for name, output in zip(self.task.outputs, outputs, strict=True)}


def export_model(module: nn.Module, unsealed: Manifest, folder: Path) -> None:
    """Write the ONNX file, and a manifest whose reference output is PyTorch's own."""
    onnx = as_onnx(module, unsealed)
    reference = make_reference(TorchRunner.of(module, unsealed), unsealed)
    sealed = unsealed.model_copy(update={"sha256": hashlib.sha256(onnx).hexdigest(), "reference": reference})
    write_yaml(folder / MANIFEST_FILE, {"format": 1, **sealed.model_dump(mode="json", exclude_unset=True)})
    (folder / MODEL_FILE).write_bytes(onnx)


def require_device(inference: InferenceConfig) -> None:
    """Check that the device can run a model, so that a missing one is not found only after an hour of training."""
    port = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "trial", port[:1], port[1:])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)])
    open_session(model.SerializeToString(), inference)


def as_onnx(module: nn.Module, manifest: Manifest) -> bytes:
    names = manifest.task.outputs
    axes = {name: {2: f"{name}_height", 3: f"{name}_width"} for name in _MAPS} | {name: {1: "found"} for name in _LISTS}
    if manifest.task.fixed_output_shapes and not isinstance(module, SingleImageNetwork):
        axes = {name: {0: "batch", **axes.get(name, {})} for name in ("image", *names)}
    pattern = reference_pattern(*manifest.input.size or _TRACED_SIZE)
    runner, file = TorchRunner.of(module, manifest), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The newer exporter writes this machine's source paths into the file.
        torch.onnx.export(
            module.eval(),
            (runner.feed(pattern),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_OPSET,
            input_names=["image"],
            output_names=list(names),
            dynamic_axes={name: axes[name] for name in ("image", *names) if name in axes},
        )
    model = load_from_string(file.getvalue())
    _store_in_16_bits(model.graph)
    if runner.layout.deep:
        helper.set_model_props(model, {"author": OWN_AUTHOR})
    return bytes(model.SerializeToString())


def _store_in_16_bits(graph: GraphProto) -> None:
    """Halve the size of each large tensor that loses nothing by it. The runtime converts it back when it loads."""
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and math.prod(tensor.dims) >= _LARGE_TENSOR:
            values, name = numpy_helper.to_array(tensor), tensor.name
            if np.array_equal(values, halved := values.astype(np.float16)):
                tensor.CopyFrom(numpy_helper.from_array(halved, f"{name}.half"))
                graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))


def require_parity(
    module: nn.Module, loaded_recipe: LoadedRecipe, samples: Sequence[Sample], inference: InferenceConfig
) -> float:
    """Compare `module` with its export, which is the recipe's only model. Gives the export's median time in ms."""
    ((name, files),), (view,) = loaded_recipe.models.items(), loaded_recipe.recipe.views
    torch_network = {name: TorchRunner.of(module, files.manifest)}
    original = OfflineRecipe(loaded_recipe, InferenceConfig(), networks=torch_network)
    (region,) = view.regions
    limits = [limit for limit in (region.threshold, region.doubt, *(rule.score for rule in region.rules)) if limit]
    times = []
    parts = (PartImages({view.name: sample.image}) for sample in samples)
    for sample, exported in zip(samples, reinspect(parts, OfflineRecipe(loaded_recipe, inference)), strict=True):
        if not exported.images:
            raise InputError(f"{sample.image}: {exported.result.detail}")
        before, after = original.inspect(exported.images), exported.result
        times.append(exported.ms)
        if not _agree(before, after, limits):
            raise CheckFailed(
                f"{sample.image}: the export changes the result from {before.verdict.slug} (score {before.score}) "
                f"to {after.verdict.slug} (score {after.score}), so no model was written"
            )
    return median(times)


def _agree(before: InspectionResult, after: InspectionResult, limits: Sequence[float]) -> bool:
    """Whether two results agree. A score that lies exactly on a limit may fall on either side of it."""
    if before.score is None or after.score is None:
        return before.reason == after.reason
    on_a_limit = any(max(abs(before.score - limit), abs(after.score - limit)) < _ROUNDING for limit in limits)
    return abs(before.score - after.score) < _SCORE_TOLERANCE and (before.verdict == after.verdict or on_a_limit)
