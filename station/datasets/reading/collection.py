"""Sorts a folder's files into photographs and label files, and finds which belong together."""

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
from station.datasets.reading.mask_pairing import misnamed_masks, pair_masks, unplaced_masks
from station.datasets.reading.messages import ReadingMessages, list_files
from station.datasets.reading.pairing import LabelPairing, pair
from station.store.images import CAPTURE_FILE
from station.system import PARTS_FILE, is_image

T = TypeVar("T")
OnProgress = Callable[[int, int], None]

_MOST_THREADS = 8
_RENAME = "call each mask after its image, as NAME_mask.png, NAME_mask2.png and so on"
_NO_LABELS = re.compile(r"(readme|licen[sc]e)(\.\w+)?(\.txt)?|.*\.md", re.IGNORECASE)


def collect_images(
    listing: FolderListing, messages: ReadingMessages, on_progress: OnProgress
) -> tuple[list[AnnotatedImage], list[Path]]:
    """Returns each photograph with what its label files say, and the files that nothing has read."""
    class_lists = ClassLists(listing.files)
    messages.problems += class_lists.problems
    images = [file for file in listing.files if is_image(file) or file in listing.rows]
    wanted = [image for image in images if listing.includes(image) or may_be_mask(image, listing)]
    all_traits = _in_threads(lambda path: read_traits(path, listing), wanted, on_progress)
    masks = find_masks(images, all_traits, listing)
    label_files = filter(is_label_file, listing.files)
    annotations = [one for file in label_files for one in read_label_file(file, class_lists, listing.folders(file))]
    photographs = _without_previews([image for image in images if image not in masks], listing, messages)
    misnamed = misnamed_masks(photographs, all_traits, listing)
    messages.problems += misnamed.values()
    photographs = [image for image in photographs if image not in misnamed]
    pairs = pair(annotations, photographs, listing)
    pairs.add(pair_masks(masks, photographs, class_lists, listing))
    if unplaced := unplaced_masks(photographs, all_traits, pairs, listing):
        messages.problems.append(
            f"{list_files(unplaced)}: the file looks like a mask, but is not named after any image. Either {_RENAME}, "
            f"or list it in {PARTS_FILE} if it is a photograph"
        )
        photographs = sorted(set(photographs) - set(unplaced))
    for file in _account_for_unpaired(pairs, listing, messages):
        all_traits[file] = read_traits(file, listing)
        photographs.append(file)
    if unlisted := [image for image in photographs if not listing.includes(image)]:
        count = f"{len(unlisted):,} images are" if unlisted[1:] else "1 image is"
        why = "sorted into good or bad" if listing.captures else f"listed in {PARTS_FILE}"
        messages.sentences.append(f"{count} not {why}, and left out: {list_files(unlisted)}")
    counted = sorted(filter(listing.includes, photographs), key=str)
    kinds = class_folders(masks, photographs, listing)
    merged = _in_threads(
        lambda path: merge_annotations(path, all_traits[path], pairs.labels.get(path, []), listing, kinds),
        counted,
        on_progress,
    )
    unknown = {one.file for one in (*pairs.unpaired, *pairs.ambiguous) if one.optional}
    read = {*images, *listing.tables, *(one.file for one in annotations if one.file not in unknown)}
    if masks or class_lists.problems or any(one.format == "yolo" and one.file in read for one in annotations):
        read |= class_lists.files
    others = [file for file in listing.files if file not in read and file.name != CAPTURE_FILE]
    return list(merged.values()), [file for file in others if not _NO_LABELS.fullmatch(file.name)]


def _in_threads(work: Callable[[Path], T], paths: Sequence[Path], on_progress: OnProgress) -> dict[Path, T]:
    results: dict[Path, T] = {}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        for path, result in zip(paths, pool.map(work, paths), strict=True):
            results[path] = result
            on_progress(len(results), len(paths))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _without_previews(images: list[Path], listing: FolderListing, messages: ReadingMessages) -> list[Path]:
    """Leaves out, with a problem, each photograph that has the name of another one's mask."""
    suspects = {image for image in images if image not in listing.rows and named_as_mask(image, listing)}
    others = [image for image in images if image not in suspects]
    claims = pair([Annotation(image, "masks", image_stems(image)) for image in sorted(suspects)], others, listing)
    previews = {claim.file: image for image, some in claims.labels.items() for claim in some if listing.includes(image)}
    messages.problems += [
        f"{mask}: the file is named as the mask of {image.name}, but looks like a photograph. "
        "Save it as a PNG that is black where there is no defect, or remove it if it is only a preview"
        for mask, image in previews.items()
    ]
    return [image for image in images if image not in previews]


def _account_for_unpaired(pairs: LabelPairing, listing: FolderListing, messages: ReadingMessages) -> Iterable[Path]:
    """Yields the label files that stand in for their missing image."""
    for annotation, images in pairs.ambiguous.items():
        if not annotation.optional and any(map(listing.includes, images)):
            messages.problems.append(
                f"{annotation.file}: the file could belong to {images[0]} or to {images[1]}. "
                "Put it beside its image, under that image's name"
            )
    for annotation in pairs.unpaired:
        file = annotation.file
        if annotation.embedded and listing.includes(file):
            messages.note("The image is missing, so the copy inside its label file is used", file)
            pairs.labels[file] = [annotation]
            yield file
        elif annotation.optional:
            continue
        elif annotation.problems:
            messages.problems += annotation.problems
        elif listing.includes(file):
            image = annotation.image or f"{annotation.stems[0]}.*"
            remedy = _RENAME if annotation.format == "masks" else "remove its labels"
            messages.problems.append(f"{file}: its image {image} is missing. Add the image, or {remedy}")
        else:
            messages.note("The labels of a missing image that parts.csv does not list are skipped", file)
