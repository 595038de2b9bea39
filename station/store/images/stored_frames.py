"""Reading the stored frames of parts, for replay and for trying out limits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from station.config import StationContext
from station.domain import ALL_PIXEL_DATA, Array, Fault, OperationError, Verdict
from station.store.audit.marks import VerdictMark, all_marks
from station.store.images.stored_images import keys_with_frames, stored_images_of
from station.store.records.stored_parts import StoredPart, parts_by_key, parts_in_frame
from station.system import read_frame


@dataclass(frozen=True)
class PartWithImages:
    """A stored part with its image files by view. Without a `mark`, nobody has said what the part really was.

    The files are lossless frames, unless the part is marked as bad and has only compressed images.
    """

    part: StoredPart
    files: Mapping[str, Path]
    mark: VerdictMark | None


def parts_with_images(context: StationContext, recipe: str) -> Iterator[PartWithImages]:
    """The marked parts and then the others, each newest first. Master parts and faults are included.

    Each position of a frame is a part of its own here. Such parts have the same `frame_key` and the same files.
    """
    marks = all_marks(context, recipe)
    firsts = (part for part in parts_by_key(context, keys_with_frames(context)) if part.recipe == recipe)
    others = (part for first in firsts for part in parts_in_frame(context, first) if part.key not in marks)
    for part in chain(parts_by_key(context, list(marks)), others):
        stored, mark = stored_images_of(context, part.key), marks.get(part.key)
        if stored.files:
            yield PartWithImages(part, stored.files, mark)
        elif stored.compressed and mark and mark.verdict != Verdict.ACCEPT:
            # Most wrong accepts have no other image, and they are the most important parts to test a recipe on.
            yield PartWithImages(part, stored.compressed, mark)


def read_stored_image(file: Path) -> Array:
    try:
        return read_frame(file, ALL_PIXEL_DATA)
    except Fault as fault:
        raise OperationError("no_image", f"{file}: {fault.detail}") from fault
