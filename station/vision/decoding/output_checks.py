"""Checks of the shapes and values of a model's outputs. Each fault says what to change."""

from collections.abc import Mapping

import numpy as np

from station.domain import Array, Fault, Reason
from station.vision.model_spec import GOOD, ModelOutput

Outputs = Mapping[str, Array]
"""A model's outputs for one image, by name and without a batch axis."""

_ROUNDING = 1e-3


def model_fault(detail: str) -> Fault:
    return Fault(Reason.MODEL_FAILED, detail)


def require_shape(name: str, values: Array, *shape: int, remedy: str) -> None:
    """In `shape`, -1 stands for any size but 0."""
    sides = zip(values.shape, shape, strict=False)
    if values.ndim != len(shape) or not all(side == wanted or wanted < 0 < side for side, wanted in sides):
        wanted = str(shape).replace("-1", "any")
        raise model_fault(f"the model's {name} have the shape {values.shape}, not {wanted}. {remedy}")


def require_scores(name: str, values: Array, remedy: str) -> None:
    if values.size and (values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING):
        span = f"{float(values.min()):.3g} to {float(values.max()):.3g}"
        raise model_fault(f"the model's output {name!r} is not between 0 and 1, but goes from {span}. {remedy}")


def require_labels(labels: Array, count: int, first: int = 0) -> None:
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise model_fault("the model's labels are not whole numbers. Check output.layout and output.names")
    if labels.size and (labels.min() < first or labels.max() >= first + count):
        wrong = int(labels.min() if labels.min() < first else labels.max())
        raise model_fault(
            f"the model gives the label {wrong}, but the manifest's classes have the labels {first} to "
            f"{first + count - 1}. List a class for each label, and name the background {GOOD!r}"
        )


def sums_to_one(values: Array) -> bool:
    """Whether the first axis holds probabilities."""
    return bool(values.min() >= -_ROUNDING and np.abs(values.sum(0) - 1).max() <= 10 * _ROUNDING)


def from_logits(values: Array, output: ModelOutput) -> Array:
    """The softmax over the first axis, or the sigmoid if each class has a score of its own."""
    if output.multilabel or len(values) == 1:
        return np.asarray(0.5 + 0.5 * np.tanh(values / 2))
    raised = np.exp(values - values.max(0))
    return np.asarray(raised / raised.sum(0))


def as_probabilities(name: str, values: Array, output: ModelOutput, other_remedy: str = "") -> Array:
    """Scores from 0 to 1, with the classes on the first axis. A single channel is the probability of a defect."""
    if output.layout.endswith("logits"):
        return from_logits(values, output)
    remedy = f"For logits, set output.layout: {'multilabel_' * output.multilabel}logits. {other_remedy}".rstrip(". ")
    require_scores(name, values, remedy)
    if not output.multilabel and len(values) > 1 and not sums_to_one(values):
        raise model_fault(
            "the model's probabilities do not add up to 1. If each class has its own sigmoid, set output.layout: "
            f"multilabel_probabilities. {remedy}"
        )
    return values


def as_map(name: str, values: Array, channels: int, output: ModelOutput, remedy: str | None = None) -> Array:
    """The values as (channels, height, width), although the channels may come last in the file."""
    values = values[None] if values.ndim == 2 else values
    if values.ndim != 3 or not values.size:
        raise model_fault(
            f"the model's output for {name!r} has the shape {values.shape}, so it is not a map. Name the right output "
            "in output.names. If the model gives one result for the whole image, set task: classification"
        )
    if values.shape[2] == channels and (len(values) != channels or output.channels_last):
        values = np.ascontiguousarray(np.moveaxis(values, 2, 0))
    if len(values) != channels:
        found = min(values.shape[::2])
        raise model_fault(
            f"the manifest asks for {channels} channels in the map {name!r}, but the model gives {found}, in the "
            f"shape {values.shape}. {remedy or _remedy_for_channels(found, values)}"
        )
    return values.astype(np.float32, copy=False)


def _remedy_for_channels(found: int, values: Array) -> str:
    if found > 1:
        return f"List {found} classes in the model's order, and name the background {GOOD!r}"
    if values.dtype.kind != "f":
        return "The map holds class numbers, so set output.layout: class_map"
    return "If it scores one defect, list only that class. If it holds class numbers, set output.layout: class_map"
