"""Checking a detector's lists of boxes, scores, labels and masks, and bringing them into one form."""

import numpy as np

from station.domain import Array
from station.vision.decoding.output_checks import model_fault, require_labels, require_scores, require_shape
from station.vision.findings.finding import MAX_FINDINGS
from station.vision.model_spec import BoxFormat, ModelSpec

BOX_FORMATS = "xyxy, yxyx, xywh (a corner and a size) or cxcywh (the centre and a size)"
_LARGEST_FRACTION, _SURELY_PIXELS = 1.5, 4
_REMEDY_FOR_LISTS = (
    "Name the right outputs in output.names, or export the model with one box, score and label for each object"
)


def read_box_list(outputs: dict[str, Array], spec: ModelSpec, size: tuple[int, int]) -> dict[str, Array]:
    """The lists as `as_pixel_boxes` gives them.

    A list that is as long as the file allows may lack some boxes. They all scored under `cut_off`, which it then has.
    """
    if outputs["scores"].ndim == 0:  # A file with no batch axis has found one defect.
        outputs = {name: output[None] for name, output in outputs.items()}
    if "masks" in outputs and outputs["masks"].ndim == 4 and outputs["masks"].shape[1] == 1:
        outputs["masks"] = outputs["masks"][:, 0]
    outputs = as_pixel_boxes(outputs, spec, size, spec.output.boxes or "xyxy")
    scores = outputs["scores"]
    if spec.output.masks == "image":
        # Masks over the whole input are decoded as YOLO's are, with one prototype for each box.
        prototypes = outputs.pop("masks").astype(np.float32) - 0.5
        outputs |= {"prototypes": prototypes, "coefficients": np.eye(len(scores), dtype=np.float32)}
    # Station's own detectors give one box more than a region may have.
    is_full = len(scores) >= (spec.output.max_boxes or MAX_FINDINGS + 1)
    return outputs | {"cut_off": scores.min(keepdims=True)} if is_full else outputs


def as_pixel_boxes(
    outputs: dict[str, Array], spec: ModelSpec, size: tuple[int, int], form: BoxFormat
) -> dict[str, Array]:
    """The checked lists, with boxes as x0, y0, x1, y1 in the input's pixels, and labels that begin at 0."""
    count, first = outputs["scores"].size, spec.output.first_label or 0
    for name, shape in {"scores": (count,), "labels": (count,), "boxes": (count, 4), "masks": (count, -1, -1)}.items():
        if name in outputs:
            require_shape(name, outputs[name], *shape, remedy=_REMEDY_FOR_LISTS)
    for name in ("scores", "masks"):
        if name in outputs:
            require_scores(name, outputs[name], "Export the model with a sigmoid on it")
    require_labels(outputs["labels"], len(spec.classes), first)
    # A list may be filled up with boxes of any size that score 0.
    if count and outputs["scores"].max() > 0:
        _require_unit(outputs["boxes"][outputs["scores"].argmax()], spec.output.normalised)
    boxes = _corners(outputs["boxes"], form)
    boxes = boxes * np.tile(size, 2) if spec.output.normalised else boxes
    return outputs | {"boxes": boxes, "labels": outputs["labels"].astype(np.intp) - first}


def _require_unit(box: Array, normalised: bool | None) -> None:
    """Fractions read as pixels would turn every defect into a speck in one corner, which passes any rule on size."""
    largest = np.abs(box).max()
    if normalised is None and 0 < largest <= _LARGEST_FRACTION:
        raise model_fault(
            "the model's boxes are fractions of the image, as in DETR and TensorFlow, and not pixels. Set "
            f"output.normalised: true in the manifest, and output.boxes to {BOX_FORMATS}"
        )
    if normalised and largest > _SURELY_PIXELS:
        raise model_fault("the model's boxes are in pixels. Set output.normalised: false in the manifest")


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
