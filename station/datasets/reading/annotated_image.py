"""Merges what all its label files say about one photograph, before its label is decided."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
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
from station.datasets.file_names import folder_key, is_label_folder, is_numbered, may_name_class_or_part, name_words
from station.datasets.formats.annotation import Annotation, Format
from station.datasets.formats.masks import UNNAMED
from station.datasets.reading.listing import FolderListing
from station.datasets.reading.mask_detection import ImageTraits
from station.datasets.sample import MarkedDefect
from station.domain import InputError
from station.system import SUFFIXES

_REMOVE_OR_RENAME = "Remove it if it shows the good surface, and otherwise name it after the defect"


@dataclass(frozen=True)
class AnnotatedImage:
    """Holds a photograph with its marked defects. `source` is the label file that the marks come from.

    `ignored` means that this file asks for the image to be left out. `dropped` names the marks that are no defects.
    `masked` means that one of the image's masks is not empty. `unread` and `notes` come from all its label files.
    `inferred_classes` are classes that come from a mask's folder or name.
    """

    image: Path
    traits: ImageTraits
    source: Annotation | None = None
    marks: tuple[MarkedDefect, ...] = ()
    ignored: bool = False
    problems: tuple[str, ...] = ()
    dropped: frozenset[str] = frozenset()
    masked: bool = False
    unread: tuple[str, ...] = ()
    notes: tuple[tuple[str, Path], ...] = ()
    inferred_classes: frozenset[str] = frozenset()

    @property
    def format(self) -> Format:
        return self.source.format if self.source else "unknown"

    @property
    def flags(self) -> Mapping[str, bool]:
        return self.source.flags if self.source else {}

    @property
    def mask_file(self) -> Path | None:
        return self.source.file if self.source and self.format == "masks" else None


def class_folders(masks: Iterable[Path], photographs: Iterable[Path], listing: FolderListing) -> frozenset[str]:
    """Returns the classes that the masks are sorted by, as in masks_crack and masks_dent. One folder is no class."""
    names = [{folder_key(name) for file in files for name in listing.folders(file)} for files in (masks, photographs)]
    kinds = frozenset(name for name in names[0] - names[1] if has_defect_word(name))
    return kinds if len(kinds) > 1 else frozenset()


def merge_annotations(
    image: Path, traits: ImageTraits, annotations: list[Annotation], listing: FolderListing, kinds: Collection[str]
) -> AnnotatedImage:
    """Uses the most detailed format, because the others are exports of it. `kinds` come from `class_folders`."""
    photograph = AnnotatedImage(image, traits)
    if traits.problems:
        return replace(photograph, problems=(*traits.problems, *(p for one in annotations for p in one.problems)))
    candidates = [_draw(photograph, annotation, listing, kinds) for annotation in annotations]
    problems = tuple(problem for candidate in candidates for problem in candidate.problems)
    if problems or not candidates:
        return replace(photograph, problems=problems)
    best = replace(
        max(candidates, key=_detail_rank),
        masked=any(candidate.masked for candidate in candidates),
        unread=tuple(name for annotation in annotations for name in annotation.unread),
        notes=tuple((note, annotation.file) for annotation in annotations for note in annotation.notes),
    )
    peers = [candidate for candidate in candidates if candidate.format == best.format]
    if best.format == "masks":
        patches = _distinct([mark for peer in peers for mark in peer.marks])
        boxes = [mark for candidate in candidates if candidate.format != "masks" for mark in candidate.marks]
        inferred = frozenset(kind for peer in peers for kind in peer.inferred_classes)
        return replace(best, marks=tuple(_with_class_of_box(boxes, one) for one in patches), inferred_classes=inferred)
    if len({tuple(sorted((mark.kind, mark.box) for mark in peer.marks)) for peer in peers}) > 1:
        files = " and ".join(str(peer.source.file) for peer in peers if peer.source)
        return replace(photograph, problems=(f"{image}: it is labelled differently by {files}. Remove one",))
    return best


def _draw(
    photograph: AnnotatedImage, annotation: Annotation, listing: FolderListing, kinds: Collection[str]
) -> AnnotatedImage:
    """Returns the photograph with the marks of one label file."""
    try:
        drawn = annotation.draw(photograph.image, photograph.traits.size)
    except InputError as error:
        return replace(photograph, problems=error.problems)
    is_mask = annotation.format == "masks"
    if is_mask and (kind := _mask_class(annotation.file, photograph.image, listing, kinds)):
        if kind not in BACKGROUND and any(mark.kind.startswith(UNNAMED) for mark in drawn):
            if means_good(kind):
                problem = f"{annotation.file}: the mask is called {kind}, but is not empty. {_REMOVE_OR_RENAME}"
                return replace(photograph, problems=(problem,))
            photograph = replace(photograph, inferred_classes=frozenset({kind}))
        drawn = [replace(mark, kind=kind) if mark.kind.startswith(UNNAMED) else mark for mark in drawn]
    names = {mark.kind for mark in drawn}
    dropped = frozenset(filter(means_no_defect, names))
    marks = tuple(mark for mark in drawn if mark.kind not in (IGNORE_LABEL, *dropped))
    ignored = (IGNORE_LABEL in names and not marks) or annotation.flags.get(IGNORE_LABEL, False)
    masked = is_mask and bool(drawn)
    return replace(photograph, source=annotation, marks=marks, ignored=ignored, dropped=dropped, masked=masked)


def _mask_class(mask: Path, image: Path, listing: FolderListing, kinds: Collection[str]) -> str | None:
    """Returns the class in masks/crack/a.png or a_crack_mask.png, unless the image's folder or parts.csv has one."""
    *above, name = ("", *listing.folders(mask))
    own = may_name_class_or_part(name) and folder_key(name) not in map(folder_key, listing.folders(image))
    in_folder_of_image = words_of(name) == words_of(image.stem)
    if not own or not is_label_folder(above) or in_folder_of_image:
        words, start = name_words(mask.stem), name_words(image.stem)
        rest = words[len(start) :] if words[: len(start)] == start else ()
        name = " ".join(word for word in rest if f".{word}" not in SUFFIXES)
        if is_numbered(name):
            name = " ".join(filter(str.isalpha, name.split()))
        if in_folder_of_image and has_defect_word(mask.stem):
            name = name or " ".join(filter(str.isalpha, words))
        name = name or next((kind for kind in map(folder_key, listing.folders(mask)) if kind in kinds), "")
    if not name or means_defective(name):
        return None
    listed = listing.rows.get(image, {}).get("label")
    return None if listed and not means_defective(listed) else "_".join(name.lower().split())


