"""What its label files say of one photograph, before its label is decided."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from station.datasets.class_names import (
    BACKGROUND,
    IGNORE_LABEL,
    has_defect_word,
    means_defective,
    means_good,
    means_no_defect,
    words_of,
)
from station.datasets.file_names import among_labels, bare_name, is_named, is_numbered, meaning
from station.datasets.formats.annotation import Annotation, Format
from station.datasets.formats.masks import UNNAMED
from station.datasets.reading.listing import FolderListing
from station.datasets.reading.mask_detection import ImageTraits
from station.datasets.sample import MarkedDefect
from station.domain.errors import InputError
from station.system.image_folders import SUFFIXES


@dataclass(frozen=True)
class AnnotatedImage:
    """`source` is the label file that the marks come from. `ignored` says that it asks for something to be left out.

    `dropped` names the marks that are no defects. `masked` says that one of the image's masks is not empty.
    `unread` and `notes` come from all its label files. `guessed` are classes that a mask's folder or name gave.
    """

    image: Path
    picture: ImageTraits
    source: Annotation | None = None
    marks: tuple[MarkedDefect, ...] = ()
    ignored: bool = False
    problems: tuple[str, ...] = ()
    dropped: frozenset[str] = frozenset()
    masked: bool = False
    unread: tuple[str, ...] = ()
    notes: tuple[tuple[str, Path], ...] = ()
    guessed: frozenset[str] = frozenset()


def class_folders(masks: Iterable[Path], photographs: Iterable[Path], listing: FolderListing) -> frozenset[str]:
    """The defects that the masks are sorted by, as in masks_crack and masks_dent. A single such folder is no class."""
    names = [{meaning(name) for file in files for name in listing.folders(file)} for files in (masks, photographs)]
    kinds = frozenset(name for name in names[0] - names[1] if has_defect_word(name))
    return kinds if len(kinds) > 1 else frozenset()


def merge_annotations(
    image: Path, picture: ImageTraits, annotations: list[Annotation], listing: FolderListing, kinds: Collection[str]
) -> AnnotatedImage:
    """Where several formats label an image, one is an export of another, so only the richest counts.

    `kinds` are the set's `class_folders`.
    """
    if picture.problems:
        return AnnotatedImage(
            image, picture, problems=(*picture.problems, *(p for a in annotations for p in a.problems))
        )
    readings = [_draw(image, picture, annotation, listing, kinds) for annotation in annotations]
    if problems := [problem for reading in readings for problem in reading.problems]:
        return AnnotatedImage(image, picture, problems=tuple(problems))
    if not readings:
        return AnnotatedImage(image, picture)
    best = replace(
        max(readings, key=_richness),
        masked=any(reading.masked for reading in readings),
        unread=tuple(name for annotation in annotations for name in annotation.unread),
        notes=tuple((note, annotation.file) for annotation in annotations for note in annotation.notes),
    )
    peers = [reading for reading in readings if _format(reading) == _format(best)]
    if _format(best) == "masks":
        marks = _distinct([mark for reading in peers for mark in reading.marks])
        boxes = [mark for reading in readings if _format(reading) != "masks" for mark in reading.marks]
        guessed = frozenset(kind for reading in peers for kind in reading.guessed)
        return replace(best, marks=tuple(_named_by(boxes, mark) for mark in marks), guessed=guessed)
    if len(set(map(_outline, peers))) > 1:
        files = " and ".join(str(reading.source.file) for reading in peers if reading.source)
        return AnnotatedImage(
            image, picture, problems=(f"{image}: is labelled differently by {files}; remove one of them",)
        )
    return best


def _draw(
    image: Path, picture: ImageTraits, annotation: Annotation, listing: FolderListing, kinds: Collection[str]
) -> AnnotatedImage:
    try:
        drawn = annotation.draw(image, picture.size)
    except InputError as error:
        return AnnotatedImage(image, picture, problems=error.problems)
    guessed: frozenset[str] = frozenset()
    if annotation.format == "masks" and (kind := _mask_class(annotation.file, image, listing, kinds)):
        guessed = frozenset(kind for mark in drawn if mark.kind.startswith(UNNAMED) and kind not in BACKGROUND)
        if guessed and means_good(kind):
            remedy = "remove it if it shows the good surface, and otherwise name it after the defect"
            return AnnotatedImage(
                image, picture, problems=(f"{annotation.file}: is called {kind}, but is not empty; {remedy}",)
            )
        drawn = [replace(mark, kind=kind) if mark.kind.startswith(UNNAMED) else mark for mark in drawn]
    dropped = frozenset(filter(means_no_defect, {mark.kind for mark in drawn}))
    marks = tuple(mark for mark in drawn if mark.kind not in (IGNORE_LABEL, *dropped))
    ignored = (any(mark.kind == IGNORE_LABEL for mark in drawn) and not marks) or annotation.flags.get(
        IGNORE_LABEL, False
    )
    masked = annotation.format == "masks" and bool(drawn)
    return AnnotatedImage(image, picture, annotation, marks, ignored, dropped=dropped, masked=masked, guessed=guessed)


def _mask_class(mask: Path, image: Path, listing: FolderListing, kinds: Collection[str]) -> str | None:
    """The class of masks/crack/a.png or a_crack_mask.png, where neither the image's folders nor parts.csv name one."""
    *above, name = ("", *listing.folders(mask))
    own = is_named(name) and meaning(name) not in map(meaning, listing.folders(image))
    in_folder_of_image = words_of(name) == words_of(image.stem)
    if not own or not among_labels(above) or in_folder_of_image:
        words, start = bare_name(mask.stem), bare_name(image.stem)
        rest = words[len(start) :] if words[: len(start)] == start else ()
        name = " ".join(word for word in rest if f".{word}" not in SUFFIXES)
        if is_numbered(name):
            name = " ".join(filter(str.isalpha, name.split()))
        if in_folder_of_image and has_defect_word(mask.stem):
            name = name or " ".join(filter(str.isalpha, words))
        name = name or next((kind for kind in map(meaning, listing.folders(mask)) if kind in kinds), "")
    if not name or means_defective(name):
        return None
    listed = listing.rows.get(image, {}).get("label")
    return None if listed and not means_defective(listed) else "_".join(name.lower().split())


