"""Reads COCO's JSON, which has one file for many images. It holds boxes, polygons and run-length masks."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pycocotools import mask as rle
from pydantic import ConfigDict, Field

from station.datasets.class_names import mark_name
from station.datasets.formats import shapes
from station.datasets.formats.annotation import (
    SPLIT_IT,
    Annotation,
    Entries,
    Items,
    LabelFileModel,
    stated_size,
    unread_attributes,
)
from station.datasets.formats.shapes import Size
from station.datasets.sample import MarkedDefect
from station.domain import Array

MAX_IMAGES = 500_000
# The C decoder trusts its input.
_COMPRESSED = re.compile("(?:[P-o]{0,5}[0-O])++")
_KNOWN = frozenset({"id", "image_id", "category_id", "bbox", "segmentation", "area", "iscrowd", "rotation"})
_KNOWN_OF_IMAGES = frozenset({"license", "date_captured", "coco_url", "flickr_url", "path", "extra"})
_STRAY_POINTS = "A piece of an outline has fewer than 3 points, and is left out"


class _CocoImage(LabelFileModel):
    model_config = ConfigDict(extra="allow")
    id: str
    file_name: Annotated[str, Field(min_length=1)]
    width: float | None = None
    height: float | None = None


class _CocoCategory(LabelFileModel):
    id: str
    name: str


class _CocoFile(LabelFileModel):
    images: Items[_CocoImage]
    annotations: Entries
    categories: Items[_CocoCategory] = []  # noqa: RUF012


class _CocoRunLengths(LabelFileModel):
    size: tuple[int, int]
    counts: str | Items[Annotated[int, Field(ge=0, le=2**32)]]


class _CocoAttributes(LabelFileModel):
    rotation: float = 0


class _CocoObject(LabelFileModel):
    category_id: str
    bbox: Items[float] | None = None
    segmentation: Any = None
    attributes: _CocoAttributes | None = None
    rotation: float | None = None


class _CocoPolygons(LabelFileModel):
    segmentation: Items[Items[float]]


def read_coco(path: Path, content: object) -> list[Annotation]:
    if isinstance(content, list):
        raise ValueError("the file holds a model's predictions (a COCO results list). Export the labels instead")
    if isinstance(content, dict) and isinstance(images := content.get("images"), list) and len(images) > MAX_IMAGES:
        raise ValueError(f"the file lists more than {MAX_IMAGES:,} images. {SPLIT_IT}")
    file = _CocoFile.model_validate(content)
    names = {category.id: category.name for category in file.categories}
    by_image: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for number, entry in enumerate(file.annotations, 1):
        by_image[str(entry.get("image_id"))][f"annotation {number}"] = entry
    ids = {image.id for image in file.images}
    if len(ids) < len(file.images) or any(names[category.id] != category.name for category in file.categories):
        raise ValueError("two images or two categories have the same id. Export the labels again")
    if lost := [image_id for image_id in by_image if image_id not in ids]:
        raise ValueError(f"{next(iter(by_image[lost[0]]))}: image_id {lost[0]!r} is not among the images. Delete it")
    return [
        Annotation(
            path,
            "coco",
            image=image.file_name,
            size=stated_size(image.width, image.height),
            shapes={place: partial(_draw, entry, names) for place, entry in entries.items()},
            separate=True,
            unread=unread_attributes(entries.values(), _KNOWN)
            + unread_attributes([image.model_extra or {}], _KNOWN_OF_IMAGES),
            notes=(_STRAY_POINTS,) if any(map(_has_stray_points, entries.values())) else (),
        )
        for image in file.images
        for entries in [by_image[image.id]]
    ]


def _pieces(outline: Any) -> Any:
    """Some tools write a single polygon without the list around it."""
    return [outline] if outline and isinstance(outline, list) and not isinstance(outline[0], list) else outline or []


def _is_stray(piece: object) -> bool:
    return isinstance(piece, list) and len(piece) in (2, 4)


def _has_stray_points(entry: dict[str, Any]) -> bool:
    pieces = _pieces(entry.get("segmentation"))
    return isinstance(pieces, list) and any(map(_is_stray, pieces))


def _draw(entry: dict[str, Any], names: dict[str, str], size: Size) -> list[MarkedDefect]:
    found = _CocoObject.model_validate(entry)
    if found.category_id not in names:
        raise ValueError(f"category_id {found.category_id!r} is not among the categories")
    kind, outline = mark_name(names[found.category_id]), found.segmentation
    if outline and isinstance(outline, dict):
        return [shapes.bitmap(kind, _unpack(_CocoRunLengths.model_validate(outline), size), (0, 0), size)]
    polygons = _CocoPolygons(segmentation=_pieces(outline)).segmentation
    if pieces := [piece for piece in polygons if piece and not _is_stray(piece)]:
        return [shapes.union(shapes.polygon(kind, piece, size) for piece in pieces)]
    if not found.bbox or len(found.bbox) != 4 or min(found.bbox[2:]) < 0:
        raise ValueError("it has no outline of 3 or more points, and no bbox of x, y, width and height")
    x, y, width, height = found.bbox
    if degrees := (found.attributes and found.attributes.rotation) or found.rotation:
        return [shapes.rotated_box(kind, (x + width / 2, y + height / 2), (width, height), degrees, size)]
    return [shapes.box(kind, (x, y, x + width, y + height), size)]


def _unpack(runs: _CocoRunLengths, size: Size) -> Array:
    if runs.size != size[::-1]:
        raise ValueError(f"the mask is {runs.size[1]}x{runs.size[0]} px, but its image is {size[0]}x{size[1]}")
    if isinstance(runs.counts, list):
        if sum(runs.counts) == size[0] * size[1]:
            return np.repeat(np.arange(len(runs.counts)) % 2 == 1, runs.counts).reshape(size).T
    elif _COMPRESSED.fullmatch(runs.counts):
        pixels: Array = rle.decode({"size": list(runs.size), "counts": runs.counts})
        # If the runs end too early, the decoder leaves the rest of the array uninitialised.
        if rle.encode(pixels)["counts"].decode() == runs.counts:
            return pixels
    raise ValueError("the mask's run lengths do not add up to its size")
