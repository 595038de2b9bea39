"""A part's record as it is read back, and finding records by their ID, number or key."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from station.config import StationContext
from station.domain import Code, Decision, Defect, InspectionResult, Measurement, Reason, Verdict
from station.store.records.entries import PartPurpose
from station.store.records.keys import HAS_KEY, frame_key, keys_in_frame, record_key, split_key
from station.store.records.part_rows import EMPTY
from station.store.records.reading import open_records
from station.system import stored_time

PartOutcome = Literal["accept", "reject", "rework", "fault", "empty", "master", "capture"]
PART_OUTCOMES: tuple[PartOutcome, ...] = get_args(PartOutcome)
PRODUCTION_OUTCOMES: tuple[PartOutcome, ...] = ("accept", "reject", "rework", "fault")

IS_CONFIRMED = """NOT EXISTS (SELECT 1 FROM sessions AS own
    WHERE own.id = parts.session AND own.open_from <= parts.id AND parts.offered IN ('accept', 'rework'))"""
"""The SQL for `StoredPart.confirmed`."""
SELECT_PARTS_FROM = f"""SELECT parts.*, stamp, simulated, software, {IS_CONFIRMED} AS confirmed
    FROM {{}} CROSS JOIN sessions ON sessions.id = session WHERE """
SELECT_PARTS = SELECT_PARTS_FROM.format("parts")


@dataclass(frozen=True)
class StoredPosition:
    """Where a part lay in a frame that has `count` positions. The fields before that are those of a `Position`.

    `outlines` has the index of each of the part's defects among the outlines that are stored with the frame.
    """

    number: int
    name: str
    boxes: Mapping[str, Sequence[int]]
    centre: Sequence[float] | None
    angle: float | None
    count: int
    outlines: Sequence[int]

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The box in the first view that shows the position."""
        x, y, width, height = next(iter(self.boxes.values()))
        return x, y, width, height


@dataclass(frozen=True)
class StoredPart:
    """The record of one inspected part, as it is read back. `outcome` says how the part counts in the statistics.

    `key` identifies the part outside the records file. `confirmed` is False for an accept or a rework that the line may
    not have sent, because it crashed first. `plc_refusal` is the code with which the PLC refused an accept or a rework,
    which makes the outcome a fault. `serial` is the text of the part's code if the recipe says so, and `plc_serial`
    otherwise. Only one of several parts in a frame has a `position`, and `result` is then that position's own.
    """

    id: int
    key: str
    time: datetime
    part_id: int
    serial: str
    meas_id: str
    purpose: PartPurpose
    outcome: PartOutcome
    result: InspectionResult
    sent: Verdict
    sent_reason: Reason
    recipe: str
    recipe_version: str
    simulated: bool
    software: str
    model_versions: Mapping[str, str]
    calibration_versions: Mapping[str, str]
    cameras: Mapping[str, str]
    timings: Mapping[str, float]
    confirmed: bool = True
    plc_refusal: int = 0
    trigger: int = 0
    plc_serial: str = ""
    position: StoredPosition | None = None

    @property
    def frame_key(self) -> str:
        """The key that all parts in one frame share, and under which its images are stored."""
        return frame_key(self.key)

    @property
    def reason(self) -> Reason:
        return final_reason(self.result.reason, self.sent_reason, bool(self.plc_refusal))

    def as_json(self) -> dict[str, object]:
        names = {"sent": "offered", "sent_reason": "offered_reason"}
        fields = {names.get(name, name): value for name, value in vars(self).items() if name != "result"}
        texts = {
            "time": stored_time(self.time),
            "offered": self.sent.slug,
            "offered_reason": self.sent_reason.slug,
        }
        unknown = ["offered", "offered_reason", *([] if self.plc_refusal else ["outcome"])]
        unconfirmed = {} if self.confirmed else dict.fromkeys(unknown, "unknown")
        result = {name: value for name, value in self.result.as_json().items() if name != "positions"}
        position = self.position
        place = {
            "frame_key": self.frame_key,
            "position": position and position.number,
            "position_name": position and position.name,
            "position_boxes": position and position.boxes,
            "position_centre": position and position.centre,
            "position_angle": position and position.angle,
            "position_count": position and position.count,
        }
        return {**fields, **texts, **place, **result, "fault": self.outcome == "fault", **unconfirmed}


