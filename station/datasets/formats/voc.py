"""Reads Pascal VOC's XML, which has one file for each image, with roLabelImg's and Roboflow's extensions."""

import math
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from station.datasets.class_names import mark_name
from station.datasets.formats import shapes
from station.datasets.formats.annotation import Annotation, read_bytes, stated_size, unread_attributes
from station.datasets.formats.shapes import Size
from station.datasets.sample import MarkedDefect

_KNOWN = frozenset({"name", "bndbox", "robndbox", "polygon", "type", "truncated", "difficult", "rotation"})


def read_voc(path: Path) -> Annotation | None:
    """Returns None for an XML file that has nothing to do with labels."""
    try:
        root = fromstring(read_bytes(path).lstrip())
    except DefusedXmlException as error:
        raise ValueError("the file declares XML entities, which are not read. Export it again") from error
    except (ParseError, LookupError) as error:
        line = f" at line {error.position[0]}" if isinstance(error, ParseError) else ""
        raise ValueError(f"the file is not valid XML{line}. Export it again") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag == "annotations":
        raise ValueError("CVAT's own XML format is not read. Export as COCO or Pascal VOC, and remove this file")
    if root.tag != "annotation":
        return None
    size = None
    if (root.findtext("size/width") or "").strip():
        size = stated_size(*_numbers(root, "size/width", "size/height"))
    objects = {f"object {number}": partial(_draw, entry) for number, entry in enumerate(root.iter("object"), 1)}
    if not objects and root.find(".//bndbox") is not None:
        raise ValueError("the file has a <bndbox> outside any <object>")
    image = (root.findtext("filename") or "").strip()
    unread = unread_attributes(map(_attributes, root.iter("object")), _KNOWN)
    return Annotation(path, "voc", (path.stem,), image, size, objects, unread=unread)


def _attributes(entry: Element) -> dict[str, str]:
    """Returns the object's own elements, and the pairs of name and value that CVAT adds."""
    pairs = entry.findall("attributes/attribute")
    own = {child.tag: "".join(child.itertext()) for child in entry if not (pairs and child.tag == "attributes")}
    return own | {(pair.findtext("name") or "").strip().lower(): pair.findtext("value") or "" for pair in pairs}


def _draw(entry: Element, size: Size) -> list[MarkedDefect]:
    kind = mark_name(entry.findtext("name") or "")
    if (outline := entry.find("polygon")) is not None:
        values = [_number(each.tag, each.text) for each in outline.iter() if each.tag.startswith(("x", "y"))]
        return [shapes.polygon(kind, values, size)]
    if (turned := entry.find("robndbox")) is not None:
        x, y, width, height, angle = _numbers(turned, "cx", "cy", "w", "h", "angle")
        return [shapes.rotated_box(kind, (x, y), (width, height), math.degrees(angle), size)]
    left, top, right, bottom = _numbers(entry, "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
    if degrees := _number("rotation", _attributes(entry).get("rotation", "").strip() or "0"):
        centre, sides = ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top)
        return [shapes.rotated_box(kind, centre, sides, degrees, size)]
    return [shapes.box(kind, (left, top, right, bottom), size)]


def _numbers(parent: Element, *keys: str) -> list[float]:
    return [_number(key, parent.findtext(key)) for key in keys]


def _number(key: str, text: str | None) -> float:
    try:
        if math.isfinite(number := float(text or "")):
            return number
    except ValueError:
        pass
    raise ValueError(f"{key} is missing" if text is None else f"{key} is not a number: {text[:40]!r}")
