"""Which reader a file goes to."""

import re
from dataclasses import replace
from pathlib import Path

from station.datasets.file_names import among_labels
from station.datasets.formats.annotation import Annotation, errors_located_at, read_json
from station.datasets.formats.class_lists import ClassLists, is_class_list
from station.datasets.formats.coco import read_coco
from station.datasets.formats.labelme import read_labelme
from station.datasets.formats.voc import read_voc
from station.datasets.formats.yolo import read_yolo
from station.datasets.reading.listing import FolderListing
from station.domain.errors import InputError
from station.system.image_folders import PARTS_FILE

CONVERT = f"export its labels as COCO, Pascal VOC, YOLO, Labelme or mask images, or write them in {PARTS_FILE}"
_NO_LABELS = re.compile(r"(readme.*|licen[sc]e|notes?|train|val|valid|trainval|test)\.txt", re.IGNORECASE)


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() in (".json", ".xml", ".txt") and not is_class_list(path)


def read_label_file(path: Path, legends: ClassLists, listing: FolderListing) -> list[Annotation]:
    """A file that cannot be read still claims its image, which is then never taken for good."""
    text = path.suffix.lower() == ".txt"
    expected = among_labels(listing.folders(path)) and not _NO_LABELS.fullmatch(path.name)
    try:
        with errors_located_at(path):
            if text:
                found = read_yolo(path, legends.of(path))
                return [replace(found, stray=False) if expected else found]
            if (known := _read_structured(path)) is not None:
                return known
    except InputError as error:
        return [Annotation(path, "unknown", (path.stem,), stray=text and not expected, problems=error.problems)]
    problem = f"{path}: is not Labelme, COCO or VOC, and is not read; {CONVERT}, and then remove this file"
    return [Annotation(path, "unknown", (path.stem,), stray=True, problems=(problem,))]


def _read_structured(path: Path) -> list[Annotation] | None:
    if path.suffix.lower() == ".xml":
        return [found] if (found := read_voc(path)) else None
    content = read_json(path)
    first = content[0] if isinstance(content, list) and content else content
    keys = first.keys() if isinstance(first, dict) else set()
    if isinstance(content, list):
        return read_coco(path, content) if "image_id" in keys else None
    if keys & {"shapes", "imagePath"}:
        return [read_labelme(path, content)]
    return (
        read_coco(path, content)
        if keys and (isinstance(content.get("images"), list) or {"annotations", "categories"} <= keys)
        else None
    )
