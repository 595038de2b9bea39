"""Everything that a folder's files say of each photograph, before its label is decided."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar, get_args

from station.core.errors import InputError
from station.core.images import PARTS_FILE, is_image
from station.core.manifest import GOOD
from station.dataset.formats.annotation import Annotation, Format
from station.dataset.formats.files import is_label_file, read_label_file
from station.dataset.formats.legend import Legends, is_legend
from station.dataset.formats.masks import UNNAMED, read_mask
from station.dataset.listing import Listing
from station.dataset.names import BACKGROUND, IGNORE, is_good
from station.dataset.pairing import Pairs, pair
from station.dataset.pictures import Picture, find_masks, image_stems, may_be_mask, named_as_mask, survey
from station.dataset.places import among_labels, is_named, meaning
from station.dataset.sample import Mark

T = TypeVar("T")
OnProgress = Callable[[int, int], None]

_MOST_THREADS = 8
_NOT_READ = (
    ".csv",
    ".xlsx",
    ".mat",
    ".npy",
    ".gif",
    ".heic",
    ".heif",
    ".jfif",
    ".jp2",
    ".avif",
    ".ppm",
    ".dng",
    ".raw",
)


@dataclass(frozen=True)
class Evidence:
    """`source` is the label file that the marks come from. `ignored` says that it asks for something to be left out."""

    image: Path
    picture: Picture
    source: Annotation | None = None
    marks: tuple[Mark, ...] = ()
    ignored: bool = False
    problems: tuple[str, ...] = ()


@dataclass
class Remarks:
    """A note is a sentence with the files that it is true of."""

    problems: list[str] = field(default_factory=list)
    notes: dict[str, list[Path]] = field(default_factory=dict)

    def note(self, text: str, file: Path) -> None:
        self.notes.setdefault(text, []).append(file)


def gather(listing: Listing, remarks: Remarks, on_progress: OnProgress) -> list[Evidence]:
    legends = Legends(listing.files)
    remarks.problems += legends.problems
    images = [file for file in listing.files if is_image(file) or file in listing.rows]
    wanted = [image for image in images if listing.counts(image) or may_be_mask(image, listing)]
    pictures = dict(zip(wanted, _each(lambda path: survey(path, listing), wanted, on_progress), strict=True))
    masks = find_masks(images, pictures, listing)
    annotations = [read_mask(mask, image_stems(mask), legends.of(mask)) for mask in sorted(masks)]
    for file in listing.files:
        if is_label_file(file):
            annotations += read_label_file(file, legends, listing)
        elif file.suffix.lower() in _NOT_READ and listing.counts(file) and not _is_table(file):
            remarks.note("passed over, as in a format that is not read", file)
    photographs = _photographs([image for image in images if image not in masks], listing, remarks)
    pairs = pair(annotations, photographs, listing)
    for file in _account_for_unpaired(pairs, listing, remarks):
        pictures[file] = survey(file, listing)
        photographs.append(file)
    counted = sorted(filter(listing.counts, photographs), key=str)
    return _each(lambda path: _weigh(path, pictures[path], pairs.labels.get(path, []), listing), counted, on_progress)


def _is_table(file: Path) -> bool:
    return file.name.lower() == PARTS_FILE or is_legend(file)


def _each(work: Callable[[Path], T], paths: Sequence[Path], on_progress: OnProgress) -> list[T]:
    results: list[T] = []
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        for result in pool.map(work, paths):
            results.append(result)
            on_progress(len(results), len(paths))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _photographs(images: list[Path], listing: Listing, remarks: Remarks) -> list[Path]:
    """One that stands where another's mask should is neither."""
    suspects = {image for image in images if image not in listing.rows and named_as_mask(image, listing)}
    others = [image for image in images if image not in suspects]
    claims = pair([Annotation(image, "masks", image_stems(image)) for image in sorted(suspects)], others, listing)
    false = {claim.file: image for image, some in claims.labels.items() for claim in some if listing.counts(image)}
    remarks.problems += [
        f"{mask}: is named as the mask of {image.name}, but looks like a photograph; a mask is black off the defect"
        for mask, image in false.items()
    ]
    return [image for image in images if image not in false]


