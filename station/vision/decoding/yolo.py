"""Ultralytics exports: what their metadata says, and the outputs of those that detect and segment."""

import math
import re
from collections.abc import Mapping

import numpy as np

from station.domain.arrays import Array
from station.vision.decoding.box_lists import FORMATS, checked
from station.vision.decoding.output_checks import model_fault
from station.vision.models.manifest import Manifest, ModelInput, ModelOutput
from station.vision.models.onnx_file import score_limit

_STRIDE = 32
_TASKS = {"detect": "boxes", "segment": "instances", "classify": "classification", "semantic": "segmentation"}
_USUAL_CONF = 0.25
_FAINTEST_OTHER_CLASS = 0.01
_EXPORT_AGAIN = (
    "The layouts of YOLOv5 and YOLOv7 (with an objectness column) and transposed tables are not read; export the "
    "model with the ultralytics package, or with the three outputs boxes, scores and labels"
)

Metadata = Mapping[str, str]


def require_task(metadata: Metadata, manifest: Manifest) -> None:
    if (task := metadata.get("task")) and (own := _TASKS.get(task)) != manifest.task:
        remedy = f"set task: {own}" if own else f"Station reads only exports for {', '.join(_TASKS)}"
        raise ValueError(f"it is a YOLO export for the task {task}, and the manifest says {manifest.task}; {remedy}")


def completed_input(metadata: Metadata, manifest: Manifest, size: tuple[int, int] | None) -> ModelInput:
    """The region is fitted as Ultralytics fits it. `size` is the one that the file or the manifest fixes."""
    spec = manifest.input
    if not size and spec.scale == 1 and (trained := re.findall(r"\d+", metadata.get("imgsz", ""))):
        size = (int(trained[-1]), int(trained[0]))
    # YOLO's own classifier crops the centre, which would leave the rest of the region unseen.
    usual = "letterbox" if size and manifest.task != "classification" and not _is_detr(metadata) else None
    width, height = size or (None, None)
    multiple = math.lcm(spec.size_multiple, _STRIDE)
    own = {"fit": spec.fit or usual, "size_multiple": multiple, "width": width, "height": height}
    return spec.model_copy(update=own)


def completed_output(metadata: Metadata, manifest: Manifest, raw: Mapping[str, Array]) -> ModelOutput:
    """Rows of six values come with several meanings, so the metadata or the manifest must say which."""
    output, in_rows = manifest.output, _table(raw, manifest)[2]
    if _is_detr(metadata):
        return output.model_copy(
            update={"boxes": output.boxes or "cxcywh", "normalised": output.normalised is not False}
        )
    end_to_end = "task" in metadata and (metadata.get("end2end") != "False" or _has_nms(metadata))
    if in_rows and not end_to_end and not output.boxes:
        raise ValueError(
            "its metadata does not say what the rows of its table hold. If a row is a box, a score and a class number, "
            f"set output.boxes in the manifest to {FORMATS}. {_EXPORT_AGAIN}"
        )
    return output


def lowest_score(onnx: bytes, metadata: Metadata) -> float:
    """An export with nms=True drops what scores under its `conf`, which is in its graph but not in its metadata."""
    return (score_limit(onnx) or _USUAL_CONF) if _has_nms(metadata) else 0


def _is_detr(metadata: Metadata) -> bool:
    """Older exports name no head, but their description begins with the network's name."""
    return "detr" in metadata.get("head", metadata.get("description", "").partition(" model")[0]).lower()


def _has_nms(metadata: Metadata) -> bool:
    return "'nms': True" in metadata.get("args", "")


def detections(raw: Mapping[str, Array], manifest: Manifest, size: tuple[int, int]) -> dict[str, Array]:
    """Masks stay as `coefficients` of `prototypes`, to be worked out only for what is reported."""
    table, prototypes, in_rows = _table(raw, manifest)
    outputs = _by_row(table) if in_rows else _by_anchor(table, manifest.classes)
    outputs = checked(outputs, manifest, size, manifest.output.boxes or ("xyxy" if in_rows else "cxcywh"))
    # Nothing keeps a weak candidate's corners in order.
    outputs["boxes"] = np.sort(outputs["boxes"].reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    return outputs | prototypes


def _table(raw: Mapping[str, Array], manifest: Manifest) -> tuple[Array, dict[str, Array], bool]:
    """The table, the prototypes if there are any, and whether each object is a row."""
    table, *rest = sorted((output.astype(np.float32, copy=False) for output in raw.values()), key=np.ndim)
    extra, classes = len(rest[0]) if rest else 0, len(manifest.classes)
    remedy = "set task: instances for an export with masks, and task: boxes for one without"
    if [output.ndim for output in (table, *rest)] == ([2, 3] if manifest.task == "instances" else [2]):
        in_rows = table.shape[1] == 6 + extra and not (table[:, 5] % 1).any()
        if in_rows or len(table) == 4 + classes + extra:
            return table, {"prototypes": rest[0]} if rest else {}, in_rows
        remedy = "list all of its classes in the manifest"
    shapes = " and ".join(str(output.shape) for output in raw.values())
    wanted = f"a YOLO export for {manifest.task} of {classes} classes"
    raise model_fault(f"outputs of the shape {shapes} are not those of {wanted}; {remedy}. {_EXPORT_AGAIN}")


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
    labels, anchors = np.nonzero((scores >= _FAINTEST_OTHER_CLASS) | (scores == best))
    return {
        "boxes": columns[:4, anchors].T,
        "scores": scores[labels, anchors],
        "labels": labels,
        "coefficients": columns[4 + len(classes) :, anchors].T,
        "best_scores": best,
    }
