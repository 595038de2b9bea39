"""Opening a model, and running it on a region."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from station.config import InferenceConfig
from station.domain import Array, Fault, InputError, as_grey, image_size
from station.system import Stopwatch
from station.vision.decoding.output_checks import model_fault
from station.vision.decoding.tiling import tile_image
from station.vision.decoding.yolo import has_nms
from station.vision.findings.finding import Findings
from station.vision.findings.settings import ModelSettings, Tiles
from station.vision.geometry.region_image import RegionImage
from station.vision.model_spec import ModelInput, ModelSpec
from station.vision.models.completion import complete_manifest
from station.vision.models.manifest import Manifest
from station.vision.models.model_files import ModelFiles
from station.vision.models.reference import differing_outputs
from station.vision.runtimes.onnx_graph import score_limit
from station.vision.runtimes.onnx_runner import ModelRunner, OnnxRunner

_ULTRALYTICS_CONF = 0.25


@dataclass(frozen=True)
class LoadedModel:
    """A model that is ready to run. Its `manifest` also holds what was read from the ONNX file."""

    runner: ModelRunner
    manifest: Manifest
    drops_below: float = 0
    """The ONNX file itself drops whatever scores under this."""

    @property
    def spec(self) -> ModelSpec:
        return self.manifest.spec

    @property
    def input(self) -> ModelInput:
        return self.manifest.input

    @property
    def onnx_runner(self) -> OnnxRunner | None:
        """None if something else stands in for the ONNX file."""
        return self.runner if isinstance(self.runner, OnnxRunner) else None

    def find(self, region_image: RegionImage, settings: ModelSettings, stopwatch: Stopwatch) -> Findings:
        """What the model finds in a region."""
        self.require_scores_from(settings.lowest_score)
        return self.manifest.task.find(self, self._as_seen(region_image), settings, stopwatch)

    def require_scores_from(self, lowest: float) -> None:
        """A region that waits for scores which the file drops would accept those defects."""
        if round(lowest, 3) < round(self.drops_below, 3):
            raise model_fault(
                f"the region acts on scores from {lowest:g}, but the model drops all boxes under "
                f"{self.drops_below:.3g}. Export the model again with a lower conf, or without nms=True"
            )

    def input_tiles(self, region_image: RegionImage, tiles: Tiles) -> list[Array]:
        """The images that `find` runs the model on."""
        return tile_image(self.manifest.task.input_image(self._as_seen(region_image)), self.input, tiles).images

    def run(self, image: Array) -> dict[str, Array]:
        """The checked and decoded outputs for one tile."""
        return self.manifest.task.read(self.runner.run(image), self.spec, image_size(image))

    def run_all(self, images: Sequence[Array]) -> Iterator[dict[str, Array]]:
        """The same for tiles of one size, in batches where the device was prepared for them."""
        raw = self.onnx_runner.run_all(images) if self.onnx_runner else map(self.runner.run, images)
        return (self.manifest.task.read(each, self.spec, image_size(images[0])) for each in raw)

    def _as_seen(self, region_image: RegionImage) -> RegionImage:
        """A grey model on a colour view sees the region in grey."""
        if region_image.image.ndim == 2 or self.input.needs_colour:
            return region_image
        return region_image.with_pixels(as_grey(region_image.image))


def open_model(files: ModelFiles, inference: InferenceConfig) -> LoadedModel:
    """Open a model, once its file has proved to be the one that its manifest describes."""
    manifest, onnx = files.manifest, files.read()
    found, expected = hashlib.sha256(onnx).hexdigest(), manifest.sha256.lower()
    if found != expected:
        raise InputError(
            f"{files.onnx}: its SHA-256 hash is {found}, but the manifest expects {expected}. The model or its weights "
            "have changed. Put the sealed files back, or run station model seal again"
        )
    try:
        runner = OnnxRunner(onnx, inference, manifest.input)
        manifest = complete_manifest(runner, manifest)
        # The `conf` of an export with nms=True is in its graph, and not in its metadata.
        drops_below = (score_limit(onnx) or _ULTRALYTICS_CONF) if has_nms(runner.metadata) else 0
        model = LoadedModel(runner, manifest, drops_below)
        wrong = differing_outputs(model, manifest, manifest.reference) if manifest.reference else []
    except InputError:
        raise
    except (Fault, ValueError) as error:
        raise InputError(f"{files.onnx}: {error}") from error
    except Exception as error:  # The runtime's exceptions share no base class.
        raise InputError(f"{files.onnx}: ONNX Runtime cannot run it. Export the model again. Cause: {error}") from error
    if wrong:
        raise InputError(
            f"{files.onnx}: output {wrong[0]!r} differs from the manifest's reference output. If you changed input or "
            "output in the manifest, run station model seal again. Otherwise this PC or device computes it wrongly"
        )
    return model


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
    """The model for this one part, with its outputs for these regions already computed.

    A GPU runs all of a part's views at once in little more than the time for one.
    """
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