def _account_for_unpaired(pairs: Pairs, listing: Listing, remarks: Remarks) -> Iterable[Path]:
    """Yields the label files that stand in for their missing image."""
    for annotation, images in pairs.unsure.items():
        if not annotation.stray and any(map(listing.counts, images)):
            remarks.problems.append(f"{annotation.file}: could belong to {images[0]} or to {images[1]}")
    for annotation in pairs.lost:
        file = annotation.file
        if annotation.embedded and listing.counts(file):
            remarks.note("read from the copy inside the label file, as the image itself is missing", file)
            pairs.labels[file] = [annotation]
            yield file
        elif annotation.stray:
            if file.suffix.lower() != ".txt":
                remarks.note("passed over, as not Labelme, COCO or VOC", file)
        elif annotation.problems:
            remarks.problems += annotation.problems
        elif listing.counts(file):
            remarks.problems.append(f"{file}: its image {annotation.image or annotation.stems[0] + '.*'} is missing")
        else:
            remarks.note("passed over, as labels of a missing image that parts.csv does not list", file)


def _weigh(image: Path, picture: Picture, annotations: list[Annotation], listing: Listing) -> Evidence:
    """Where several formats label an image, one is an export of another, so only the richest counts."""
    if picture.problems:
        return Evidence(image, picture, problems=(*picture.problems, *(p for a in annotations for p in a.problems)))
    readings = [_draw(image, picture, annotation, listing) for annotation in annotations]
    if problems := [problem for reading in readings for problem in reading.problems]:
        return Evidence(image, picture, problems=tuple(problems))
    if not readings:
        return Evidence(image, picture)
    best = max(readings, key=_richness)
    peers = [reading for reading in readings if _format(reading) == _format(best)]
    if _format(best) == "masks":
        distinct = {_outline(reading): reading.marks for reading in peers}
        marks = [mark for some in distinct.values() for mark in some]
        boxes = [mark for reading in readings if _format(reading) != "masks" for mark in reading.marks]
        return replace(best, marks=tuple(_named_by(boxes, mark) for mark in marks))
    if len(set(map(_outline, peers))) > 1:
        files = " and ".join(str(reading.source.file) for reading in peers if reading.source)
        return Evidence(image, picture, problems=(f"{image}: is labelled differently by {files}",))
    return best


def _draw(image: Path, picture: Picture, annotation: Annotation, listing: Listing) -> Evidence:
    try:
        drawn = annotation.draw(image, picture.size)
    except InputError as error:
        return Evidence(image, picture, problems=error.problems)
    if annotation.format == "masks" and (kind := _mask_folder(annotation.file, image, listing)):
        drawn = [replace(mark, kind=kind) if mark.kind.startswith(UNNAMED) else mark for mark in drawn]
    marks = tuple(mark for mark in drawn if mark.kind not in (GOOD, IGNORE, *BACKGROUND))
    ignored = any(mark.kind == IGNORE for mark in drawn) and not marks
    return Evidence(image, picture, annotation, marks, ignored or annotation.flags.get(IGNORE, False))


def _mask_folder(mask: Path, image: Path, listing: Listing) -> str | None:
    """The class of masks/crack/a.png, where the image lies in no folder of that name."""
    *above, name = ("", *listing.folders(mask))
    own = is_named(name) and meaning(name) not in map(meaning, listing.folders(image))
    return "_".join(name.lower().split()) if own and among_labels(above) and not is_good(name) else None


def _format(reading: Evidence) -> Format:
    return reading.source.format if reading.source else "unknown"


def _richness(reading: Evidence) -> tuple[bool, bool, int]:
    outlined = any(mark.mask is not None for mark in reading.marks)
    return bool(reading.marks), outlined, -get_args(Format).index(_format(reading))


def _outline(reading: Evidence) -> tuple[object, ...]:
    return tuple(sorted((mark.kind, mark.box) for mark in reading.marks))


def _named_by(boxes: list[Mark], patch: Mark) -> Mark:
    """A patch with no class takes that of the smallest box round its middle."""
    if not patch.kind.startswith(UNNAMED):
        return patch
    x, y = patch.box[0] + patch.box[2] / 2, patch.box[1] + patch.box[3] / 2
    around = [one for one in boxes if 0 <= x - one.box[0] <= one.box[2] and 0 <= y - one.box[1] <= one.box[3]]
    return replace(patch, kind=min(around, key=lambda one: one.box[2] * one.box[3]).kind) if around else patch
