"""From the outputs of a model's file to those that its task's decoder reads, checked on the way."""

from collections.abc import Mapping

import numpy as np

from station.domain.arrays import Array
from station.vision.decoding import box_lists, yolo
from station.vision.decoding.output_checks import (
    adds_up,
    file_names,
    model_fault,
    named,
    require_labels,
    require_scores,
    require_shape,
)
from station.vision.models.manifest import BOX_TASKS, GOOD, IMAGE_OUTPUTS, Manifest

_ALREADY_SCORES = "export the model with a sigmoid on this output"


def translate(raw: Mapping[str, Array], manifest: Manifest, size: tuple[int, int]) -> dict[str, Array]:
    """`size` is the width and height of the image that the model was given."""
    raw = {name: output for name, output in raw.items() if name not in manifest.output.ignore}
    if not all(np.isfinite(output).all() for output in raw.values()):
        raise model_fault("the model's output holds NaN or infinity")
    if manifest.task in BOX_TASKS:
        return (yolo.detections if manifest.output.layout == "yolo" else box_lists.listed)(raw, manifest, size)
    if manifest.task == "classification":
        return _classification(raw, manifest)
    names = file_names(raw, manifest)
    if manifest.task == "anomaly" and "defect" not in names and "score" in names:
        return {"defect": np.full((1, *size[::-1]), _image_score(raw, manifest), np.float32)}
    maps = _anomaly(raw, manifest) if manifest.task == "anomaly" else _segmentation(raw, manifest)
    if manifest.input.margin and manifest.output.includes_margin:
        maps = {name: _inside(values, manifest.input.margin, size) for name, values in maps.items()}
    if any(name in names for name in IMAGE_OUTPUTS):
        own, score = maps["defect"], _image_score(raw, manifest)
        # The score has the shape of a map, so that tiles are joined in the same way.
        maps |= {"own_map": own, "defect": raised_to(own, score), "image_score": np.full_like(own, score)}
    return maps


def class_values(raw: Mapping[str, Array], manifest: Manifest) -> Array:
    """The main output of a classifier or a map, as the file gives it, with the classes on the first axis."""
    count = len(manifest.classes)
    if manifest.task != "classification":
        return _map("defect", named(raw, "defect", manifest), count, manifest)
    values = np.atleast_1d(named(raw, "probabilities", manifest).squeeze()).astype(np.float64)
    remedy = "list a class for each value. A single value must be the score of a defect; list only that class"
    require_shape("probabilities", values, count, remedy=remedy)
    return values


