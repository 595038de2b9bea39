"""Reads YOLO's text, which has one file for each image. A row is a class number, and then a box or a polygon."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from station.datasets.class_names import mark_name
from station.datasets.formats import shapes
from station.datasets.formats.annotation import Annotation, read_lines
from station.datasets.formats.shapes import Size
from station.datasets.sample import MarkedDefect

_ROW = re.compile(r"\s*\d+(\.0*)?(\s+[-+.\de]+){4}", re.ASCII)
_OVERHANG = 0.1


def read_yolo(path: Path, names: Mapping[int, str]) -> Annotation:
    rows = {f"line {number}": row for number, row in enumerate(read_lines(path), 1) if row.strip()}
    drawn = {place: partial(_draw, row, names) for place, row in rows.items()}
    optional = not any(_ROW.match(row) for row in rows.values())
    return Annotation(path, "yolo", (path.stem,), shapes=drawn, separate=True, optional=optional)


def _draw(row: str, names: Mapping[int, str], size: Size) -> list[MarkedDefect]:
    try:
        number, *values = (float(word) for word in row.split())
    except ValueError:
        raise ValueError(f"this is not a row of numbers with spaces between them: {row[:60]!r}") from None
    if not number.is_integer() or number < 0 or (names and number not in names):
        listed = f". The list of classes has the numbers {min(names)} to {max(names)}" if names else ""
        raise ValueError(f"{number:g} is not the number of a class{listed}")
    if len(values) % 2 or len(values) < 4:
        raise ValueError(f"{len(values)} numbers follow the class. A box has 4, and a polygon has 2 for each corner")
    points = np.reshape(values, (-1, 2))
    if not (np.abs(points - 0.5) <= 0.5 + _OVERHANG).all() or (len(points) == 2 and points[1].min() < 0):
        raise ValueError("the coordinates must be shares of the image's size, from 0 to 1")
    kind = mark_name(names.get(int(number), f"class {number:.0f}"))
    if len(points) > 2:
        return [shapes.polygon(kind, points * size, size)]
    centre, sides = points * size
    return [shapes.box(kind, (centre - sides / 2, centre + sides / 2), size)]
