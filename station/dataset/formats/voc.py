"""Pascal VOC's XML, one file for each image, with roLabelImg's turned boxes and Roboflow's polygons."""

import math
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from station.dataset import shapes
from station.dataset.formats.annotation import Annotation, read_bytes, stated_size
from station.dataset.names import mark_name
from station.dataset.sample import Mark
from station.dataset.shapes import Size


def read_voc(path: Path) -> Annotation | None:
    """None for XML that has nothing to do with labels."""
    try:
        root = fromstring(read_bytes(path).lstrip())
    except DefusedXmlException as error:
        raise ValueError("declares XML entities, which are not read") from error
    except (ParseError, LookupError) as error:
        raise ValueError(f"is not valid XML ({error})") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag == "annotations":
        raise ValueError("is not Pascal VOC; from CVAT, export as COCO or Pascal VOC")
    if root.tag != "annotation":
        return None
    size = None
    if (root.findtext("size/width") or "").strip():
        size = stated_size(*_numbers(root, "size/width", "size/height"))
    objects = {f"object {number}": partial(_draw, entry) for number, entry in enumerate(root.iter("object"), 1)}
    if not objects and root.find(".//bndbox") is not None:
        raise ValueError("has a <bndbox> outside any <object>")
    return Annotation(path, "voc", (path.stem,), (root.findtext("filename") or "").strip(), size, objects)


def _draw(entry: Element, size: Size) -> list[Mark]:
    kind = mark_name(entry.findtext("name") or "")
    if (outline := entry.find("polygon")) is not None:
        values = [_number(element.tag, element.text) for element in outline if element.tag.startswith(("x", "y"))]
        return [shapes.polygon(kind, values, size)]
    if (turned := entry.find("robndbox")) is not None:
        x, y, width, height, angle = _numbers(turned, "cx", "cy", "w", "h", "angle")
        return [shapes.turned_box(kind, (x, y), (width, height), math.degrees(angle), size)]
    return [shapes.box(kind, _numbers(entry, "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax"), size)]


def _numbers(parent: Element, *keys: str) -> list[float]:
    return [_number(key, parent.findtext(key)) for key in keys]


def _number(key: str, text: str | None) -> float:
    try:
        if math.isfinite(number := float(text or "")):
            return number
    except ValueError:
        pass
    raise ValueError(f"{key} is missing" if text is None else f"{key} is not a number: {text[:40]!r}")
