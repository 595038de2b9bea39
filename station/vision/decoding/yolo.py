"""Reading Ultralytics exports: their metadata, and the table of boxes that their detectors give."""

import math
import re
from collections.abc import Mapping

import numpy as np

from station.domain import Array
from station.vision.decoding.box_lists import BOX_FORMATS, as_pixel_boxes
from station.vision.decoding.output_checks import Outputs, model_fault
from station.vision.model_spec import ModelInput, ModelOutput, ModelSpec

_STRIDE = 32
_MIN_OTHER_CLASS_SCORE = 0.01
_EXPORT_AGAIN = (
    "Station cannot read the tables of YOLOv5 and YOLOv7 (with an objectness column), or transposed tables. "
    "Export the model with the ultralytics package, or with the three outputs boxes, scores and labels"
)

Metadata = Mapping[str, str]


def complete_input(metadata: Metadata, spec: ModelInput, size: tuple[int, int] | None, fit: str | None) -> ModelInput:
    """The input as Ultralytics prepares it. `size` is set if the file or the manifest fixes it."""
    if not size and spec.scale == 1 and (trained := re.findall(r"\d+", metadata.get("imgsz", ""))):
        size = (int(trained[-1]), int(trained[0]))
    usual = fit if size and not _is_detr(metadata) else None
    width, height = size or (None, None)
    multiple = math.lcm(spec.size_multiple, _STRIDE)
    own = {"fit": spec.fit or usual, "size_multiple": multiple, "width": width, "height": height}
    return spec.model_copy(update=own)


def complete_output(metadata: Metadata, raw: Outputs, spec: ModelSpec, *, with_masks: bool) -> ModelOutput:
    """Rows of six values come with several meanings, so the metadata or the manifest must say which."""
    output, in_rows = spec.output, _table(raw, spec, with_masks)[2]
    if _is_detr(metadata):
        return output.model_copy(
            update={"boxes": output.boxes or "cxcywh", "normalised": output.normalised is not False}
        )
    end_to_end = "task" in metadata and (metadata.get("end2end") != "False" or has_nms(metadata))
    if in_rows and not end_to_end and not output.boxes:
        raise ValueError(
            "the model's metadata does not explain the rows of its table. If a row is a box, a score and a class, "
            f"set output.boxes in the manifest to {BOX_FORMATS}. {_EXPORT_AGAIN}"
        )
    return output


def _is_detr(metadata: Metadata) -> bool:
    """Older exports name no head, but their description begins with the network's name."""
    return "detr" in metadata.get("head", metadata.get("description", "").partition(" model")[0]).lower()


def has_nms(metadata: Metadata) -> bool:
    """Whether the file was exported with nms=True, and so drops weak boxes by itself."""
    return "'nms': True" in metadata.get("args", "")


def read_table(raw: Outputs, spec: ModelSpec, size: tuple[int, int], *, with_masks: bool) -> dict[str, Array]:
    """The table as lists. Masks stay as `coefficients` of `prototypes`, because few of them will be needed."""
    table, prototypes, in_rows = _table(raw, spec, with_masks)
    outputs = _by_row(table) if in_rows else _by_anchor(table, spec.classes)
    outputs = as_pixel_boxes(outputs, spec, size, spec.output.boxes or ("xyxy" if in_rows else "cxcywh"))
    # Nothing keeps a weak candidate's corners in order.
    outputs["boxes"] = np.sort(outputs["boxes"].reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    return outputs | prototypes


def _table(raw: Outputs, spec: ModelSpec, with_masks: bool) -> tuple[Array, dict[str, Array], bool]:
    """The table, the prototypes if there are any, and whether each object is a row."""
    table, *rest = sorted((output.astype(np.float32, copy=False) for output in raw.values()), key=np.ndim)
    extra, classes = len(rest[0]) if rest else 0, len(spec.classes)
    remedy = "Set task: instances for an export with masks, and task: boxes for one without"
    if [output.ndim for output in (table, *rest)] == ([2, 3] if with_masks else [2]):
        in_rows = table.shape[1] == 6 + extra and not (table[:, 5] % 1).any()
        if in_rows or len(table) == 4 + classes + extra:
            return table, {"prototypes": rest[0]} if rest else {}, in_rows
        remedy = "List all of its classes in the manifest"
    shapes = " and ".join(str(output.shape) for output in raw.values())
    wanted = f"a YOLO export with {classes} classes{' and masks' * with_masks}"
    raise model_fault(f"outputs of the shape {shapes} are not those of {wanted}. {remedy}. {_EXPORT_AGAIN}")


def _by_row(rows: Array) -> dict[str, Array]:
    """A row is a box, a score and a class. The export has dropped whatever scored under its last row."""
    cut_off = rows[:, 4].min(keepdims=True) if len(rows) else np.zeros(1)
    return {
        "boxes": rows[:, :4],
        "scores": rows[:, 4],
        "labels": rows[:, 5],
        "coefficients": rows[:, 6:],
        "cut_off": cut_off,
    }


def _by_anchor(columns: Array, classes: tuple[str, ...]) -> dict[str, Array]:
    """A column is a box and a score for each class. Each class is a candidate, so that none hides behind another."""
    scores = columns[4 : 4 + len(classes)]
    best = scores.max(0)
    labels, anchors = np.nonzero((scores >= _MIN_OTHER_CLASS_SCORE) | (scores == best))
    return {
        "boxes": columns[:4, anchors].T,
        "scores": scores[labels, anchors],
        "labels": labels,
        "coefficients": columns[4 + len(classes) :, anchors].T,
        "best_scores": best,
    }
