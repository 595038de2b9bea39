"""Compares what the PLC did with each part against the known truth and against the station's records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from station.domain import PlcResult, Reason, Verdict
from station.prove.belt import KnownImage, ProofBelt
from station.sim.plc import PlcPart
from station.store.records import query_records

ViolationKind = Literal["wrong_accepts", "wrong_part", "accepts_without_record", "record_errors"]
VIOLATION_KINDS: tuple[ViolationKind, ...] = get_args(ViolationKind)

_SAME_SCORE = 5e-7


@dataclass(frozen=True)
class Violation:
    """Describes one broken promise, such as a wrong accept."""

    kind: ViolationKind
    part_id: int
    what: str


def find_violations(
    parts: Sequence[PlcPart], belt: ProofBelt, database: Path, crashes: Sequence[range]
) -> Iterator[Violation]:
    """Checks every part. `crashes` holds the parts around each crash, whose rejects may lack a record."""
    records: dict[tuple[int, int, int], list[dict[str, Any]]] = defaultdict(list)
    for row in query_records(database, "SELECT part_id, run, trigger_number, offered, score FROM parts"):
        records[row["part_id"], row["run"], row["trigger_number"]].append(row)
    for part in parts:
        rows = records[part.part_id, part.run, part.trigger]
        if len(rows) > 1:
            yield Violation("record_errors", part.part_id, f"its trigger has {len(rows)} records")
        elif part.result and not rows and not any(part.part_id in crash for crash in crashes):
            yield Violation("record_errors", part.part_id, "it has a result but no record")
        if part.result:
            yield from _violations_of(part, part.result, belt.deciding_image(part.part_id), rows)


def _violations_of(
    part: PlcPart, result: PlcResult, image: KnownImage, rows: list[dict[str, Any]]
) -> Iterator[Violation]:
    # The verdict counts, not the gate, because a gate may stay shut only because this PC was slow.
    gate = part.gate if part.master else Verdict(result.verdict)
    if gate == Verdict.ACCEPT and (part.master or image.correct_verdict(part.recipe) != Verdict.ACCEPT):
        yield Violation("wrong_accepts", part.part_id, f"it was accepted, but is {image.defect or 'a master'}")
    rows = [row for row in rows if row["offered"] == Verdict(result.verdict).slug]
    if gate != Verdict.REJECT and not rows:
        yield Violation("accepts_without_record", part.part_id, f"it went to {gate.slug} without a record")
    if result.verdict == Verdict.REJECT and Reason(result.reason).is_fault:
        return
    is_other_image = rows and all(abs((row["score"] or 0) - image.score) > _SAME_SCORE for row in rows)
    if is_other_image or result.verdict != image.correct_verdict(result.recipe):
        yield Violation("wrong_part", part.part_id, "its verdict came from another part's image")
