"""Finds each mask's image, and reports the files that look like masks but belong to no image."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from station.datasets.class_names import is_verdict
from station.datasets.file_names import is_label_folder, may_name_class_or_part, name_key, name_words
from station.datasets.formats.annotation import Annotation
from station.datasets.formats.class_lists import ClassLists
from station.datasets.formats.masks import read_mask
from station.datasets.reading.listing import FolderListing
from station.datasets.reading.mask_detection import ImageTraits, image_stems, prefixes
from station.datasets.reading.pairing import LabelPairing, pair
from station.system import PARTS_FILE

_PIECE = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)


def pair_masks(
    masks: Collection[Path], photographs: Sequence[Path], class_lists: ClassLists, listing: FolderListing
) -> LabelPairing:
    """A mask lies in a folder with its image's name, or has that name itself, or has a name that begins with it."""
    annotations = [read_mask(mask, image_stems(mask), class_lists.of(mask)) for mask in sorted(masks)]
    pairs = pair(annotations, photographs, listing)
    _pair_by_folder(pairs, annotations, photographs, listing)
    _pair_by_beginning(pairs, photographs, listing)
    return pairs


def _pair_by_folder(
    pairs: LabelPairing, masks: Sequence[Annotation], photographs: Sequence[Path], listing: FolderListing
) -> None:
    """masks/a/0.png and masks/a/1.png both belong to a.jpg, whatever they are called."""
    stems = {name_key(image.stem) for image in photographs}
    # A folder with several images is a part or a class, even if one of its images has its name.
    held = Counter(name_key(name) for image in photographs for name in set(listing.folders(image)))
    folders: dict[Path, Annotation] = {}
    for mask in masks:
        names = listing.folders(mask.file)
        name = name_key(next(filter(may_name_class_or_part, reversed(names)), ""))
        if name in stems and held[name] < 2 and is_label_folder(names):
            # The folder is paired with its image as if it were a mask of that name.
            folders.setdefault(mask.file.parent, Annotation(mask.file.parent, "masks", (name,)))
    if not folders:
        return
    found = pair(list(folders.values()), photographs, listing).labels
    owners = {folder.file: image for image, some in found.items() for folder in some}
    for image, some in list(pairs.labels.items()):
        for mask in some if image not in found else ():
            if mask.file.parent in owners:
                pairs.ambiguous[mask] = [owners[mask.file.parent], image]
        pairs.labels[image] = [mask for mask in some if mask.file.parent not in owners]
    pairs.unpaired = [mask for mask in pairs.unpaired if mask.file.parent not in owners]
    for mask in masks:
        if owner := owners.get(mask.file.parent):
            if found.keys() >= set(pairs.ambiguous.get(mask, ())):
                pairs.ambiguous.pop(mask, None)
            pairs.labels[owner].append(mask)


def _pair_by_beginning(pairs: LabelPairing, photographs: Sequence[Path], listing: FolderListing) -> None:
    """a_mask2.png, masks/a_1.png and mask_a.png all belong to a.jpg, or to img_a.jpg."""
    if not pairs.unpaired:
        return
    stems = defaultdict(set)
    for image in photographs:
        stems[name_words(image.stem)].add(image.stem)
    retried = {}
    for mask in pairs.unpaired:
        longest = next((name for name in prefixes(name_words(mask.file.stem)) if name in stems), None)
        # A name that was tried already could only find an image of that name in a folder that was ruled out.
        if longest and set(map(name_key, mask.stems)).isdisjoint(map(name_key, stems[longest])):
            note = "A mask is paired with an image because its name begins with that image's name"
            retried[replace(mask, stems=tuple(sorted(stems[longest])), notes=(*mask.notes, note))] = mask
    second = pair(list(retried), photographs, listing)
    tried = set(retried.values())
    pairs.unpaired = [mask for mask in pairs.unpaired if mask not in tried]
    pairs.add(replace(second, unpaired=[retried[mask] for mask in second.unpaired]))


def unplaced_masks(
    images: Sequence[Path], all_traits: Mapping[Path, ImageTraits], pairs: LabelPairing, listing: FolderListing
) -> list[Path]:
    """Returns the unpaired images that look drawn, unless the photographs do too, as backlit parts may."""
    counted = {image: all_traits[image] for image in images if listing.includes(image)}
    sorted_by_hand = {image for image in counted if any(map(is_verdict, listing.folders(image)))}
    known = [image for image in counted if pairs.labels.get(image) or image in listing.rows or image in sorted_by_hand]
    if any(counted[image].drawn for image in known) or all(traits.flat for traits in counted.values()):
        return []
    return [image for image, traits in counted.items() if traits.drawn]


def misnamed_masks(
    images: Sequence[Path], all_traits: Mapping[Path, ImageTraits], listing: FolderListing
) -> dict[Path, str]:
    """Returns a problem for each image that looks like a mask, and whose name extends a photograph's."""
    mask_like = {image for image in images if image in all_traits and all_traits[image].mask_like}
    photographs = {name_key(one.stem): one for one in images if one not in mask_like and listing.includes(one)}
    problems = {}
    for mask in sorted(mask_like):
        image = next(filter(None, map(photographs.get, _shorter_names(mask))), None)
        if image and (listing.includes(mask) or not listing.rows.get(image, {}).get("label")):
            problems[mask] = (
                f"{mask}: the file looks like a mask of {image.name}, but is not named as one. "
                f"Call it {image.stem}_mask{mask.suffix} (or {image.stem}_mask2{mask.suffix} and so on), "
                f"or list it in {PARTS_FILE} if it is a photograph"
            )
    return problems


def _shorter_names(file: Path) -> Iterator[str]:
    """Yields the name's prefixes and suffixes, longest first. It never cuts inside a word or a number."""
    pieces = _PIECE.findall(name_key(file.stem))
    for length in range(len(pieces) - 1, 0, -1):
        yield "".join(pieces[:length])
        yield "".join(pieces[-length:])
