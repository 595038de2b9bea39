"""Reads the JSON of Labelme and X-AnyLabeling, which has one file for each image."""

import base64
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from station.datasets.class_names import class_name, mark_name
from station.datasets.formats import shapes
from station.datasets.formats.annotation import (
    Annotation,
    Entries,
    Items,
    LabelFileModel,
    stated_size,
    unread_attributes,
)
from station.datasets.formats.masks import decode_mask
from station.datasets.formats.shapes import Size
from station.datasets.sample import MarkedDefect
from station.system import decode_frame

_DRAW = {
    "polygon": shapes.polygon,
    "rotation": shapes.polygon,
    "oriented_rectangle": shapes.polygon,
    "quadrilateral": shapes.polygon,
    "rectangle": shapes.box,
    "circle": shapes.circle,
    "line": shapes.line,
    "linestrip": shapes.line,
    "point": shapes.dots,
    "points": shapes.dots,
}
# The corners of a turned box already show its `direction`, and `difficult` or hidden shapes count like any other.
_KNOWN = frozenset({"label", "points", "shape_type", "mask", "group_id", "direction", "difficult", "visible"})


class _LabelmeShape(LabelFileModel):
    label: str
    points: Items[tuple[float, float]]
    shape_type: str | None = None
    mask: str | None = None


class _LabelmeFile(LabelFileModel):
    shapes: Entries
    flags: dict[str, bool] | None = None
    imagePath: str | None = None
    imageData: str | None = None
    imageWidth: float | None = None
    imageHeight: float | None = None


def read_labelme(path: Path, content: object) -> Annotation:
    file = _LabelmeFile.model_validate(content)
    size = stated_size(file.imageWidth, file.imageHeight)
    if size is None and file.imageData:
        height, width = decode_frame(np.frombuffer(base64.b64decode(file.imageData), np.uint8)).shape
        size = width, height
    groups = defaultdict(list)
    for number, shape in enumerate(file.shapes, 1):
        group = shape.get("group_id")
        label = "".join(str(shape.get("label")).lower().split())
        groups[f"shape {number}" if group is None else f"group {group!r} of {label!r}"].append(shape)
    return Annotation(
        path,
        "labelme",
        (path.stem,),
        file.imagePath or "",
        size,
        {place: partial(_draw_group, members) for place, members in groups.items()},
        {class_name(flag): value for flag, value in (file.flags or {}).items()},
        separate=any(shape.get("group_id") is not None for shape in file.shapes),
        embedded=bool(file.imageData),
        unread=unread_attributes(file.shapes, _KNOWN),
    )


def _draw_group(members: list[dict[str, Any]], size: Size) -> list[MarkedDefect]:
    return [shapes.union(_draw(_LabelmeShape.model_validate(member), size) for member in members)]


def _draw(shape: _LabelmeShape, size: Size) -> MarkedDefect:
    kind, form = mark_name(shape.label), shape.shape_type or "polygon"
    if form == "mask":
        if not shape.mask or not shape.points:
            raise ValueError("a shape of type mask needs its mask and its points")
        return shapes.bitmap(kind, decode_mask(base64.b64decode(shape.mask)), np.min(shape.points, 0) // 1, size)
    if form not in _DRAW:
        raise ValueError(f"the shape type {form!r} is not one of {', '.join(_DRAW)} or mask")
    return _DRAW[form](kind, shape.points, size)