def _distinct(marks: list[MarkedDefect]) -> list[MarkedDefect]:
    """A patch that several masks show counts once for each class, and without a class only if it has none."""
    by_place = defaultdict(list)
    for mark in marks:
        by_place[mark.box, mark.area].append(mark)
    distinct: list[MarkedDefect] = []
    for same in by_place.values():
        distinct += {mark.kind: mark for mark in same if not mark.kind.startswith(UNNAMED)}.values() or same[:1]
    return distinct


def _detail_rank(candidate: AnnotatedImage) -> tuple[bool, bool, int]:
    outlined = any(mark.mask is not None for mark in candidate.marks)
    return bool(candidate.marks), outlined, -get_args(Format).index(candidate.format)


def _with_class_of_box(boxes: list[MarkedDefect], patch: MarkedDefect) -> MarkedDefect:
    """A patch with no class takes that of the smallest box around its centre."""
    if not patch.kind.startswith(UNNAMED):
        return patch
    x, y = patch.box[0] + patch.box[2] / 2, patch.box[1] + patch.box[3] / 2
    around = [one for one in boxes if 0 <= x - one.box[0] <= one.box[2] and 0 <= y - one.box[1] <= one.box[3]]
    return replace(patch, kind=min(around, key=lambda one: one.box[2] * one.box[3]).kind) if around else patch
