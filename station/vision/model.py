"""A model, opened only once its file has proved to be the one that its manifest describes."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from station.core.arrays import Array
from station.core.config import Inference
from station.core.errors import Fault, InputError
from station.core.manifest import Manifest, ModelInput
from station.core.product import ModelFiles
from station.vision import runtime
from station.vision.outputs import translate
from station.vision.reference import departures
from station.vision.runtime import Network, Runner

_YOLO_STRIDE = 32
_YOLO_TASKS = {"detect": "boxes", "segment": "instances", "classify": "classification", "semantic": "segmentation"}


@dataclass(frozen=True)
class Model:
    """`input` is the manifest's, with what the file adds to it."""

    runner: Runner
    manifest: Manifest
    input: ModelInput

    @property
    def network(self) -> runtime.Network | None:
        """None where something stands in for the file."""
        return self.runner if isinstance(self.runner, runtime.Network) else None

    def run(self, image: Array) -> dict[str, Array]:
        return translate(self.runner.run(image), self.manifest)

    def run_all(self, images: Sequence[Array]) -> Iterator[dict[str, Array]]:
        """Images of one size."""
        raw = self.network.run_all(images) if self.network else map(self.runner.run, images)
        return (translate(each, self.manifest) for each in raw)


def open_model(files: ModelFiles, inference: Inference) -> Model:
    manifest, onnx = files.manifest, files.read()
    found, expected = hashlib.sha256(onnx).hexdigest(), manifest.sha256.lower()
    if found != expected:
        raise InputError(
            f"{files.onnx}: its SHA-256 hash is {found}, but the manifest expects {expected}. The model or its weights "
            "have changed; put the sealed files back, or run station model seal again"
        )
    try:
        network = Network(onnx, inference, manifest.input)
        model = Model(network, manifest, _completed(network, manifest))
        wrong = manifest.reference and departures(model, manifest, manifest.reference)
    except InputError:
        raise
    except (Fault, ValueError) as error:
        raise InputError(f"{files.onnx}: {error}") from error
    except Exception as error:  # the runtime's exceptions share no base class
        raise InputError(f"{files.onnx}: ONNX Runtime cannot run it: {error}") from error
    if wrong:
        raise InputError(f"{files.onnx}: output {wrong[0]!r} differs from the manifest's reference output")
    return model


def _completed(network: Network, manifest: Manifest) -> ModelInput:
    spec = manifest.input
    if network.size and spec.size not in (None, network.size):
        raise ValueError("its input is {}x{} px, which is not the manifest's size".format(*network.size))
    size = network.size or spec.size
    if manifest.output.layout == "yolo":
        _require_same_export(network, manifest)
        if not size and spec.scale == 1 and (trained := re.findall(r"\d+", network.metadata.get("imgsz", ""))):
            size = (int(trained[-1]), int(trained[0]))
        # YOLO's own classifier crops the centre, which would leave the rest of the region unseen.
        usual = "letterbox" if size and manifest.task != "classification" else None
        multiple = math.lcm(spec.size_multiple, _YOLO_STRIDE)
        spec = spec.model_copy(update={"fit": spec.fit or usual, "size_multiple": multiple})
    if size:
        spec = spec.model_copy(update={"width": size[0], "height": size[1]})
    elif spec.fit:
        raise ValueError(f"it takes any size, so input.fit: {spec.fit} needs input.width and input.height")
    if spec.resizes and spec.scale != 1:
        raise ValueError("its input has a fixed size, so input.scale needs input.fit: tiles")
    return spec


def _require_same_export(network: Network, manifest: Manifest) -> None:
    """Classes may be renamed, but a list in another order would put one class under another's rules."""
    task = network.metadata.get("task")
    if task and _YOLO_TASKS.get(task) != manifest.task:
        raise ValueError(f"it is a YOLO export for the task {task}, and the manifest says {manifest.task}")
    own = [name.casefold() for _, name in re.findall(r"""\d+: (['"])(.*?)\1""", network.metadata.get("names", ""))]
    given = [name.casefold() for name in manifest.classes]
    if len(own) == 1 and manifest.task == "segmentation":
        own, given = ["", *own], ["", *given][-2:] if len(given) <= 2 else given
    if own and (len(own) != len(given) or any(a != b and a in own for a, b in zip(given, own, strict=True))):
        raise ValueError(f"its classes are {network.metadata['names']}; list them in that order in the manifest")
