"""A model, opened only once its file has proved to be the one that its manifest describes."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from station.config.station_file import Inference
from station.domain.arrays import Array
from station.domain.errors import Fault, InputError
from station.recipe.loading import ModelFiles
from station.recipe.manifest import Manifest, ModelInput
from station.vision import runtime, yolo
from station.vision.completion import completed
from station.vision.outputs import translate
from station.vision.reference import departures
from station.vision.runtime import Network, Runner


@dataclass(frozen=True)
class Model:
    """`manifest` and its `input` hold what the file adds to them. The file drops what scores under `lowest_score`."""

    runner: Runner
    manifest: Manifest
    input: ModelInput
    lowest_score: float = 0

    @property
    def network(self) -> runtime.Network | None:
        """None where something stands in for the file."""
        return self.runner if isinstance(self.runner, runtime.Network) else None

    def run(self, image: Array) -> dict[str, Array]:
        return translate(self.runner.run(image), self.manifest, image.shape[::-1])

    def run_all(self, images: Sequence[Array]) -> Iterator[dict[str, Array]]:
        """Images of one size."""
        raw = self.network.run_all(images) if self.network else map(self.runner.run, images)
        return (translate(each, self.manifest, images[0].shape[::-1]) for each in raw)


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
        manifest = completed(network, manifest)
        model = Model(network, manifest, manifest.input, yolo.lowest_score(onnx, network.metadata))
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