def final_reason(computed: Reason, sent: Reason, is_refused: bool) -> Reason:
    """The reason that counts. A fault after the inspection, such as a missed deadline, overrules the computed one."""
    if is_refused:
        return Reason.PLC_REFUSED
    return sent if sent.is_fault else computed


def part_by_id(context: StationContext, record: int) -> StoredPart | None:
    return _one(context, "parts.id = ?", record) if 0 <= record < 2**63 else None


def part_by_number(context: StationContext, session: int, number: int) -> StoredPart | None:
    return _one(context, "session = ? AND number = ?", session, number)


def parts_by_key(context: StationContext, keys: Sequence[str]) -> Iterator[StoredPart]:
    """The parts in the order of the keys. A part whose record is deleted is left out."""
    statement = f"{SELECT_PARTS} {HAS_KEY} ORDER BY session DESC"
    for start in range(0, len(keys), 200):
        with open_records(context) as connection:
            rows = [connection.execute(statement, split_key(key)).fetchone() for key in keys[start : start + 200]]
        yield from (stored_part_from_row(row) for row in rows if row)


def parts_in_frame(context: StationContext, part: StoredPart) -> list[StoredPart]:
    """The part and the others that were in its frame, in the order of their positions."""
    return list(parts_by_key(context, keys_in_frame(part.key)[: part.position.count])) if part.position else [part]


def worst_part(parts: Sequence[StoredPart]) -> StoredPart:
    """The part that decides the verdict of the whole frame. A fault after the inspection counts too."""
    return max(parts, key=lambda part: (part.outcome == "fault", part.result.severity))


def _one(context: StationContext, condition: str, *values: object) -> StoredPart | None:
    with open_records(context) as connection:
        row = connection.execute(SELECT_PARTS + condition, values).fetchone()
    return stored_part_from_row(row) if row else None


def stored_part_from_row(row: sqlite3.Row | Mapping[str, Any]) -> StoredPart:
    defects = tuple(_defect(**fields) for fields in json.loads(row["defects"]))
    verdict, reason = Verdict[row["verdict"].upper()], Reason[row["reason"].upper()]
    decision = Decision.from_text(row["decision"]) if row["decision"] else None
    result = InspectionResult(
        verdict,
        reason,
        row["detail"],
        row["score"],
        defects,
        decision=decision,
        measurements=measurements_from_text(row["measurements"]),
        codes=tuple(Code(**fields) for fields in json.loads(row["codes"] or "[]")),
    )
    return StoredPart(
        **{name: row[name] for name in ("id", "part_id", "serial", "outcome", "recipe", "recipe_version")},
        **{name: json.loads(row[name]) for name in ("model_versions", "calibration_versions", "cameras", "timings")},
        meas_id=row["meas_id"],
        software=row["software"],
        key=record_key(row["stamp"], row["number"]),
        time=datetime.fromisoformat(row["time"]),
        purpose="production" if row["purpose"] == EMPTY else row["purpose"],
        result=result,
        sent=Verdict[row["offered"].upper()],
        sent_reason=Reason[row["offered_reason"].upper()],
        simulated=bool(row["simulated"]),
        confirmed=bool(row["confirmed"]),
        plc_refusal=row["plc_refusal"],
        trigger=row["trigger_number"],
        plc_serial=row["serial"] if row["plc_serial"] is None else row["plc_serial"],
        position=StoredPosition(**json.loads(row["position"])) if row["position"] else None,
    )


def measurements_from_text(text: str | None) -> tuple[Measurement, ...]:
    return tuple(Measurement(**fields) for fields in json.loads(text or "[]"))


def _defect(**fields: Any) -> Defect:
    values: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in fields.items()}
    return Defect(values.pop("class"), **values)
