"""Stored parts that still have their frames, for replaying them and for trying limits on them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from station.config.station_file import StationContext
from station.domain.arrays import Array
from station.domain.errors import Fault, OperationError
from station.domain.result import Verdict
from station.store.evidence import evidence_of, kept_keys
from station.store.marks import Mark, all_marks
from station.store.parts import StoredPart, parts_by_key
from station.system.image_files import read_frame


@dataclass(frozen=True)
class KeptPart:
    """`files` is by view. Without a `mark`, nobody has said what the part really was.

    The files are lossless frames, unless the part is marked as bad and has only compressed images.
    """

    part: StoredPart
    files: Mapping[str, Path]
    mark: Mark | None


def kept_parts(context: StationContext, recipe: str) -> Iterator[KeptPart]:
    """Marked parts, then the others, each newest first. Masters and faults are among them: see `part.outcome`."""
    marks = all_marks(context, recipe)
    for part in parts_by_key(context, [*marks, *(key for key in kept_keys(context) if key not in marks)]):
        if part.recipe != recipe:
            continue
        evidence, mark = evidence_of(context, part.key), marks.get(part.key)
        if evidence.files:
            yield KeptPart(part, evidence.files, mark)
        elif evidence.compressed and mark and mark.verdict != Verdict.ACCEPT:
            # Most escapes have no other image, and a recipe must be tried on them above all.
            yield KeptPart(part, evidence.compressed, mark)


def frames_of(context: StationContext, part: StoredPart) -> dict[str, Array]:
    """By view, as the cameras delivered them. Empty if none are kept."""
    return {view: read_kept(file) for view, file in evidence_of(context, part.key).files.items()}


def read_kept(file: Path) -> Array:
    try:
        return read_frame(file)
    except Fault as fault:
        raise OperationError("no_image", f"{file}: {fault.detail}") from fault
