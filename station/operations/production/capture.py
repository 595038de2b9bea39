"""Listing and sorting the frames that the line has captured for training."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from station.config import StationContext
from station.datasets import means_good
from station.datasets.reading import label_of_capture_folder
from station.domain import Actor, InputError, OperationError
from station.store.audit import insert_audit_entry, open_audit_database
from station.store.images import (
    BAD,
    CAPTURE_FILE,
    GOOD,
    UNSORTED,
    captures_folder,
    checked_folder_name,
    image_names_by_folder,
    part_and_view,
    read_capture_info,
)
from station.system import is_image

_LABEL_FILES = (".json", ".txt", ".xml")

Place = tuple[str, ...]


@dataclass(frozen=True)
class SortedFrame:
    """One frame of a capture. `file` is its path there, `pile` is unsorted, good or bad, and `kind` a defect class."""

    file: str
    part: int | None
    view: str
    pile: str
    kind: str = ""


@dataclass(frozen=True)
class CapturedSet:
    """One capture. `files` has the images' names by their subfolders, and `lost` counts the parts without frames."""

    name: str
    folder: Path
    files: Mapping[Place, Sequence[str]]
    lost: int
    rendered: bool

    @cached_property
    def frames(self) -> tuple[SortedFrame, ...]:
        """All frames, in the order in which they were taken."""
        return tuple(self._frames_of(self.files))

    def pile(self, name: str, newest: int | None = None) -> list[SortedFrame]:
        return self._frames_of([place for place in self.files if _sorted_as(place)[0] == name], newest)

    @property
    def counts(self) -> dict[str, int]:
        counts = dict.fromkeys((UNSORTED, GOOD, BAD), 0)
        for place, files in self.files.items():
            counts[_sorted_as(place)[0]] += len(files)
        return counts

    @property
    def kinds(self) -> list[str]:
        return sorted({_sorted_as(place)[1] for place, files in self.files.items() if files} - {""})

    def _frames_of(self, places: Iterable[Place], newest: int | None = None) -> list[SortedFrame]:
        found = sorted(((place, name) for place in places for name in self.files[place]), key=_as_taken)
        return [_frame(place, name) for place, name in found[-(newest or len(found)) :]]


def capture_names(context: StationContext) -> list[str]:
    return sorted(marker.parent.name for marker in captures_folder(context).glob(f"*/{CAPTURE_FILE}"))


def open_capture(context: StationContext, name: str) -> CapturedSet:
    folder = _folder(context, name)
    facts = read_capture_info(folder)
    return CapturedSet(folder.name, folder, image_names_by_folder(folder), facts.lost, facts.rendered)


def captured_frame_file(context: StationContext, name: str, file: str) -> Path:
    """The path of an image inside the capture. It refuses any other file."""
    folder = _folder(context, name).resolve()
    with suppress(OSError, ValueError):
        path = (folder / file).resolve()
        if path.is_relative_to(folder) and is_image(path) and path.is_file():
            return path
    raise OperationError("no_such_frame", f"Capture {name} has no frame {file[:200]!r}. Somebody may have moved it")


def sort_frame(context: StationContext, actor: Actor, name: str, file: str, pile: str, kind: str = "") -> SortedFrame:
    """Moves a frame to a pile, with any label file beside it. Sorting it back undoes that."""
    source, folder = captured_frame_file(context, name, file), _folder(context, name).resolve()
    target = folder.joinpath(*_place(pile, kind), source.name)
    if not target.resolve().is_relative_to(folder):
        raise OperationError("bad_name", f"{target.parent} leads out of the capture")
    before, after = (_frame(path.parts[len(folder.parts) : -1], path.name) for path in (source, target))
    if target == source:
        return after
    labels = [source.with_suffix(suffix) for suffix in _LABEL_FILES if source.with_suffix(suffix).is_file()]
    with open_audit_database(context, write=True) as connection:
        if taken := [path.name for path in (source, *labels) if target.with_name(path.name).exists()]:
            raise OperationError("frame_exists", f"{target.parent} already holds a file {taken[0]}")
        insert_audit_entry(connection, actor, "capture.sort", name, before.file, after.file)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            for path in (source, *labels):
                path.rename(target.with_name(path.name))
        except OSError as error:
            raise OperationError("cannot_write", f"{error.filename}: {error.strerror}") from error
    return after


def _folder(context: StationContext, name: str) -> Path:
    folder = captures_folder(context)
    with suppress(OSError):
        if name in os.listdir(folder) and (folder / name / CAPTURE_FILE).exists():  # noqa: PTH208
            return folder / name
    raise OperationError("no_such_capture", f"{folder} holds no capture {name[:200]!r}")


def _place(pile: str, kind: str) -> Place:
    if pile not in (UNSORTED, GOOD, BAD):
        raise InputError(f"A frame can be sorted into {GOOD}, {BAD} or {UNSORTED}, not {pile[:40]!r}")
    if pile != BAD or not kind.strip():
        return (pile,)
    kind = checked_folder_name(kind).lower()
    if means_good(kind):
        raise OperationError("class_says_good", f"{kind!r} means a good part, so it cannot be a class of defect")
    return pile, kind


def _frame(place: Place, name: str) -> SortedFrame:
    return SortedFrame("/".join((*place, name)), *part_and_view(name), *_sorted_as(place))


def _as_taken(file: tuple[Place, str]) -> tuple[int, str, tuple[Place, str]]:
    part, view = part_and_view(file[1])
    return part or 0, view, file


def _sorted_as(place: Place) -> tuple[str, str]:
    """The pile that these subfolders stand for, and a bad frame's defect class."""
    label = label_of_capture_folder(place)
    pile = UNSORTED if label is None else GOOD if label == GOOD else BAD
    return pile, label if label and label != pile else ""
