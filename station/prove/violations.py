"""Compares what the PLC did with each part against the known truth and against the station's records."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from station.domain import MAX_VALUES, NOT_MEASURED, PlcDetails, PlcResult, PositionVerdict, Reason, Verdict
from station.prove.belt import KnownImage, KnownNest, KnownTray, ProofBelt
from station.sim.plc import PlcPart
from station.store.records import query_records

ViolationKind = Literal["wrong_accepts", "wrong_part", "misplaced_values", "accepts_without_record", "record_errors"]
VIOLATION_KINDS: tuple[ViolationKind, ...] = get_args(ViolationKind)

_SAME_SCORE = 5e-7
_RECORDS = """
    SELECT part_id, run, trigger_number, offered, score, serial,
    json_extract(position, '$.number') AS nest FROM parts"""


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
    for row in query_records(database, _RECORDS):
        records[row["part_id"], row["run"], row["trigger_number"]].append(row)
    for part in parts:
        rows = records[part.part_id, part.run, part.trigger]
        per_nest = Counter(row["nest"] for row in rows)
        if (count := len(rows) if None in per_nest else max(per_nest.values(), default=0)) > 1:
            yield Violation("record_errors", part.part_id, f"its trigger has {count} records")
        elif part.result and not rows and not any(part.part_id in crash for crash in crashes):
            yield Violation("record_errors", part.part_id, "it has a result but no record")
        image = belt.deciding_image(part.part_id)
        if part.result:
            yield from _violations_of(part, part.result, image, rows)
        if isinstance(image, KnownTray) and part.details:
            yield from _violations_of_nests(part, image, rows)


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
    # A tray is known by the codes on its parts.
    has_score = rows and not isinstance(image, KnownTray)
    is_other_image = has_score and all(abs((row["score"] or 0) - image.score) > _SAME_SCORE for row in rows)
    if is_other_image or result.verdict != image.correct_verdict(result.recipe):
        yield Violation("wrong_part", part.part_id, "its verdict came from another part's image")


def _violations_of_nests(part: PlcPart, tray: KnownTray, rows: list[dict[str, Any]]) -> Iterator[Violation]:
    """The PLC sorts by the list of verdicts in block 0, and takes each nest's values from that nest's own block."""
    whole, *blocks = part.details
    verdicts = part.positions if part.master else whole.position_verdicts[: whole.positions]
    if len(verdicts) != len(tray.nests):
        yield Violation("misplaced_values", part.part_id, f"it has {len(verdicts)} verdicts for its nests")
    for number, (nest, verdict) in enumerate(zip(tray.nests, verdicts, strict=False), 1):
        if verdict == PositionVerdict.ACCEPT and (part.master or nest.verdict != verdict):
            yield Violation("wrong_accepts", part.part_id, f"nest {number} was accepted, but is {nest.label}")
        if verdict in (PositionVerdict.ACCEPT, PositionVerdict.REWORK):
            slug = Verdict(verdict).slug
            own = [row for row in rows if (row["nest"], row["offered"]) == (number, slug)]
            if not own:
                yield Violation(
                    "accepts_without_record", part.part_id, f"nest {number} went to {slug} without a record"
                )
            elif own[0]["serial"] != nest.code:
                yield Violation("wrong_part", part.part_id, f"the record of nest {number} has another part's serial")
    for number, (nest, listed, block) in enumerate(zip(tray.nests, whole.position_verdicts, blocks, strict=False), 1):
        expected, found = _expected_in(block, nest, part.recipe), (block.verdict, block.values, block.code)
        if found != expected or listed != block.verdict:
            what = f"the PLC got a verdict, a value or a code for nest {number} that does not belong to it"
            yield Violation("misplaced_values", part.part_id, what)


def _expected_in(block: PlcDetails, nest: KnownNest, recipe: int) -> tuple[int, tuple[int, ...], bytes]:
    """After a fault, a block must have no values and no code."""
    unused = (NOT_MEASURED,) * MAX_VALUES
    if Reason(block.reason).is_fault:
        return PositionVerdict.REJECT, unused, b""
    return nest.verdict, (*nest.values[recipe], *unused)[:MAX_VALUES], nest.code.encode()
