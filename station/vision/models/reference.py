"""A test pattern and a model's answer to it, which show that this machine runs the model as its maker's did."""

from collections.abc import Iterable, Mapping

import numpy as np

from station.domain.arrays import Array
from station.vision.models.manifest import Manifest, ModelInput, ReferenceOutput, TaskName
from station.vision.runtimes.onnx_runner import ModelRunner, reference_pattern, sample_output

_SIZE = (160, 96)
_VALUES = 32
_BEST_SCORES = 8
_TOLERANCE = 0.02
_TIMES_ROUNDING = 3
_ROUNDING_PATTERNS = 3


def make_reference(runner: ModelRunner, task: TaskName, spec: ModelInput) -> ReferenceOutput:
    width, height = spec.size or (side + -side % spec.size_multiple for side in _SIZE)
    outputs = _stable(runner.run(reference_pattern(width, height)), task)
    samples = {
        name: tuple(round(float(value), 4) for value in sample_output(output, min(max(output.size, 8), _VALUES)))
        for name, output in outputs.items()
    }
    return ReferenceOutput(width=width, height=height, outputs=samples)


def measure_rounding(
    one: ModelRunner, other: ModelRunner, task: TaskName, sizes: Iterable[tuple[int, int]]
) -> dict[str, float]:
    """The largest mean difference of each output between two sound ways of running a model."""
    rounding: dict[str, float] = {}
    for image in (image for size in sizes for image in shifted_patterns(*size, _ROUNDING_PATTERNS)):
        first, second = (_stable(runner.run(image), task) for runner in (one, other))
        for name, output in first.items():
            rounding[name] = max(rounding.get(name, 0), round(float(np.abs(output - second[name]).mean()), 4))
    return rounding


def shifted_patterns(width: int, height: int, count: int) -> list[Array]:
    """The test pattern, with its blot at different places."""
    pattern = reference_pattern(width, height)
    return [np.roll(pattern, n * width // (count + 1), 1) for n in range(count)]


def differing_outputs(runner: ModelRunner, manifest: Manifest, reference: ReferenceOutput) -> list[str]:
    """The names of the outputs that differ from the reference."""
    outputs = _stable(runner.run(reference_pattern(reference.width, reference.height)), manifest.task)
    return [
        name
        for name, values in reference.outputs.items()
        if name not in outputs
        or not _close(name, sample_output(outputs[name], len(values)), np.array(values), manifest)
    ]


def outputs_agree(found: Mapping[str, Array], expected: Mapping[str, Array], manifest: Manifest) -> bool:
    """Whether two ways of running a model gave the same answer, by the reference's measure."""
    found, expected = _stable(found, manifest.task), _stable(expected, manifest.task)
    return all(
        found[name].shape == each.shape and _close(name, found[name], each, manifest) for name, each in expected.items()
    )


def _close(name: str, found: Array, expected: Array, manifest: Manifest) -> bool:
    if manifest.precision == "float32":
        return np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE)
    # One value rounded the other way moves those after it by whole steps, so only the output as a whole is steady.
    rounding = manifest.reference.rounding.get(name, 0) if manifest.reference else 0
    return bool(np.abs(found - expected).mean() <= _TOLERANCE + _TIMES_ROUNDING * rounding)


def _stable(outputs: Mapping[str, Array], task: TaskName) -> Mapping[str, Array]:
    """Machines break near ties differently, so nothing that follows from a choice or an order is kept."""
    if task in ("boxes", "instances"):
        scores = outputs.get("best_scores", outputs["scores"])
        return {"scores": np.sort(np.append(scores, np.zeros(_BEST_SCORES)))[::-1][:_BEST_SCORES]}
    if task == "classification":
        return {"probabilities": outputs["probabilities"]}
    if "own_map" in outputs:
        # A reference holds the map as the file gives it, and the score of the whole image beside it.
        own = {name: output for name, output in outputs.items() if name not in ("own_map", "image_score")}
        return {**_stable(own | {"defect": outputs["own_map"]}, task), "score": outputs["defect"].max(keepdims=True)}
    if task == "segmentation" and outputs["classes"].dtype == np.uint8:
        return {"shares": outputs["classes"].mean((1, 2))}
    return outputs
