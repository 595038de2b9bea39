"""COCO's JSON, one file for many images: boxes, polygons, and masks as either kind of run lengths."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pycocotools import mask as rle
from pydantic import Field

from station.core.arrays import Array
from station.dataset import shapes
from station.dataset.formats.annotation import Annotation, Entry, Shape, stated_size
from station.dataset.names import mark_name
from station.dataset.sample import Mark
from station.dataset.shapes import Size

# The C decoder trusts its input.
_COMPRESSED = re.compile("(?:[P-o]{0,5}[0-O])++")


class _Image(Entry):
    id: str
    file_name: Annotated[str, Field(min_length=1)]
    width: float | None = None
    height: float | None = None


class _Category(Entry):
    id: str
    name: str


class _File(Entry):
    images: list[_Image]
    annotations: list[dict[str, Any]]
    categories: list[_Category] = []  # noqa: RUF012


class _Runs(Entry):
    size: tuple[int, int]
    counts: str | list[Annotated[int, Field(ge=0, le=2**32)]]


class _Attributes(Entry):
    rotation: float = 0


class _Object(Entry):
    category_id: str
    bbox: list[float] | None = None
    segmentation: Any = None
    attributes: _Attributes | None = None


class _Polygons(Entry):
    segmentation: list[list[float]]


def read_coco(path: Path, content: object) -> list[Annotation]:
    if isinstance(content, list):
        raise ValueError("is a COCO results list: a model's predictions, with no list of images; export the labels")
    file = _File.model_validate(content)
    names = {category.id: category.name for category in file.categories}
    by_image: dict[str, dict[str, Shape]] = defaultdict(dict)
    for number, entry in enumerate(file.annotations, 1):
        by_image[str(entry.get("image_id"))][f"annotation {number}"] = partial(_draw, entry, names)
    ids = {image.id for image in file.images}
    if len(ids) < len(file.images) or any(names[category.id] != category.name for category in file.categories):
        raise ValueError("two images or two categories have the same id")
    if lost := [image_id for image_id in by_image if image_id not in ids]:
        raise ValueError(f"{next(iter(by_image[lost[0]]))}: image_id {lost[0]!r} is not among the images")
    return [
        Annotation(path, "coco", (), image.file_name, size, by_image[image.id], separate=True)
        for image in file.images
        for size in [stated_size(image.width, image.height)]
    ]


def _draw(entry: dict[str, Any], names: dict[str, str], size: Size) -> list[Mark]:
    found = _Object.model_validate(entry)
    if found.category_id not in names:
        raise ValueError(f"category_id {found.category_id!r} is not among the categories")
    kind, outline = mark_name(names[found.category_id]), found.segmentation
    if outline and isinstance(outline, dict):
        return [shapes.bitmap(kind, _unpack(_Runs.model_validate(outline), size), (0, 0), size)]
    if outline and outline != [[]]:
        flat = isinstance(outline, list) and not isinstance(outline[0], list)
        pieces = _Polygons(segmentation=[outline] if flat else outline).segmentation
        return [shapes.united(shapes.polygon(kind, piece, size) for piece in pieces)]
    if not found.bbox or len(found.bbox) != 4 or min(found.bbox[2:]) < 0:
        raise ValueError("has no segmentation, and no bbox of x, y, width and height")
    x, y, width, height = found.bbox
    if found.attributes and (degrees := found.attributes.rotation):
        return [shapes.turned_box(kind, (x + width / 2, y + height / 2), (width, height), degrees, size)]
    return [shapes.box(kind, (x, y, x + width, y + height), size)]


def _unpack(runs: _Runs, size: Size) -> Array:
    if runs.size != size[::-1]:
        raise ValueError(f"the mask is {runs.size[1]}x{runs.size[0]} px, but its image is {size[0]}x{size[1]}")
    if isinstance(runs.counts, list):
        if sum(runs.counts) == size[0] * size[1]:
            return np.repeat(np.arange(len(runs.counts)) % 2 == 1, runs.counts).reshape(size).T
    elif _COMPRESSED.fullmatch(runs.counts):
        pixels: Array = rle.decode({"size": list(runs.size), "counts": runs.counts})
        # Runs that stop short leave the rest of the array as the memory was.
        if rle.encode(pixels)["counts"].decode() == runs.counts:
            return pixels
    raise ValueError("the mask's run lengths do not add up to its size")
