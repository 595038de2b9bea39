"""Reads the files that give names to the class numbers of YOLO labels and of masks."""

import csv
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic import ConfigDict, field_validator

from station.config import Name, Section, YamlFile
from station.datasets.class_names import IGNORE_LABEL, may_name_background
from station.datasets.file_names import name_key
from station.datasets.formats.annotation import errors_located_at, read_bytes, read_lines
from station.domain import InputError
from station.system import is_image, is_image_name

ClassList = dict[int, str]

COLOUR = 1 << 24
_LISTS = re.compile(r"(classes|class_names|label_names|labels|labelmap)\.txt|.*\.names|_classes\.csv")
_NAMES_KEY = re.compile(rb"(?:^|[\r\n])[^\w\s]{0,4}names\W? {0,40}:")
_NUMBERED = re.compile(r"(\d{1,5})(?: *[,;:=\t]\s*| +)(\S.*)")
_SIZE = re.compile(r"\d+ +(mm|cm|µm|um|px)\b")
_COLOURED = re.compile(r"([^:]+):(\d+),(\d+),(\d+):.*")


class _YoloDatasetFile(Section):
    model_config = ConfigDict(extra="ignore")
    names: dict[int, Name]

    @field_validator("names", mode="before")
    @classmethod
    def _numbered(cls, names: object) -> object:
        return dict(enumerate(names)) if isinstance(names, list) else names


class ClassLists:
    """Holds a folder's lists of classes. A label file uses the nearest one above it, or else the only one.

    `files` are those that were read, or have a problem. A table that is only named like a list is not among them.
    """

    def __init__(self, files: Sequence[Path]) -> None:
        self.problems: list[str] = []
        self.files: set[Path] = set()
        self._by_folder: dict[Path, ClassList] = {}
        images = {name_key(file.stem) for file in files if is_image(file)}
        for path in sorted(filter(is_class_list, files), key=lambda path: path.suffix.lower() == ".txt"):
            try:
                with errors_located_at(path):
                    class_list = _read(path, images)
            except InputError as error:
                self.problems += error.problems
                self.files.add(path)
                continue
            if class_list and self._by_folder.setdefault(path.parent, class_list) == class_list:
                self.files.add(path)
        first, *others = self._by_folder.values() or [{}]
        self._only = first if all(other == first for other in others) else {}

    def of(self, file: Path) -> ClassList:
        return next((self._by_folder[folder] for folder in file.parents if folder in self._by_folder), self._only)


def is_class_list(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") or bool(_LISTS.fullmatch(path.name.lower()))


def colour_number(red: int, green: int, blue: int) -> int:
    """A grey is its own value, as in a grey mask."""
    return red if red == green == blue else COLOUR | red << 16 | green << 8 | blue


def _read(path: Path, images: Collection[str]) -> ClassList:
    if path.suffix.lower() in (".yaml", ".yml"):
        if not _NAMES_KEY.search(read_bytes(path)):
            return {}
        return YamlFile(path).read(_YoloDatasetFile).names
    lines = [line.strip() for line in read_lines(path) if line.strip() and not line.startswith("#")]
    if any(_is_about_an_image(line, images) for line in lines):
        return {}
    if path.suffix.lower() == ".csv":
        return _pixel_values(lines)
    numbered = {int(match[1]): match[2] for line in lines if (match := _NUMBERED.fullmatch(line))}
    # Names such as `5 mm hole` start with a number too.
    if len(numbered) == len(lines) and min(numbered, default=0) < 2 and not any(map(_SIZE.match, lines)):
        return numbered
    # Labelme numbers its list from -1.
    lines = lines[1:] if lines[:1] == [IGNORE_LABEL] else lines
    coloured = [match for line in lines if (match := _COLOURED.fullmatch(line))]
    if not coloured and any("\t" in line for line in lines):
        return {}
    colours = {colour_number(*map(int, match.groups()[1:])): match[1] for match in coloured}
    return dict(enumerate([match[1] for match in coloured] or lines)) | colours


def _pixel_values(lines: list[str]) -> ClassList:
    """Reads Roboflow's list, also after a spreadsheet has saved it."""
    wrong = ValueError("this is not a list of classes. Write the row 'Pixel Value, Class', then rows like '1, crack'")
    try:
        table = csv.reader(lines, delimiter=max(",;\t", key="".join(lines[:1]).count), skipinitialspace=True)
        header, *rows = filter(None, ([cell.strip() for cell in row if cell.strip()] for row in table))
        class_list = {int(number): name for number, name in rows}
    except (ValueError, csv.Error) as error:
        raise wrong from error
    if not header[0].lower().startswith("pixel value"):
        raise wrong
    if 0 in class_list and not may_name_background(class_list[0]):
        raise ValueError(f"the value 0 is called {class_list[0]!r}, but must be the background. Call it background")
    return class_list


def _is_about_an_image(line: str, images: Collection[str]) -> bool:
    """Whether the line is a row of a table, such as `0017 1` or `a.png,crack`, and so is no class name."""
    first, *others = cells = re.split(r"""[\s,;"']+""", name_key(line))
    # A short number is more likely that of a class, even where an image is called so.
    is_id = first in images and not first.isalpha() and (len(first) > 2 or not first.isdigit())
    return any(map(is_image_name, cells)) or (bool(others) and (is_id or "".join(cells).isdigit()))
