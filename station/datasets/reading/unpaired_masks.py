"""Pictures that look like masks, but were not read as the mask of any image."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from station.datasets.class_names import means_defective, means_good
from station.datasets.reading.listing import FolderListing, name_key
from station.datasets.reading.mask_detection import ImageTraits
from station.datasets.reading.pairing import LabelPairing
from station.system.image_folders import PARTS_FILE

_PIECE = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)


def unplaced_masks(
    images: Sequence[Path], pictures: Mapping[Path, ImageTraits], pairs: LabelPairing, listing: FolderListing
) -> list[Path]:
    """Those that look drawn, in a set whose photographs do not. Backlit parts can look drawn too."""
    counted = {image: pictures[image] for image in images if listing.counts(image)}
    sorted_by_hand = {
        one for one in counted if any(means_good(name) or means_defective(name) for name in listing.folders(one))
    }
    known = [image for image in counted if pairs.labels.get(image) or image in listing.rows or image in sorted_by_hand]
    if any(counted[image].drawn for image in known) or all(picture.flat for picture in counted.values()):
        return []
    return [image for image, picture in counted.items() if picture.drawn]


def misnamed_masks(
    images: Sequence[Path], pictures: Mapping[Path, ImageTraits], listing: FolderListing
) -> dict[Path, str]:
    """The problem with each picture that looks like a mask, and whose name extends a photograph's."""
    stark = {image for image in images if pictures.get(image, ImageTraits()).stark and image not in listing.rows}
    photographs = {name_key(image.stem): image for image in images if image not in stark and listing.counts(image)}
    problems = {}
    for mask in sorted(stark):
        image = next(filter(None, map(photographs.get, _shorter_names(mask))), None)
        if image and (listing.counts(mask) or _undecided(image, listing)):
            problems[mask] = (
                f"{mask}: looks like a mask of {image.name}, but is not named as one; "
                f"call it {image.stem}_mask{mask.suffix} (or {image.stem}_mask2{mask.suffix} and so on), "
                f"or list it in {PARTS_FILE} if it is a photograph"
            )
    return problems


def _undecided(image: Path, listing: FolderListing) -> bool:
    return listing.counts(image) and not listing.rows.get(image, {}).get("label")


def _shorter_names(picture: Path) -> Iterator[str]:
    """Longest first, and never cut inside a word or a number."""
    pieces = _PIECE.findall(name_key(picture.stem))
    for length in range(len(pieces) - 1, 0, -1):
        yield "".join(pieces[:length])
        yield "".join(pieces[-length:])
