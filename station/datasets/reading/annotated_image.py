"""Merges what all its label files say about one photograph, before its label is decided."""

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
from station.datasets.file_names import folder_key, is_label_folder, is_numbered, may_name_class_or_part, name_words
from station.datasets.formats.annotation import Annotation, Format
from station.datasets.formats.masks import UNNAMED
from station.datasets.reading.listing import FolderListing
from station.datasets.reading.mask_detection import ImageTraits
from station.datasets.sample import MarkedDefect
from station.domain.errors import InputError
from station.system.image_folders import SUFFIXES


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
    if traits.problems:
        return AnnotatedImage(image, traits, problems=(*traits.problems, *(p for a in annotations for p in a.problems)))
    candidates = [_draw(image, traits, annotation, listing, kinds) for annotation in annotations]
    if problems := [problem for candidate in candidates for problem in candidate.problems]:
        return AnnotatedImage(image, traits, problems=tuple(problems))
    if not candidates:
        return AnnotatedImage(image, traits)
    best = replace(
        max(candidates, key=_detail_rank),
        masked=any(candidate.masked for candidate in candidates),
        unread=tuple(name for annotation in annotations for name in annotation.unread),
        notes=tuple((note, annotation.file) for annotation in annotations for note in annotation.notes),
    )
    peers = [candidate for candidate in candidates if candidate.format == best.format]
    if best.format == "masks":
        marks = _distinct([mark for candidate in peers for mark in candidate.marks])
        boxes = [mark for candidate in candidates if candidate.format != "masks" for mark in candidate.marks]
        inferred_classes = frozenset(kind for candidate in peers for kind in candidate.inferred_classes)
        return replace(
            best, marks=tuple(_with_class_of_box(boxes, mark) for mark in marks), inferred_classes=inferred_classes
        )
    if len(set(map(_outline, peers))) > 1:
        files = " and ".join(str(candidate.source.file) for candidate in peers if candidate.source)
        return AnnotatedImage(image, traits, problems=(f"{image}: it is labelled differently by {files}. Remove one",))
    return best


def _draw(
    image: Path, traits: ImageTraits, annotation: Annotation, listing: FolderListing, kinds: Collection[str]
) -> AnnotatedImage:
    try:
        drawn = annotation.draw(image, traits.size)
    except InputError as error:
        return AnnotatedImage(image, traits, problems=error.problems)
    inferred_classes: frozenset[str] = frozenset()
    if annotation.format == "masks" and (kind := _mask_class(annotation.file, image, listing, kinds)):
        inferred_classes = frozenset(kind for mark in drawn if mark.kind.startswith(UNNAMED) and kind not in BACKGROUND)
        if inferred_classes and means_good(kind):
            remedy = "Remove it if it shows the good surface, and otherwise name it after the defect"
            return AnnotatedImage(
                image, traits, problems=(f"{annotation.file}: the mask is called {kind}, but is not empty. {remedy}",)
            )
        drawn = [replace(mark, kind=kind) if mark.kind.startswith(UNNAMED) else mark for mark in drawn]
    dropped = frozenset(filter(means_no_defect, {mark.kind for mark in drawn}))
    marks = tuple(mark for mark in drawn if mark.kind not in (IGNORE_LABEL, *dropped))
    ignored = (any(mark.kind == IGNORE_LABEL for mark in drawn) and not marks) or annotation.flags.get(
        IGNORE_LABEL, False
    )
    masked = annotation.format == "masks" and bool(drawn)
    return AnnotatedImage(
        image, traits, annotation, marks, ignored, dropped=dropped, masked=masked, inferred_classes=inferred_classes
    )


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
    kinds = defaultdict(list)
    for mark in marks:
        kinds[mark.box, mark.area].append(mark)
    named = ({mark.kind: mark for mark in same if not mark.kind.startswith(UNNAMED)} for same in kinds.values())
    return [mark for same, some in zip(kinds.values(), named, strict=True) for mark in some.values() or same[:1]]


def _detail_rank(candidate: AnnotatedImage) -> tuple[bool, bool, int]:
    outlined = any(mark.mask is not None for mark in candidate.marks)
    return bool(candidate.marks), outlined, -get_args(Format).index(candidate.format)


def _outline(candidate: AnnotatedImage) -> tuple[object, ...]:
    return tuple(sorted((mark.kind, mark.box) for mark in candidate.marks))


def _with_class_of_box(boxes: list[MarkedDefect], patch: MarkedDefect) -> MarkedDefect:
    """A patch with no class takes that of the smallest box round its middle."""
    if not patch.kind.startswith(UNNAMED):
        return patch
    x, y = patch.box[0] + patch.box[2] / 2, patch.box[1] + patch.box[3] / 2
    around = [one for one in boxes if 0 <= x - one.box[0] <= one.box[2] and 0 <= y - one.box[1] <= one.box[3]]
    return replace(patch, kind=min(around, key=lambda one: one.box[2] * one.box[3]).kind) if around else patch
