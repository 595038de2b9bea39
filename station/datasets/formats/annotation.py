"""Defines what a label file says about one image, and the helpers that all readers share."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError

from station.config import validation_problems
from station.datasets.formats.shapes import Size
from station.datasets.sample import MarkedDefect
from station.domain import Fault, InputError

# If an image has label files of several formats, the earlier format is preferred.
Format = Literal["labelme", "coco", "voc", "yolo", "masks", "unknown"]
Shape = Callable[[Size], list[MarkedDefect]]
T = TypeVar("T")
# These stop at the first error and copy no entry, because a list may have a million items.
Items = Annotated[list[T], Field(fail_fast=True)]
Entries = Items[InstanceOf[dict[str, Any]]]

MAX_JSON_BYTES = 512 * 2**20
# Each list or object takes 60 to 200 bytes of memory, though it may be only 2 bytes of the file.
MAX_JSON_CONTAINERS = 5_000_000
MAX_TEXT_BYTES = 16 * 2**20
MAX_MARKS = 10_000
MAX_COVER = 100
_NESTED = ("attributes", "flags")
_UNSET = ("", "0", "0.0", "false", "unspecified")
SPLIT_IT = "Export the labels in several smaller files"


@dataclass(frozen=True, eq=False)
class Annotation:
    """Holds what one label file says about one image. Its shapes are drawn once the image's size is known.

    `stems` are the names that the image may have, without extension, and `image` is the path that the file gives.
    `shapes` are keyed by their place in the file. `separate` means that the file tells touching defects apart. An
    `optional` file counts as a label file only if it has an image. `unread` names the attributes that the file sets and
    Station does not use.
    """

    file: Path
    format: Format
    stems: tuple[str, ...] = ()
    image: str = ""
    size: Size | None = None
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    flags: Mapping[str, bool] = field(default_factory=dict)
    separate: bool = False
    embedded: bool = False
    optional: bool = False
    problems: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def draw(self, image: Path, size: Size) -> list[MarkedDefect]:
        """Raises InputError with every shape that cannot be drawn."""
        if self.problems:
            raise InputError(*self.problems)
        if self.size not in (None, size):
            raise InputError(f"{self.file}: {_other_size(self.size or size, image, size)}")
        if len(self.shapes) > MAX_MARKS:
            raise InputError(f"{self.file}: {image.name} has more than the limit of {MAX_MARKS:,} shapes")
        marks: list[MarkedDefect] = []
        problems: list[str] = []
        room = MAX_COVER * size[0] * size[1]
        for place, shape in self.shapes.items():
            try:
                with errors_located_at(f"{self.file}: {place}" if place else self.file):
                    drawn = shape(size)
            except InputError as error:
                # A mask has no place in its file, and its problems name their own remedies.
                problems += [f"{each}. Correct or delete it" if place else each for each in error.problems]
                continue
            marks += drawn
            if (room := room - sum(mark.mask.size for mark in drawn if mark.mask is not None)) < 0:
                raise InputError(f"{self.file}: the outlines cover {image.name} over the limit of {MAX_COVER} times")
        if problems:
            raise InputError(*problems)
        return marks


class LabelFileModel(BaseModel):
    """Validates a piece of another tool's JSON file, and ignores the keys that Station does not need."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


@contextmanager
def errors_located_at(place: object) -> Iterator[None]:
    """Turns an error in a file's content into an InputError that names the place."""
    try:
        yield
    except ValidationError as invalid:
        raise InputError(f"{place}: {validation_problems(invalid)[0]}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: the file is not UTF-8 text. Save it with the encoding UTF-8") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: the file is not valid JSON at line {error.lineno}. Export it again") from error
    except RecursionError as error:
        raise InputError(f"{place}: the file is nested deeper than the limit of about 900 levels") from error
    except MemoryError as error:
        raise InputError(f"{place}: the file needs more memory than is free. {SPLIT_IT}") from error
    except Fault as fault:
        raise InputError(f"{place}: {fault.detail}") from fault
    except OSError as error:
        raise InputError(f"{place}: {error.strerror or error}") from error
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    if path.stat().st_size > limit:
        raise ValueError(f"the file is larger than the limit of {limit // 2**20} MiB")
    return path.read_bytes()


def read_lines(path: Path) -> list[str]:
    return read_bytes(path).decode("utf-8-sig").splitlines()


def read_json(path: Path) -> Any:
    data = read_bytes(path, MAX_JSON_BYTES)
    if data.count(b"[") + data.count(b"{") > MAX_JSON_CONTAINERS:
        raise ValueError(f"the file has more than {MAX_JSON_CONTAINERS:,} lists and objects. {SPLIT_IT}")
    return json.loads(data)


def unread_attributes(entries: Iterable[Mapping[str, Any]], known: Collection[str]) -> tuple[str, ...]:
    """Returns the keys that the entries set beyond the `known` ones, also inside `attributes` and `flags`."""
    names = {
        name
        for entry in entries
        for key, content in entry.items()
        for name, value in (content.items() if key in _NESTED and isinstance(content, dict) else [(key, content)])
        if name not in known and value and str(value).strip().lower() not in _UNSET
    }
    return tuple(sorted(names))


def stated_size(width: float | None, height: float | None) -> Size | None:
    """Some tools write 0 for a size that they do not know."""
    return (round(width), round(height)) if width and height else None


def _other_size(stated: Size, image: Path, size: Size) -> str:
    text = f"the labels are for an image of {stated[0]}x{stated[1]} px, but {image.name} is {size[0]}x{size[1]}"
    turned = " as shown, after any EXIF rotation" if stated == size[::-1] else ""
    return f"{text}{turned}. Use the image that was labelled, or label this one again"
