"""A model, opened only once its file has proved to be the one that its manifest describes."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from station.config.station_file import InferenceConfig
from station.domain.arrays import Array
from station.domain.errors import Fault, InputError
from station.recipe.loading import ModelFiles
from station.vision.decoding import yolo
from station.vision.decoding.class_scores import translate
from station.vision.models.completion import complete_manifest
from station.vision.models.manifest import Manifest, ModelInput
from station.vision.models.reference import differing_outputs
from station.vision.runtimes import onnx_runner
from station.vision.runtimes.onnx_runner import ModelRunner, OnnxRunner


@dataclass(frozen=True)
class LoadedModel:
    """`manifest` and its `input` hold what the file adds to them. The file drops what scores under `lowest_score`."""

    runner: ModelRunner
    manifest: Manifest
    input: ModelInput
    lowest_score: float = 0

    @property
    def network(self) -> onnx_runner.OnnxRunner | None:
        """None where something stands in for the file."""
        return self.runner if isinstance(self.runner, onnx_runner.OnnxRunner) else None

    def run(self, image: Array) -> dict[str, Array]:
        return translate(self.runner.run(image), self.manifest, image.shape[::-1])

    def run_all(self, images: Sequence[Array]) -> Iterator[dict[str, Array]]:
        """Images of one size."""
        raw = self.network.run_all(images) if self.network else map(self.runner.run, images)
        return (translate(each, self.manifest, images[0].shape[::-1]) for each in raw)


def open_model(files: ModelFiles, inference: InferenceConfig) -> LoadedModel:
    manifest, onnx = files.manifest, files.read()
    found, expected = hashlib.sha256(onnx).hexdigest(), manifest.sha256.lower()
    if found != expected:
        raise InputError(
            f"{files.onnx}: its SHA-256 hash is {found}, but the manifest expects {expected}. The model or its weights "
            "have changed; put the sealed files back, or run station model seal again"
        )
    try:
        network = OnnxRunner(onnx, inference, manifest.input)
        manifest = complete_manifest(network, manifest)
        model = LoadedModel(network, manifest, manifest.input, yolo.lowest_score(onnx, network.metadata))
        wrong = manifest.reference and differing_outputs(model, manifest, manifest.reference)
    except InputError:
        raise
    except (Fault, ValueError) as error:
        raise InputError(f"{files.onnx}: {error}") from error
    except Exception as error:  # the runtime's exceptions share no base class
        raise InputError(f"{files.onnx}: ONNX Runtime cannot run it: {error}") from error
    if wrong:
        raise InputError(f"{files.onnx}: output {wrong[0]!r} differs from the manifest's reference output")
    return model