def _distinct(marks: list[MarkedDefect]) -> list[MarkedDefect]:
    """A patch that several masks show counts once for each class, and without a class only if it has none."""
    kinds = defaultdict(list)
    for mark in marks:
        kinds[mark.box, mark.area].append(mark)
    named = ({mark.kind: mark for mark in same if not mark.kind.startswith(UNNAMED)} for same in kinds.values())
    return [mark for same, some in zip(kinds.values(), named, strict=True) for mark in some.values() or same[:1]]


def _format(reading: AnnotatedImage) -> Format:
    return reading.source.format if reading.source else "unknown"


def _richness(reading: AnnotatedImage) -> tuple[bool, bool, int]:
    outlined = any(mark.mask is not None for mark in reading.marks)
    return bool(reading.marks), outlined, -get_args(Format).index(_format(reading))


def _outline(reading: AnnotatedImage) -> tuple[object, ...]:
    return tuple(sorted((mark.kind, mark.box) for mark in reading.marks))


def _named_by(boxes: list[MarkedDefect], patch: MarkedDefect) -> MarkedDefect:
    """A patch with no class takes that of the smallest box round its middle."""
    if not patch.kind.startswith(UNNAMED):
        return patch
    x, y = patch.box[0] + patch.box[2] / 2, patch.box[1] + patch.box[3] / 2
    around = [one for one in boxes if 0 <= x - one.box[0] <= one.box[2] and 0 <= y - one.box[1] <= one.box[3]]
    return replace(patch, kind=min(around, key=lambda one: one.box[2] * one.box[3]).kind) if around else patch
