"""Finding each mask's image, also where an image has several masks."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from station.datasets.file_names import among_labels, bare_name, is_named
from station.datasets.formats.annotation import Annotation
from station.datasets.formats.class_lists import ClassLists
from station.datasets.formats.masks import read_mask
from station.datasets.reading.listing import FolderListing, name_key
from station.datasets.reading.mask_detection import beginnings, image_stems
from station.datasets.reading.pairing import LabelPairing, pair


def pair_masks(
    masks: Collection[Path], photographs: Sequence[Path], legends: ClassLists, listing: FolderListing
) -> LabelPairing:
    """A mask lies in a folder with its image's name, or has that name itself, or has a name that begins with it."""
    annotations = [read_mask(mask, image_stems(mask), legends.of(mask)) for mask in sorted(masks)]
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
        name = name_key(next(filter(is_named, reversed(names)), ""))
        if name in stems and held[name] < 2 and among_labels(names):
            # As a file of that name would, the folder finds its image.
            folders.setdefault(mask.file.parent, Annotation(mask.file.parent, "masks", (name,)))
    if not folders:
        return
    found = pair(list(folders.values()), photographs, listing).labels
    owners = {folder.file: image for image, some in found.items() for folder in some}
    for image, some in list(pairs.labels.items()):
        for mask in some if image not in found else ():
            if mask.file.parent in owners:
                pairs.unsure[mask] = [owners[mask.file.parent], image]
        pairs.labels[image] = [mask for mask in some if mask.file.parent not in owners]
    pairs.lost = [mask for mask in pairs.lost if mask.file.parent not in owners]
    for mask in masks:
        if owner := owners.get(mask.file.parent):
            if found.keys() >= set(pairs.unsure.get(mask, ())):
                pairs.unsure.pop(mask, None)
            pairs.labels[owner].append(mask)


def _pair_by_beginning(pairs: LabelPairing, photographs: Sequence[Path], listing: FolderListing) -> None:
    """a_mask2.png, masks/a_1.png and mask_a.png all belong to a.jpg, or to img_a.jpg."""
    if not pairs.lost:
        return
    stems = defaultdict(set)
    for image in photographs:
        stems[bare_name(image.stem)].add(image.stem)
    retried = {}
    for mask in pairs.lost:
        longest = next((name for name in beginnings(bare_name(mask.file.stem)) if name in stems), None)
        # Under a name that was tried already, it could only find a namesake in a folder that was ruled out.
        if longest and set(map(name_key, mask.stems)).isdisjoint(map(name_key, stems[longest])):
            note = "taken as a mask of the image whose name is the beginning of its own"
            retried[replace(mask, stems=tuple(sorted(stems[longest])), notes=(*mask.notes, note))] = mask
    second = pair(list(retried), photographs, listing)
    tried = set(retried.values())
    pairs.lost = [mask for mask in pairs.lost if mask not in tried]
    pairs.add(replace(second, lost=[retried[mask] for mask in second.lost]))