def _classification(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    outputs = {"probabilities": _probabilities("probabilities", class_values(raw, manifest), manifest)}
    if "heat" in file_names(raw, manifest):
        heat = named(raw, "heat", manifest)
        outputs["heat"] = _map("heat", heat, len(manifest.defect_classes) if heat.shape[:-2] > (1,) else 1, manifest)
        require_scores("heat", outputs["heat"], "scale it so in the export, or list it under output.ignore")
    return outputs


def _anomaly(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    return {"defect": _probabilities("defect", class_values(raw, manifest), manifest)}


def _segmentation(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    classes, layout, values = manifest.classes, manifest.output.layout, named(raw, "defect", manifest)
    if layout == "station":
        if len(raw) == 1:
            raise model_fault(
                f"the model has only the output {next(iter(raw))!r}, of the shape {values.shape}; set output.layout in "
                "the manifest to say what it holds: logits, probabilities, multilabel_logits, "
                "multilabel_probabilities or class_map"
            )
        logits = _map("classes", named(raw, "classes", manifest), len(classes), manifest)
        require_scores("defect", defect := _map("defect", values, 1, manifest), _ALREADY_SCORES)
        return {"defect": defect, "classes": logits}
    if layout == "class_map" or (layout == "yolo" and values.ndim == 2):
        chances = _from_class_map(values, classes)
    else:
        chances = _probabilities("defect", class_values(raw, manifest), manifest)
    if GOOD in classes:
        chances = chances.copy()
        chances[classes.index(GOOD)] = 0
    if manifest.output.multilabel:
        return {"defect": chances.max(0, keepdims=True), "classes": _smallest_on_top(chances)}
    return {"defect": np.minimum(chances.sum(0, np.float32, keepdims=True), 1), "classes": chances}


def _from_class_map(values: Array, classes: tuple[str, ...]) -> Array:
    """The export has already picked each pixel's class. A lone class is 1, on a background of 0."""
    remedy = "a class_map has one class number for each pixel. For a channel for each class, set another output.layout"
    require_shape("class numbers", labels := values.squeeze() if values.ndim > 2 else values, -1, -1, remedy=remedy)
    if classes in ((classes[-1],), (GOOD, classes[-1])):
        labels = labels == 255 if set(np.unique(labels)) <= {0, 255} else labels
    numbers = np.arange(len(classes)) if GOOD in classes else np.array([1])
    require_labels(labels, numbers[-1] + 1)
    return np.asarray((labels == numbers[:, None, None]).view(np.uint8))


def _smallest_on_top(chances: Array) -> Array:
    """Where classes overlap, the one with the smallest area names the pixel, so that a stain cannot hide a crack."""
    found = chances >= 0.5
    ranks = np.argsort(np.argsort(-found.sum((1, 2)), kind="stable"))
    return np.asarray(chances + found * ranks[:, None, None].astype(np.float32))


def _probabilities(name: str, values: Array, manifest: Manifest) -> Array:
    """Over the first axis. A lone channel is the chance of a defect."""
    layout, separate = manifest.output.layout, manifest.output.multilabel or len(values) == 1
    if midpoint := manifest.output.midpoint:
        distances = np.maximum(values, 0)
        return np.asarray(distances / (distances + midpoint))
    if layout.endswith("logits") or (layout, manifest.task) == ("yolo", "segmentation"):
        if separate:
            return np.asarray(0.5 + 0.5 * np.tanh(values / 2))
        raised = np.exp(values - values.max(0))
        return np.asarray(raised / raised.sum(0))
    remedy = f"for logits, set output.layout: {'multilabel_' * manifest.output.multilabel}logits"
    if manifest.task == "anomaly":
        remedy = f"for distances, set output.midpoint to the model's threshold, with no layout; {remedy}"
    elif manifest.task == "segmentation":
        remedy += "; for class numbers or a mask of 0 and 255, set output.layout: class_map"
    require_scores(name, values, remedy)
    if not separate and not adds_up(values):
        raise model_fault(
            "the model's probabilities do not add up to 1; if each class has its own sigmoid, set output.layout: "
            f"multilabel_probabilities; {remedy}"
        )
    return values


def _image_score(raw: Mapping[str, Array], manifest: Manifest) -> float:
    """The model's own score for the whole image. Where its verdict is bad, this is 0.5 at least."""
    names, score = file_names(raw, manifest), 0.0
    values = {name: named(raw, name, manifest).ravel() for name in IMAGE_OUTPUTS if name in names}
    for name, value in values.items():
        require_shape(f"{name}s", value, 1, remedy=f"output.names.{name} must name an output of one value")
    if "score" in values:
        score = float(_probabilities(names["score"], values["score"].astype(np.float64), manifest)[0])
    # An anomalib model without a threshold repeats its score as its label.
    if "label" in values and values["label"][0] and not np.array_equal(values["label"], values.get("score", [])):
        score = max(score, 0.5)
    return score


def raised_to(defect: Array, score: float) -> Array:
    """The map, raised until its peak reaches the image's score. The two are often scaled to different thresholds."""
    peak = defect.max()
    return defect.copy() if score <= peak else np.asarray(np.float32(score) - (peak - defect))


def _inside(values: Array, margin: int, size: tuple[int, int]) -> Array:
    """A map without the cells that lie wholly in the margin."""
    rows, columns = values.shape[1:]
    x, y = (margin * cells // (side + 2 * margin) for cells, side in zip((columns, rows), size, strict=True))
    return values[:, y : rows - y, x : columns - x]


def _map(name: str, values: Array, channels: int, manifest: Manifest) -> Array:
    """As (channels, height, width). The channels may come last in the file."""
    values = values[None] if values.ndim == 2 else values
    if values.ndim != 3 or not values.size:
        remedy = "name the right output in output.names. For a result for the whole image, set task: classification"
        raise model_fault(f"the model's output for {name!r} has the shape {values.shape}, which is no map; {remedy}")
    if values.shape[2] == channels and (len(values) != channels or manifest.output.channels_last):
        values = np.ascontiguousarray(np.moveaxis(values, 2, 0))
    if len(values) != channels:
        found = min(values.shape[::2])
        raise model_fault(
            f"the manifest calls for {channels} channels in the map {name!r}, but the model gives {found}, in the "
            f"shape {values.shape}; {_remedy_for_channels(found, values, manifest)}"
        )
    return values.astype(np.float32, copy=False)


def _remedy_for_channels(found: int, values: Array, manifest: Manifest) -> str:
    if manifest.task == "anomaly":
        return "for a channel for each class, set task: segmentation"
    if found > 1:
        return f"list {found} classes in the model's order, and name the background {GOOD!r}"
    if values.dtype.kind != "f":
        return "it holds class numbers, so set output.layout: class_map"
    return "if it scores one defect, list only that class. If it holds class numbers, set output.layout: class_map"
