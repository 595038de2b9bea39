"""Chooses the reader for a label file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from station.datasets.file_names import is_label_folder
from station.datasets.formats.annotation import Annotation, errors_located_at, read_json
from station.datasets.formats.class_lists import ClassLists, is_class_list
from station.datasets.formats.coco import read_coco
from station.datasets.formats.labelme import read_labelme
from station.datasets.formats.voc import read_voc
from station.datasets.formats.yolo import read_yolo
from station.domain import InputError
from station.system import PARTS_FILE

CONVERT = f"export its labels as COCO, Pascal VOC, YOLO, Labelme or mask images, or write them in {PARTS_FILE}"
_NO_LABELS = re.compile(r"(readme.*|licen[sc]e|notes?|train|val|valid|trainval|test)\.txt", re.IGNORECASE)


def is_label_file(path: Path) -> bool:
    return path.suffix.lower() in (".json", ".xml", ".txt") and not is_class_list(path)


def read_label_file(path: Path, class_lists: ClassLists, folders: Sequence[str]) -> list[Annotation]:
    """A file that cannot be read still claims its image, which is then never taken for good."""
    text = path.suffix.lower() == ".txt"
    expected = is_label_folder(folders) and not _NO_LABELS.fullmatch(path.name)
    try:
        with errors_located_at(path):
            if text:
                found = read_yolo(path, class_lists.of(path))
                return [replace(found, optional=False) if expected else found]
            if (known := _read_structured(path)) is not None:
                return known
    except InputError as error:
        return [Annotation(path, "unknown", (path.stem,), optional=text and not expected, problems=error.problems)]
    problem = f"{path}: the file is not Labelme, COCO or VOC. Remove it, and {CONVERT}"
    return [Annotation(path, "unknown", (path.stem,), optional=True, problems=(problem,))]


def _read_structured(path: Path) -> list[Annotation] | None:
    if path.suffix.lower() == ".xml":
        return [found] if (found := read_voc(path)) else None
    match content := read_json(path):
        case {"shapes": _} | {"imagePath": _}:
            return [read_labelme(path, content)]
        case {"images": list()} | {"annotations": _, "categories": _} | [{"image_id": _}, *_]:
            return read_coco(path, content)
    return None
