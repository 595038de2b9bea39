"""A detector's lists of boxes, scores, labels and masks, brought into one form and checked."""

from collections.abc import Mapping

import numpy as np

from station.domain.arrays import Array
from station.vision.decoding.output_checks import model_fault, named, require_labels, require_scores, require_shape
from station.vision.findings.finding import MAX_FINDINGS
from station.vision.models.manifest import OUTPUTS, BoxFormat, Manifest

FORMATS = "xyxy, yxyx, xywh (a corner and a size) or cxcywh (the centre and a size)"
_LARGEST_FRACTION, _SURELY_PIXELS = 1.5, 4
_LISTS = "name the right outputs in output.names, or export the model with one box, score and label for each object"


def listed(raw: Mapping[str, Array], manifest: Manifest, size: tuple[int, int]) -> dict[str, Array]:
    """A long list may have been cut short, and whatever fell off it scored under its last entry."""
    outputs = {name: named(raw, name, manifest) for name in OUTPUTS[manifest.task]}
    if outputs["scores"].ndim == 0:  # a file with no batch axis has found one thing
        outputs = {name: output[None] for name, output in outputs.items()}
    if "masks" in outputs and outputs["masks"].ndim == 4 and outputs["masks"].shape[1] == 1:
        outputs["masks"] = outputs["masks"][:, 0]
    outputs = checked(outputs, manifest, size, manifest.output.boxes or "xyxy")
    scores = outputs["scores"]
    if manifest.output.masks == "image":
        # Masks over the whole input are decoded as YOLO's are, with one prototype for each box.
        prototypes = outputs.pop("masks").astype(np.float32) - 0.5
        outputs |= {"prototypes": prototypes, "coefficients": np.eye(len(scores), dtype=np.float32)}
    # Station's own detectors give one box past the limit. torchvision's and TensorFlow's stop at 100.
    longest_whole = MAX_FINDINGS if manifest.output.first_label is None else MAX_FINDINGS - 1
    return outputs | {"cut_off": scores.min(keepdims=True)} if len(scores) > longest_whole else outputs


def checked(outputs: dict[str, Array], manifest: Manifest, size: tuple[int, int], form: BoxFormat) -> dict[str, Array]:
    """With boxes as x0, y0, x1, y1 in the input's pixels, and labels from 0."""
    count, first = outputs["scores"].size, manifest.output.first_label or 0
    for name, shape in {"scores": (count,), "labels": (count,), "boxes": (count, 4), "masks": (count, -1, -1)}.items():
        if name in outputs:
            require_shape(name, outputs[name], *shape, remedy=_LISTS)
    for name in ("scores", "masks"):
        if name in outputs:
            require_scores(name, outputs[name], "export the model with a sigmoid on it")
    require_labels(outputs["labels"], len(manifest.classes), first)
    # A list may be filled up with boxes of any size that score 0.
    if count and outputs["scores"].max() > 0:
        _require_unit(outputs["boxes"][outputs["scores"].argmax()], manifest.output.normalised)
    boxes = _corners(outputs["boxes"], form)
    boxes = boxes * np.tile(size, 2) if manifest.output.normalised else boxes
    return outputs | {"boxes": boxes, "labels": outputs["labels"].astype(np.intp) - first}


def _require_unit(box: Array, normalised: bool | None) -> None:
    """Fractions read as pixels would make every defect a speck in one corner, which passes any rule on size."""
    largest = np.abs(box).max()
    if normalised is None and 0 < largest <= _LARGEST_FRACTION:
        raise model_fault(
            "the model's boxes are fractions of the image, as DETR's and TensorFlow's are, and not pixels; set "
            f"output.normalised: true in the manifest, and output.boxes to {FORMATS}"
        )
    if normalised and largest > _SURELY_PIXELS:
        raise model_fault("the model's boxes are in pixels; set output.normalised: false in the manifest")


def _corners(boxes: Array, form: BoxFormat) -> Array:
    first, second = boxes[:, :2], boxes[:, 2:]
    match form:
        case "xyxy":
            return boxes
        case "yxyx":
            return boxes[:, [1, 0, 3, 2]]
        case "xywh":
            return np.hstack([first, first + second])
        case "cxcywh":
            return np.hstack([first - second / 2, first + second / 2])
