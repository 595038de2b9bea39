"""Stored parts that still have their frames, for replaying them and for trying limits on them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from station.core.arrays import Array
from station.core.config import Site
from station.core.errors import Fault, Refusal
from station.core.images import read_frame
from station.core.judgement import Verdict
from station.store.evidence import evidence_of, kept_keys
from station.store.marks import Mark, all_marks
from station.store.parts import StoredPart, parts_by_key


@dataclass(frozen=True)
class KeptPart:
    """`files` is by view. Without a `mark`, nobody has said what the part really was.

    The files are lossless frames, unless the part is marked as bad and has only compressed images.
    """

    part: StoredPart
    files: Mapping[str, Path]
    mark: Mark | None


def kept_parts(site: Site, recipe: str) -> Iterator[KeptPart]:
    """Marked parts, then the others, each newest first. Masters and faults are among them: see `part.outcome`."""
    marks = all_marks(site, recipe)
    for part in parts_by_key(site, [*marks, *(key for key in kept_keys(site) if key not in marks)]):
        if part.recipe != recipe:
            continue
        evidence, mark = evidence_of(site, part.key), marks.get(part.key)
        if evidence.files:
            yield KeptPart(part, evidence.files, mark)
        elif evidence.compressed and mark and mark.verdict != Verdict.ACCEPT:
            # Most escapes have no other image, and a recipe must be tried on them above all.
            yield KeptPart(part, evidence.compressed, mark)


def frames_of(site: Site, part: StoredPart) -> dict[str, Array]:
    """By view, as the cameras delivered them. Empty if none are kept."""
    return {view: read_kept(file) for view, file in evidence_of(site, part.key).files.items()}


def read_kept(file: Path) -> Array:
    try:
        return read_frame(file)
    except Fault as fault:
        raise Refusal("no_image", f"{file}: {fault.detail}") from fault
