"""The outputs of YOLO's detect and segment exports."""

from collections.abc import Mapping

import numpy as np

from station.core.arrays import Array
from station.core.errors import Fault
from station.core.manifest import Manifest
from station.core.reasons import Reason


def detections(raw: Mapping[str, Array], manifest: Manifest) -> dict[str, Array]:
    """Masks stay as `coefficients` of `prototypes`, to be worked out only for what is reported."""
    table, *rest = sorted(raw.values(), key=np.ndim)
    if [output.ndim for output in (table, *rest)] != ([2, 3] if manifest.task == "instances" else [2]):
        raise _mismatch(raw, manifest)
    extra, classes = len(rest[0]) if rest else 0, len(manifest.classes)
    table = table.astype(np.float32, copy=False)
    if table.shape[1] == 6 + extra:
        outputs = _end_to_end(table)
    elif len(table) == 4 + classes + extra:
        outputs = _by_anchor(table, classes)
    else:
        raise _mismatch(raw, manifest)
    # Nothing keeps a weak candidate's corners in order.
    outputs["boxes"] = np.sort(outputs["boxes"].reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    return outputs | ({"prototypes": rest[0].astype(np.float32, copy=False)} if rest else {})


def _end_to_end(rows: Array) -> dict[str, Array]:
    """A row is x0, y0, x1, y1, score and class. The export has dropped whatever scored under its last row."""
    cut_off = rows[:, 4].min(keepdims=True) if len(rows) else np.zeros(1)
    return {
        "boxes": rows[:, :4],
        "scores": rows[:, 4],
        "labels": rows[:, 5],
        "coefficients": rows[:, 6:],
        "cut_off": cut_off,
    }


def _by_anchor(columns: Array, classes: int) -> dict[str, Array]:
    """A column is a centre, a size and a score for each class."""
    centres, sizes = columns[:2].T, columns[2:4].T
    scores = columns[4 : 4 + classes]
    return {
        "boxes": np.hstack([centres - sizes / 2, centres + sizes / 2]),
        "scores": scores.max(0),
        "labels": scores.argmax(0),
        "coefficients": columns[4 + classes :].T,
    }


def _mismatch(raw: Mapping[str, Array], manifest: Manifest) -> Fault:
    shapes = " and ".join(str(output.shape) for output in raw.values())
    wanted = f"a YOLO export for {manifest.task} of {len(manifest.classes)} classes"
    return Fault(Reason.MODEL_FAILED, f"outputs of the shape {shapes} are not those of {wanted}")
