"""Going through a folder: its photographs, its label files, and which belongs to which."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from station.datasets.formats.annotation import Annotation
from station.datasets.formats.class_lists import ClassLists
from station.datasets.formats.label_files import is_label_file, read_label_file
from station.datasets.reading.annotated_image import AnnotatedImage, class_folders, merge_annotations
from station.datasets.reading.listing import FolderListing
from station.datasets.reading.mask_detection import find_masks, image_stems, may_be_mask, named_as_mask, read_traits
from station.datasets.reading.mask_pairing import pair_masks
from station.datasets.reading.messages import ReadingMessages, first_of
from station.datasets.reading.pairing import LabelPairing, pair
from station.datasets.reading.unpaired_masks import misnamed_masks, unplaced_masks
from station.store.images.captures import CAPTURE_FILE
from station.system.image_folders import PARTS_FILE, is_image

T = TypeVar("T")
OnProgress = Callable[[int, int], None]

_MOST_THREADS = 8
_RENAME = "call each mask after its image, as NAME_mask.png, NAME_mask2.png and so on"
_NO_LABELS = re.compile(r"(readme|licen[sc]e)(\.\w+)?(\.txt)?|.*\.md", re.IGNORECASE)


def collect_images(
    listing: FolderListing, remarks: ReadingMessages, on_progress: OnProgress
) -> tuple[list[AnnotatedImage], list[Path]]:
    """What the label files say of each photograph, and the files that nothing has read."""
    legends = ClassLists(listing.files)
    remarks.problems += legends.problems
    images = [file for file in listing.files if is_image(file) or file in listing.rows]
    wanted = [image for image in images if listing.counts(image) or may_be_mask(image, listing)]
    pictures = dict(zip(wanted, _each(lambda path: read_traits(path, listing), wanted, on_progress), strict=True))
    masks = find_masks(images, pictures, listing)
    annotations = [
        one for file in filter(is_label_file, listing.files) for one in read_label_file(file, legends, listing)
    ]
    photographs = _photographs([image for image in images if image not in masks], listing, remarks)
    misnamed = misnamed_masks(photographs, pictures, listing)
    remarks.problems += misnamed.values()
    photographs = [image for image in photographs if image not in misnamed]
    pairs = pair(annotations, photographs, listing)
    pairs.add(pair_masks(masks, photographs, legends, listing))
    if unplaced := unplaced_masks(photographs, pictures, pairs, listing):
        remarks.problems.append(
            f"{first_of(unplaced)}: looks like a mask, but is not named after any image; {_RENAME}, "
            f"or list it in {PARTS_FILE} if it is a photograph"
        )
        photographs = sorted(set(photographs) - set(unplaced))
    for file in _account_for_unpaired(pairs, listing, remarks):
        pictures[file] = read_traits(file, listing)
        photographs.append(file)
    if unlisted := [image for image in photographs if not listing.counts(image)]:
        count = f"{len(unlisted):,} images are" if unlisted[1:] else "1 image is"
        why = "sorted into good or bad" if listing.captures else f"listed in {PARTS_FILE}"
        remarks.sentences.append(f"{count} not {why}, and left out: {first_of(unlisted)}")
    counted = sorted(filter(listing.counts, photographs), key=str)
    kinds = class_folders(masks, photographs, listing)
    weighed = _each(
        lambda path: merge_annotations(path, pictures[path], pairs.labels.get(path, []), listing, kinds),
        counted,
        on_progress,
    )
    unknown = {one.file for one in (*pairs.lost, *pairs.unsure) if one.stray}
    read = {*images, *listing.tables, *(one.file for one in annotations if one.file not in unknown)}
    if masks or legends.problems or any(one.format == "yolo" and one.file in read for one in annotations):
        read |= legends.files
    others = [file for file in listing.files if file not in read and file.name != CAPTURE_FILE]
    return weighed, [file for file in others if not _NO_LABELS.fullmatch(file.name)]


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


def _photographs(images: list[Path], listing: FolderListing, remarks: ReadingMessages) -> list[Path]:
    """One that stands where another's mask should is neither."""
    suspects = {image for image in images if image not in listing.rows and named_as_mask(image, listing)}
    others = [image for image in images if image not in suspects]
    claims = pair([Annotation(image, "masks", image_stems(image)) for image in sorted(suspects)], others, listing)
    false = {claim.file: image for image, some in claims.labels.items() for claim in some if listing.counts(image)}
    remarks.problems += [
        f"{mask}: is named as the mask of {image.name}, but looks like a photograph; "
        "save it as a PNG that is black where there is no defect, or remove it if it is only a preview"
        for mask, image in false.items()
    ]
    return [image for image in images if image not in false]


def _account_for_unpaired(pairs: LabelPairing, listing: FolderListing, remarks: ReadingMessages) -> Iterable[Path]:
    """Yields the label files that stand in for their missing image."""
    for annotation, images in pairs.unsure.items():
        if not annotation.stray and any(map(listing.counts, images)):
            remarks.problems.append(
                f"{annotation.file}: could belong to {images[0]} or to {images[1]}; "
                "put it beside its image, under that image's name"
            )
    for annotation in pairs.lost:
        file = annotation.file
        if annotation.embedded and listing.counts(file):
            remarks.note("read from the copy inside the label file, as the image itself is missing", file)
            pairs.labels[file] = [annotation]
            yield file
        elif annotation.stray:
            continue
        elif annotation.problems:
            remarks.problems += annotation.problems
        elif listing.counts(file):
            image = annotation.image or f"{annotation.stems[0]}.*"
            remedy = _RENAME if annotation.format == "masks" else "remove its labels"
            remarks.problems.append(f"{file}: its image {image} is missing; add the image, or {remedy}")
        else:
            remarks.note("passed over, as labels of a missing image that parts.csv does not list", file)
