"""From the outputs of a model's file to those that its task's decoder reads, checked on the way."""

from collections.abc import Mapping

import numpy as np

from station.core.arrays import Array
from station.core.errors import Fault
from station.core.manifest import GOOD, OUTPUTS, Manifest
from station.core.reasons import Reason
from station.vision import yolo
from station.vision.findings import MAX_FINDINGS

_ROUNDING = 1e-3
_ANOMALIB_MAP = "anomaly_map"
_SCORES = ("defect", "probabilities", "heat", "scores", "masks")


def translate(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    if not all(np.isfinite(output).all() for output in raw.values()):
        raise Fault(Reason.MODEL_FAILED, "the model's output holds NaN or infinity")
    outputs = _arranged(raw, manifest)
    for name in _SCORES:
        if name in outputs:
            _require_scores(name, outputs[name])
    return outputs


def _arranged(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    match manifest.task, manifest.output.layout:
        case "boxes" | "instances", "yolo":
            return _checked_boxes(yolo.detections(raw, manifest), manifest)
        case "boxes" | "instances", _:
            return _listed(raw, manifest)
        case "classification", _:
            return _classification(raw, manifest)
        case "anomaly", _:
            return _anomaly(raw, manifest)
        case _, "station":
            channels = {"defect": 1, "classes": len(manifest.classes)}
            return {name: _map(name, _named(raw, name, manifest), count) for name, count in channels.items()}
        case _:
            return _plain_segmentation(_main(raw, manifest), manifest)


def _named(raw: Mapping[str, Array], name: str, manifest: Manifest) -> Array:
    own = manifest.output.names.get(name, name)
    if own not in raw:
        hint = "set output.layout or output.names in the manifest"
        raise Fault(Reason.MODEL_FAILED, f"the model has no output {own!r}, only {', '.join(raw)}; {hint}")
    return raw[own]


def _main(raw: Mapping[str, Array], manifest: Manifest) -> Array:
    """A file's only output needs no name."""
    name = OUTPUTS[manifest.task][0]
    if name not in manifest.output.names:
        if len(raw) == 1:
            return next(iter(raw.values()))
        if manifest.task == "anomaly" and _ANOMALIB_MAP in raw:
            return raw[_ANOMALIB_MAP]
    return _named(raw, name, manifest)


def _anomaly(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    values = _map("defect", _main(raw, manifest), 1)
    if midpoint := manifest.output.midpoint:
        distances = np.maximum(values, 0)
        return {"defect": distances / (distances + midpoint)}
    return {"defect": _probabilities(values, manifest.output.layout == "logits")}


def _classification(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    values = np.atleast_1d(_main(raw, manifest)).astype(np.float64)
    _require_shape("probabilities", values, len(manifest.classes))
    outputs = {"probabilities": _probabilities(values, manifest.output.layout == "logits")}
    if "heat" in raw or "heat" in manifest.output.names:
        outputs["heat"] = _map("heat", _named(raw, "heat", manifest), 1)
    return outputs


def _plain_segmentation(values: Array, manifest: Manifest) -> dict[str, Array]:
    classes, layout = manifest.classes, manifest.output.layout
    if layout == "yolo" and values.ndim == 2:
        # The export has already picked each pixel's class. A lone class is 1, on a background of 0.
        numbers = np.arange(len(classes)) if GOOD in classes else np.array([1])
        _require_labels(values, numbers[-1] + 1)
        chances = (values == numbers[:, None, None]).view(np.uint8)
    else:
        chances = _probabilities(_map("defect", values, len(classes)), layout != "probabilities")
    if GOOD not in classes:
        return {"defect": chances.astype(np.float32), "classes": chances}
    chances = chances.copy()
    chances[classes.index(GOOD)] = 0
    return {"defect": np.minimum(chances.sum(0, np.float32, keepdims=True), 1), "classes": chances}


def _probabilities(values: Array, logits: bool) -> Array:
    """Over the first axis. A lone channel is the chance of a defect."""
    if logits and len(values) == 1:
        return np.asarray(0.5 + 0.5 * np.tanh(values / 2))
    if logits:
        raised = np.exp(values - values.max(0))
        return np.asarray(raised / raised.sum(0))
    if len(values) > 1:
        _require_scores("probabilities", values)
        if np.abs(values.sum(0) - 1).max() > 10 * _ROUNDING:
            raise Fault(Reason.MODEL_FAILED, "the model's probabilities do not add up to 1; are they logits?")
    return values


def _listed(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    """A long list may have been cut short, and whatever fell off it scored under its last entry."""
    outputs = _checked_boxes({name: _named(raw, name, manifest) for name in OUTPUTS[manifest.task]}, manifest)
    scores = outputs["scores"]
    return outputs | {"cut_off": scores.min(keepdims=True)} if len(scores) > MAX_FINDINGS else outputs


def _checked_boxes(outputs: dict[str, Array], manifest: Manifest) -> dict[str, Array]:
    count = outputs["scores"].size
    if outputs["scores"].ndim == 0:  # a file with no batch axis has found one thing
        outputs = {name: output[None] for name, output in outputs.items()}
    for name, shape in {"scores": (count,), "labels": (count,), "boxes": (count, 4), "masks": (count, -1, -1)}.items():
        if name in outputs:
            _require_shape(name, outputs[name], *shape)
    _require_labels(outputs["labels"], len(manifest.classes))
    return outputs | {"labels": outputs["labels"].astype(np.intp)}


def _map(name: str, values: Array, channels: int) -> Array:
    values = values[None] if values.ndim == 2 else values
    if values.ndim != 3 or len(values) != channels or not values.size:
        wanted = f"the manifest calls for {channels} channels in the map {name!r}"
        raise Fault(Reason.MODEL_FAILED, f"{wanted}, but the model gives the shape {values.shape}")
    return values.astype(np.float32, copy=False)


def _require_shape(name: str, values: Array, *shape: int) -> None:
    """-1 stands for any size but 0."""
    sides = zip(values.shape, shape, strict=False)
    if values.ndim != len(shape) or not all(side == wanted or wanted < 0 < side for side, wanted in sides):
        wanted = str(shape).replace("-1", "any")
        raise Fault(Reason.MODEL_FAILED, f"the model's {name} have the shape {values.shape}, not {wanted}")


def _require_scores(name: str, values: Array) -> None:
    if values.size and (values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING):
        raise Fault(Reason.MODEL_FAILED, f"the model's output {name!r} is not between 0 and 1")


def _require_labels(labels: Array, count: int) -> None:
    if labels.size and (labels.min() < 0 or labels.max() >= count or (labels.dtype.kind == "f" and (labels % 1).any())):
        raise Fault(Reason.MODEL_FAILED, f"the model's labels are not whole numbers from 0 to {count - 1}")
