"""The files that name the class numbers of YOLO labels and of masks."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import ConfigDict, field_validator

from station.core.errors import InputError
from station.core.yamlfile import Name, Section, YamlFile
from station.dataset.formats.annotation import blaming, read_bytes, read_lines
from station.dataset.names import IGNORE

Legend = dict[int, str]

COLOUR = 1 << 24
_LISTS = re.compile(r"(classes|class_names|label_names|labels|labelmap)\.txt|.*\.names|_classes\.csv")
_NAMES_KEY = re.compile(rb"(?:^|[\r\n])[^\w\s]{0,4}names\W? {0,40}:")
_COLOURED = re.compile(r"([^:]+):(\d+),(\d+),(\d+):.*")


class _Dataset(Section):
    model_config = ConfigDict(extra="ignore")
    names: dict[int, Name]

    @field_validator("names", mode="before")
    @classmethod
    def _numbered(cls, names: object) -> object:
        return dict(enumerate(names)) if isinstance(names, list) else names


class Legends:
    """A label file takes the names from the nearest folder above it, or else the only ones in the set."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.problems: list[str] = []
        self._by_folder: dict[Path, Legend] = {}
        for path in sorted(filter(is_legend, files), key=lambda path: path.suffix.lower() == ".txt"):
            try:
                with blaming(path):
                    if legend := _read(path):
                        self._by_folder.setdefault(path.parent, legend)
            except InputError as error:
                self.problems += error.problems
        legends = list(self._by_folder.values())
        self._only = legends[0] if legends and all(legend == legends[0] for legend in legends) else {}

    def of(self, file: Path) -> Legend:
        return next((self._by_folder[folder] for folder in file.parents if folder in self._by_folder), self._only)


def is_legend(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") or bool(_LISTS.fullmatch(path.name.lower()))


def colour_number(red: int, green: int, blue: int) -> int:
    """A grey is its own value, as in a grey mask."""
    return red if red == green == blue else COLOUR | red << 16 | green << 8 | blue


def _read(path: Path) -> Legend:
    if path.suffix.lower() in (".yaml", ".yml"):
        if not _NAMES_KEY.search(read_bytes(path)):
            return {}
        return YamlFile(path).read(_Dataset).names
    lines = [line.strip() for line in read_lines(path) if line.strip() and not line.startswith("#")]
    if path.suffix.lower() == ".csv":
        if not lines or not lines[0].lower().startswith("pixel value"):
            raise ValueError("labels in this form are not read; from Roboflow, export class folders")
        return {int(number): name for number, name in csv.reader(lines[1:])}
    # Labelme numbers its list from -1.
    lines = lines[1:] if lines[:1] == [IGNORE] else lines
    coloured = [match for line in lines if (match := _COLOURED.fullmatch(line))]
    colours = {colour_number(*map(int, match.groups()[1:])): match[1] for match in coloured}
    return dict(enumerate([match[1] for match in coloured] or lines)) | colours
