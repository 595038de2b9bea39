"""A test pattern and a model's outputs for it, which show that this PC runs the model as the one that sealed it."""

from collections.abc import Iterable

import numpy as np

from station.domain import Array
from station.vision.decoding.output_checks import Outputs
from station.vision.models.manifest import Manifest, ReferenceOutput
from station.vision.runtimes.onnx_runner import ModelRunner
from station.vision.tasks.task import Task

_SIZE = (160, 96)
_MIN_VALUES, _MAX_VALUES = 8, 32
_TOLERANCE = 0.02
_TIMES_ROUNDING = 3
_ROUNDING_PATTERNS = 3


def reference_pattern(width: int, height: int) -> Array:
    """The test pattern: streaks, a ramp and a dark spot. It uses whole numbers, so every machine draws the same."""
    y, x = np.ogrid[:height, :width]
    pattern = 70 + 80 * x // width + (x * 37 + y * y) % 23
    spot = (x - width // 2) ** 2 + (y - height // 2) ** 2 < (min(width, height) // 8) ** 2
    return np.asarray(np.where(spot, pattern // 4, pattern), np.uint8)


def shifted_patterns(width: int, height: int, count: int) -> list[Array]:
    """Copies of the test pattern, with its spot at different places."""
    pattern = reference_pattern(width, height)
    return [np.roll(pattern, n * width // (count + 1), 1) for n in range(count)]


def make_reference(runner: ModelRunner, manifest: Manifest) -> ReferenceOutput:
    width, height = manifest.input.size_near(*_SIZE)
    outputs = manifest.task.reference_outputs(runner.run(reference_pattern(width, height)))
    samples = {
        name: _sample(output, min(max(output.size, _MIN_VALUES), _MAX_VALUES)) for name, output in outputs.items()
    }
    rounded = {name: tuple(round(float(value), 4) for value in values) for name, values in samples.items()}
    return ReferenceOutput(width=width, height=height, outputs=rounded)


def measure_rounding(
    one: ModelRunner, other: ModelRunner, task: Task, sizes: Iterable[tuple[int, int]]
) -> dict[str, float]:
    """The largest mean difference of each output between two correct ways of running a model."""
    rounding: dict[str, float] = {}
    for image in (image for size in sizes for image in shifted_patterns(*size, _ROUNDING_PATTERNS)):
        first, second = (task.reference_outputs(runner.run(image)) for runner in (one, other))
        for name, output in first.items():
            rounding[name] = max(rounding.get(name, 0), round(float(np.abs(output - second[name]).mean()), 4))
    return rounding


def differing_outputs(runner: ModelRunner, manifest: Manifest, reference: ReferenceOutput) -> list[str]:
    """The names of the outputs that differ from the reference."""
    outputs = manifest.task.reference_outputs(runner.run(reference_pattern(reference.width, reference.height)))
    return [
        name
        for name, values in reference.outputs.items()
        if name not in outputs or not _is_close(name, _sample(outputs[name], len(values)), np.array(values), manifest)
    ]


def outputs_agree(found: Outputs, expected: Outputs, manifest: Manifest) -> bool:
    """Whether two ways of running a model gave the same outputs, within the tolerance of a reference."""
    found, expected = manifest.task.reference_outputs(found), manifest.task.reference_outputs(expected)
    return all(
        found[name].shape == each.shape and _is_close(name, found[name], each, manifest)
        for name, each in expected.items()
    )


def _sample(output: Array, count: int) -> Array:
    return np.asarray(output.flat[np.linspace(0, output.size - 1, count).astype(int)])


def _is_close(name: str, found: Array, expected: Array, manifest: Manifest) -> bool:
    if manifest.precision == "float32":
        return np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE)
    # One value that is rounded the other way moves later ones by whole steps, so only the mean difference is stable.
    rounding = manifest.reference.rounding.get(name, 0) if manifest.reference else 0
    return bool(np.abs(found - expected).mean() <= _TOLERANCE + _TIMES_ROUNDING * rounding)
