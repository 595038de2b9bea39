"""Tells photographs from masks, by their names and their pixels together."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from station.datasets.class_names import words_of
from station.datasets.file_names import is_label_folder, is_mask_word, name_key, name_words
from station.datasets.formats.annotation import errors_located_at
from station.datasets.formats.masks import MOST_CLASSES
from station.datasets.formats.shapes import Size
from station.datasets.reading.listing import FolderListing
from station.domain import ALL_PIXEL_DATA, GREY_8_BIT, Array, InputError, PixelLayout, shows_colour
from station.system import read_frame

_MASK_NAME = re.compile(r"(?:(.+)[-_. ])?(?:mask|label|gt|seg)(?:_\d{1,2})?", re.IGNORECASE)
_JPEG = (".jpg", ".jpeg")
_WINDOW = np.ones((9, 9), np.uint8)


@dataclass(frozen=True)
class ImageTraits:
    """Describes an image file. `flat` means that its pixels could be a mask's.

    `mask_like` is also true for such a JPEG that is not named as a mask. `drawn` means that the image has even patches
    on black, which a dark photograph does not have.
    """

    size: Size = (0, 0)
    digest: str = ""
    flat: bool = False
    black_share: float = 0
    problems: tuple[str, ...] = ()
    mask_like: bool = False
    drawn: bool = False
    layout: PixelLayout = GREY_8_BIT
    layout_digest: str = ""
    shows_colour: bool = False


def read_traits(path: Path, listing: FolderListing) -> ImageTraits:
    try:
        with errors_located_at(path):
            full = read_frame(path, ALL_PIXEL_DATA)
            layout = PixelLayout.of(full)
            frame = full if layout == GREY_8_BIT else read_frame(path)
    except InputError as error:
        return ImageTraits(problems=error.problems)
    black_share = 1 - cv2.countNonZero(frame) / frame.size
    lossy = path.suffix.lower() in _JPEG
    flat = may_be_mask(path, listing) and _is_flat(frame, lossy)
    mask_like = flat or (lossy and path not in listing.rows and black_share > 0.5 and _is_flat(frame, lossy))
    drawn = flat and 0 < black_share < 1 and _is_drawn(frame)
    size = frame.shape[1], frame.shape[0]
    in_full = layout, "" if frame is full else pixel_digest(full), shows_colour(full)
    return ImageTraits(size, pixel_digest(frame), flat, black_share, (), mask_like, drawn, *in_full)


def pixel_digest(frame: Array) -> str:
    digest = hashlib.sha256(f"{frame.shape}".encode())
    digest.update(np.ascontiguousarray(frame).data)
    return digest.hexdigest()[:32]


def may_be_mask(path: Path, listing: FolderListing) -> bool:
    return path not in listing.rows and (path.suffix.lower() not in _JPEG or named_as_mask(path, listing))


def named_as_mask(path: Path, listing: FolderListing) -> bool:
    return bool(_MASK_NAME.fullmatch(path.stem)) or is_label_folder(listing.folders(path))


def image_stems(mask: Path) -> tuple[str, ...]:
    """Returns the names that a mask's image may have."""
    if not (match := _MASK_NAME.fullmatch(mask.stem)):
        return (mask.stem,)
    return (match[1], mask.stem) if match[1] else ("img", "image")


def find_masks(images: list[Path], all_traits: Mapping[Path, ImageTraits], listing: FolderListing) -> set[Path]:
    """Returns the files that look like masks, and whose name, neighbour or folder also shows that they are."""
    unread = {path for path, traits in all_traits.items() if traits.problems and may_be_mask(path, listing)}
    flat = {path for path, traits in all_traits.items() if traits.flat} | unread
    named = {path for path in flat if named_as_mask(path, listing) and not _has_own_labels(path)}
    named |= _named_after_photographs(images, {path for path, traits in all_traits.items() if traits.mask_like})
    twins = _same_name_as_photograph([path for path in images if path not in named], flat, all_traits, listing)
    # Where a folder's PNGs are masks, one whose photograph is missing is still a mask.
    mask_places = {(path.parent, path.suffix.lower()) for path in twins}
    orphans = {path for path in flat - unread if (path.parent, path.suffix.lower()) in mask_places}
    masks = named | twins | orphans
    return masks | _in_folders_of_masks([path for path in images if path not in masks], all_traits)


def _named_after_photographs(images: list[Path], mask_like: set[Path]) -> set[Path]:
    """Finds masks with a word for a mask anywhere in their name, as in `a_mask2`, `a_mask_crack` or `mask_a`."""
    worded = {path for path in mask_like if any(map(is_mask_word, words_of(path.stem)))}
    names = {name_words(path.stem) for path in images if path not in worded} if worded else set()
    return {path for path in worded if not names.isdisjoint(prefixes(name_words(path.stem)))}


def prefixes(words: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Returns every beginning of a name's words, the longest first."""
    return [words[:length] for length in range(len(words), 0, -1)]


def _has_own_labels(path: Path) -> bool:
    """A dark photograph in a folder called `annotations` may have its Labelme file beside it."""
    return path.suffix.lower() in _JPEG and any(path.with_suffix(suffix).exists() for suffix in (".json", ".xml"))


def _same_name_as_photograph(
    images: list[Path], flat: set[Path], all_traits: Mapping[Path, ImageTraits], listing: FolderListing
) -> set[Path]:
    """Finds masks that have the name of a photograph in the same folder. If both look alike, the PNG is the mask.

    A blurred mask is not flat, but it is black where its photograph is not.
    """
    by_name = defaultdict(list)
    for path in images:
        by_name[path.parent, name_key(path.stem)].append(path)
    twins = set()
    for same in by_name.values():
        first, *others = sorted(same, key=lambda path: (path in flat, path.suffix.lower() == ".png"))
        blacker = all_traits[first].black_share + 0.25 if first in all_traits else 1
        twins |= flat.intersection(others)
        twins |= {one for one in others if may_be_mask(one, listing) and all_traits[one].black_share > blacker}
    return twins


def _in_folders_of_masks(images: list[Path], all_traits: Mapping[Path, ImageTraits]) -> set[Path]:
    """A folder holds masks if all its images look like masks, and most have the names of photographs elsewhere."""
    by_folder = defaultdict(list)
    for path in images:
        by_folder[path.parent].append(path)
    stems = {name_key(path.stem) for path in images if not all_traits.get(path, ImageTraits()).flat}
    return {
        path
        for inside in by_folder.values()
        if all(all_traits.get(path, ImageTraits()).flat for path in inside)
        and not all(all_traits[path].black_share == 1 for path in inside)
        and 2 * sum(name_key(path.stem) in stems for path in inside) > len(inside)
        for path in inside
    }


def _is_flat(frame: Array, lossy: bool) -> bool:
    """A mask has black in it or only a few values, and these change only along edges; a photograph has grain."""
    if lossy:
        return cv2.countNonZero(cv2.inRange(frame, 32, 223)) <= 0.05 * frame.size
    if frame.min() > 3 and np.count_nonzero(cv2.calcHist([frame], [0], None, [256], [0, 256])) > MOST_CLASSES:
        return False
    rough = cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, _WINDOW[:3, :3])
    return bool(cv2.countNonZero(cv2.erode(rough, _WINDOW)) <= max(cv2.countNonZero(frame) / 4, frame.size / 50))


def _is_drawn(frame: Array) -> bool:
    even = cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, _WINDOW[:3, :3]) == 0
    return bool(2 * np.count_nonzero((frame > 0) & (even | (frame == 255))) > cv2.countNonZero(frame))
