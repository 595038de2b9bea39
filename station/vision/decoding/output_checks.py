"""Finding a model's outputs by name, and checking their shapes and values. Each fault names a remedy."""

from collections.abc import Collection, Mapping

import numpy as np

from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.vision.models.manifest import BOX_TASKS, MAP_TASKS, OUTPUTS, Manifest

ROUNDING = 1e-3
_ANOMALIB = {"defect": "anomaly_map", "score": "pred_score", "label": "pred_label"}


def model_fault(detail: str) -> Fault:
    return Fault(Reason.MODEL_FAILED, detail)


def file_names(given: Collection[str], manifest: Manifest) -> dict[str, str]:
    """For each output that Station reads, its name in the file. A file's only output needs no name."""
    task, given = manifest.task, [name for name in given if name not in manifest.output.ignore]
    wanted = OUTPUTS[task][:1] if task == "segmentation" and manifest.output.layout != "station" else OUTPUTS[task]
    names = {name: name for name in wanted if name in given}
    if task in MAP_TASKS:
        names = {name: own for name, own in _ANOMALIB.items() if own in given} | names
    names |= manifest.output.names
    if len(given) == 1 and given[0] not in names.values() and task not in BOX_TASKS:
        names.setdefault(wanted[0], given[0])
    return names


def named(raw: Mapping[str, Array], name: str, manifest: Manifest) -> Array:
    own = file_names(raw, manifest).get(name, name)
    if own not in raw:
        hint = f"set output.layout, or name the right one as output.names: {{{name}: NAME}}, in the manifest"
        raise model_fault(f"the model has no output {own!r}, only {', '.join(raw)}; {hint}")
    return raw[own]


def require_shape(name: str, values: Array, *shape: int, remedy: str) -> None:
    """-1 stands for any size but 0."""
    sides = zip(values.shape, shape, strict=False)
    if values.ndim != len(shape) or not all(side == wanted or wanted < 0 < side for side, wanted in sides):
        wanted = str(shape).replace("-1", "any")
        raise model_fault(f"the model's {name} have the shape {values.shape}, not {wanted}; {remedy}")


def require_scores(name: str, values: Array, remedy: str) -> None:
    if values.size and (values.min() < -ROUNDING or values.max() > 1 + ROUNDING):
        span = f"{float(values.min()):.3g} to {float(values.max()):.3g}"
        raise model_fault(f"the model's output {name!r} is not between 0 and 1, but goes from {span}; {remedy}")


def require_labels(labels: Array, count: int, first: int = 0) -> None:
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise model_fault(
            "the model's labels are not whole numbers, so they are scores; check output.layout and its names"
        )
    if labels.size and (labels.min() < first or labels.max() >= first + count):
        wrong = int(labels.min() if labels.min() < first else labels.max())
        raise model_fault(
            f"the model gives the label {wrong}, but the manifest's classes have the labels {first} to "
            f"{first + count - 1}; list a class for each label, and name the background 'good'"
        )


def adds_up(values: Array) -> bool:
    """Whether the first axis holds probabilities."""
    return bool(values.min() >= -ROUNDING and np.abs(values.sum(0) - 1).max() <= 10 * ROUNDING)
