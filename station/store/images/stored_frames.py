"""Stored parts that still have their frames, for replaying them and for trying limits on them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from station.config.station_file import StationContext
from station.domain.arrays import Array
from station.domain.errors import Fault, OperationError
from station.domain.result import Verdict
from station.store.audit.marks import VerdictMark, all_marks
from station.store.images.stored_images import keys_with_frames, stored_images_of
from station.store.records.stored_parts import StoredPart, parts_by_key
from station.system.image_files import read_frame


@dataclass(frozen=True)
class PartWithImages:
    """`files` is by view. Without a `mark`, nobody has said what the part really was.

    The files are lossless frames, unless the part is marked as bad and has only compressed images.
    """

    part: StoredPart
    files: Mapping[str, Path]
    mark: VerdictMark | None


def parts_with_images(context: StationContext, recipe: str) -> Iterator[PartWithImages]:
    """Marked parts, then the others, each newest first. Masters and faults are among them: see `part.outcome`."""
    marks = all_marks(context, recipe)
    for part in parts_by_key(context, [*marks, *(key for key in keys_with_frames(context) if key not in marks)]):
        if part.recipe != recipe:
            continue
        evidence, mark = stored_images_of(context, part.key), marks.get(part.key)
        if evidence.files:
            yield PartWithImages(part, evidence.files, mark)
        elif evidence.compressed and mark and mark.verdict != Verdict.ACCEPT:
            # Most escapes have no other image, and a recipe must be tried on them above all.
            yield PartWithImages(part, evidence.compressed, mark)


def stored_frames_of(context: StationContext, part: StoredPart) -> dict[str, Array]:
    """By view, as the cameras delivered them. Empty if none are kept."""
    return {view: read_stored_image(file) for view, file in stored_images_of(context, part.key).files.items()}


def read_stored_image(file: Path) -> Array:
    try:
        return read_frame(file)
    except Fault as fault:
        raise OperationError("no_image", f"{file}: {fault.detail}") from fault
