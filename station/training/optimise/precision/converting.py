"""Converting one model's files to a lower precision, calibrated on the images that the line would show it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import onnx

from station.config import InferenceConfig, write_yaml
from station.datasets import Sample
from station.domain import Array, CheckFailed, InputError
from station.quality.evaluation import NetworkOutputCache, SampleInspector
from station.recipe import LoadedRecipe
from station.training.optimise.precision.float16 import to_float16
from station.training.optimise.precision.int8 import to_int8
from station.vision.appearance import APPEARANCE_FILE
from station.vision.models import MANIFEST_FILE, MODEL_FILE, Precision, seal_model
from station.vision.runtimes import ModelRunner, OnnxRunner


class _InputRecorder(NetworkOutputCache):
    """Keeps the images that the pipeline gives to the model."""

    def __init__(self) -> None:
        super().__init__()
        self.images: list[Array] = []

    def of(self, network: ModelRunner, version: str, image: Array) -> dict[str, Array]:
        self.images.append(image)
        return super().of(network, version, image)


def convert(
    loaded_recipe: LoadedRecipe,
    precision: Precision,
    samples: Sequence[Sample],
    folder: Path,
    on_image: Callable[[], None],
) -> None:
    """Write a sealed copy of the recipe's only model into `folder`."""
    (files,) = loaded_recipe.models.values()
    if not (batches := list(_batches(loaded_recipe, samples, on_image))):
        raise InputError(f"recipe {loaded_recipe.name} can judge none of the images that are to calibrate the copy")
    converter = to_int8 if precision == "int8" else to_float16
    try:
        data = converter(onnx.load_from_string(files.read()), batches).SerializeToString()
    except (CheckFailed, InputError, OSError):
        raise
    except Exception as error:  # The quantiser's exceptions share no base class.
        raise InputError(f"{files.onnx}: cannot be converted to {precision}. Cause: {error}") from error
    settings = files.manifest.model_dump(mode="json", exclude_unset=True, exclude={"reference"})
    own = {"precision": precision, "sha256": hashlib.sha256(data).hexdigest()}
    write_yaml(folder / MANIFEST_FILE, {"format": 1, **settings, **own})
    (folder / MODEL_FILE).write_bytes(data)
    if files.appearance:
        (folder / APPEARANCE_FILE).write_bytes(files.appearance.read())
    # The channels, 1 or 3, come before or after the height and the width.
    height, width = batches[0].shape[2:] if batches[0].shape[1] in (1, 3) else batches[0].shape[1:3]
    seal_model(folder, (width, height))


def _batches(loaded_recipe: LoadedRecipe, samples: Sequence[Sample], on_image: Callable[[], None]) -> Iterator[Array]:
    (files,) = loaded_recipe.models.values()
    inspector = SampleInspector(loaded_recipe, InferenceConfig(), recorder := _InputRecorder())
    recorder.images.clear()  # the test patterns that warmed the network up
    network = OnnxRunner(files.read(), InferenceConfig(), files.manifest.input)
    for _ in inspector.inspect(samples):
        yield from (network.feed([image]) for image in recorder.images)
        recorder.images.clear()
        on_image()
