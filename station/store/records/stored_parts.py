"""Finding part records, at a cost that follows the answer's size and not the store's."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, get_args

from station.config.station_file import StationContext
from station.domain.errors import OperationError
from station.domain.reasons import Reason
from station.domain.result import Decision, Defect, InspectionResult, Verdict
from station.store.database.connections import open_read_only
from station.store.database.damage import DamagedFile, is_damage_error, require_complete_pages
from station.store.database.expected_contents import last_record_expected
from station.store.database.migrations import needs_migration
from station.store.records.entries import PartPurpose
from station.store.records.schema import RECORDS_MIGRATIONS, open_database
from station.store.records.timeline import clock_periods
from station.system.timestamps import parse_time, stored_time

PartOutcome = Literal["accept", "reject", "rework", "fault", "master", "capture"]
PART_OUTCOMES: tuple[PartOutcome, ...] = get_args(PartOutcome)
PRODUCTION_OUTCOMES: tuple[PartOutcome, ...] = ("accept", "reject", "rework", "fault")
READ_TIMEOUT_S = 3.0

IS_CONFIRMED = """NOT EXISTS (SELECT 1 FROM sessions AS own
    WHERE own.id = parts.session AND own.open_from <= parts.id AND parts.offered IN ('accept', 'rework'))"""
"""SQL for `StoredPart.confirmed`."""
_SELECT = f"""SELECT parts.*, stamp, simulated, software, {IS_CONFIRMED} AS confirmed
    FROM {{}} CROSS JOIN sessions ON sessions.id = session WHERE """
SELECT_PARTS = _SELECT.format("parts")
_BY_CLASS = _SELECT.format("part_classes AS found CROSS JOIN parts ON parts.id = found.id")


@dataclass(frozen=True)
class StoredPart:
    """`id` is the record's. `key` names the part to the evidence and the ledger. `outcome` is how it counts.

    Not `confirmed`: an accept or a rework is on record, but the line has not noted its offer, and may have died first.
    `plc_refusal` is the code with which the PLC refused an accept or a rework. The outcome is then a fault.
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
        doubt = {} if self.confirmed else dict.fromkeys(unknown, "unknown")
        return {**fields, **texts, **self.result.as_json(), "fault": self.outcome == "fault", **doubt}


@dataclass(frozen=True)
class PartSearch:
    """`text` is a whole part ID or serial. `kind` is a defect's class. `until` is the first moment left out."""

    text: str = ""
    since: datetime | None = None
    until: datetime | None = None
    outcomes: Sequence[PartOutcome] = PART_OUTCOMES
    kind: str = ""

    @classmethod
    def as_entered(cls, text: str, since: str, until: str, outcomes: Sequence[PartOutcome], kind: str) -> "PartSearch":
        """Times are local, unless they name a zone. What is blank does not narrow the search."""
        start, end = (parse_time(moment) if moment else None for moment in (since, until))
        if start and end and end <= start:
            raise OperationError("period_backwards", "the period must end after it starts")
        return cls(text.strip(), start, end, outcomes, kind)

    def matches(self, part: StoredPart) -> bool:
        return (
            (not self.text or self.text == part.serial or _as_part_id(self.text) == part.part_id)
            and (self.since is None or part.time >= self.since)
            and (self.until is None or part.time < self.until)
            and part.outcome in self.outcomes
            and (not self.kind or any(defect.kind == self.kind for defect in part.result.defects))
        )


def final_reason(judged: Reason, offered: Reason, is_refused: bool) -> Reason:
    """A fault that came after the judgement, such as the deadline, overrules it."""
    if is_refused:
        return Reason.PLC_REFUSED
    return offered if offered.is_fault else judged


def record_key(stamp: str, number: int) -> str:
    return f"{stamp}-{number}"


@contextmanager
def open_records(context: StationContext) -> Iterator[sqlite3.Connection]:
    """Read-only, and for a few seconds at most: while anyone reads, the line's log cannot be folded into the file."""
    path = context.database
    if path.is_file():
        require_complete_pages(path)
    elif last_record_expected(context):
        raise DamagedFile(path, "the file is missing")
    try:
        with closing(open_read_only(path) if path.is_file() else open_database(Path(":memory:"))) as connection:
            if needs_migration(connection, RECORDS_MIGRATIONS, path):
                raise OperationError("records_outdated", f"{path}: 'station check' or a start of the line upgrades it")
            end = time.monotonic() + READ_TIMEOUT_S
            connection.set_progress_handler(lambda: time.monotonic() > end, 100_000)
            connection.row_factory = sqlite3.Row
            yield connection
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
            raise OperationError("search_too_wide", f"the search took over {READ_TIMEOUT_S:g} s; narrow it") from error
        if is_damage_error(error):
            raise DamagedFile(path, str(error)) from error
        raise OperationError("records_failed", f"{path}: {error}") from error


def part_by_id(context: StationContext, record: int) -> StoredPart | None:
    return _one(context, "parts.id = ?", record) if 0 <= record < 2**63 else None


def part_by_number(context: StationContext, session: int, number: int) -> StoredPart | None:
    return _one(context, "session = ? AND number = ?", session, number)


def parts_by_key(context: StationContext, keys: Sequence[str]) -> Iterator[StoredPart]:
    """In the keys' order, without those whose record is gone."""
    statement = (
        SELECT_PARTS + "session IN (SELECT id FROM sessions WHERE stamp = ?) AND number = ? ORDER BY session DESC"
    )
    for start in range(0, len(keys), 200):
        with open_records(context) as connection:
            rows = [connection.execute(statement, key.split("-")).fetchone() for key in keys[start : start + 200]]
        yield from (stored_part_from_row(row) for row in rows if row)


def find_parts(
    context: StationContext, search: PartSearch, count: int, after: StoredPart | None = None
) -> list[StoredPart]:
    """Newest first, whatever the clock said. `after` is the part that the previous page ended with."""
    values: dict[str, Any] = {
        "text": search.text,
        "part_id": _as_part_id(search.text),
        "kind": search.kind,
        "since": stored_time(search.since) if search.since else "",
        "until": stored_time(search.until) if search.until else "9",
        "outcomes": json.dumps(list(search.outcomes)),
        "id": after.id if after else 2**63 - 1,
        "count": count,
    }
    with open_records(context) as connection:
        connection.execute("BEGIN")
        rows = _find_named(connection, values) if search.text else _find_by_period(connection, search, values, after)
    return [stored_part_from_row(row) for row in rows[:count]]


def stored_defect_classes(context: StationContext) -> list[str]:
    """Of every stored defect."""
    names, following = [""], "SELECT min(class) FROM part_classes WHERE class > ?"
    with open_records(context) as connection:
        while name := connection.execute(following, names[-1:]).fetchone()[0]:
            names.append(name)
    return names[1:]


def _find_named(connection: sqlite3.Connection, values: dict[str, object]) -> list[sqlite3.Row]:
    rest = """ AND parts.id < :id AND time >= :since AND time < :until
        AND +outcome IN (SELECT value FROM json_each(:outcomes))
        AND (:kind = '' OR :kind IN (SELECT json_extract(value, '$.class') FROM json_each(defects)))
        ORDER BY parts.id DESC LIMIT :count"""
    names = ("part_id = :part_id", "serial = :text AND serial != ''")
    found = {row["id"]: row for name in names for row in connection.execute(SELECT_PARTS + name + rest, values)}
    return [found[record] for record in sorted(found, reverse=True)]


def _find_by_period(
    connection: sqlite3.Connection, search: PartSearch, values: dict[str, Any], after: StoredPart | None
) -> list[sqlite3.Row]:
    """One index scan for each outcome, so that none is sorted or read beyond the page."""
    rows: list[sqlite3.Row] = []
    for period in clock_periods(connection):
        if after and after.id < period.first_id:
            continue
        ends = [(values["until"], 0), (period.until, 0)]
        until, last = min(
            [*ends, (stored_time(after.time), after.id)] if after and after.id <= period.last_id else ends
        )
        narrowed = values | vars(period) | {"since": max(values["since"], period.since), "until": until, "id": last}
        found = [row for outcome in search.outcomes for row in _find_timed(connection, outcome, narrowed)]
        rows += sorted(found, key=lambda row: (row["time"], row["id"]), reverse=True)
        if len(rows) >= values["count"]:
            break
    return rows


def _find_timed(connection: sqlite3.Connection, outcome: PartOutcome, values: dict[str, object]) -> list[sqlite3.Row]:
    start, table = (_BY_CLASS + "class = :kind AND ", "found") if values["kind"] else (SELECT_PARTS, "parts")
    statement = f"""{start} {table}.outcome = :outcome AND {table}.time BETWEEN :since AND :until
        AND +{table}.id BETWEEN :first_id AND :last_id
        AND ({table}.time < :until OR {table}.id < :id) ORDER BY {table}.time DESC, {table}.id DESC LIMIT :count"""
    return connection.execute(statement, {**values, "outcome": outcome}).fetchall()


def _one(context: StationContext, condition: str, *values: object) -> StoredPart | None:
    with open_records(context) as connection:
        row = connection.execute(SELECT_PARTS + condition, values).fetchone()
    return stored_part_from_row(row) if row else None


def _as_part_id(text: str) -> int | None:
    digits = text.lstrip("#\N{FULLWIDTH NUMBER SIGN}")
    return int(digits) if digits.isdecimal() and len(digits) <= 18 else None


def stored_part_from_row(row: sqlite3.Row) -> StoredPart:
    defects = tuple(_defect(**fields) for fields in json.loads(row["defects"]))
    verdict, reason = Verdict[row["verdict"].upper()], Reason[row["reason"].upper()]
    decision = Decision.of_text(row["decision"]) if row["decision"] else None
    return StoredPart(
        **{name: row[name] for name in ("id", "part_id", "serial", "purpose", "outcome", "recipe", "recipe_version")},
        **{name: json.loads(row[name]) for name in ("model_versions", "calibration_versions", "cameras", "timings")},
        meas_id=row["meas_id"],
        software=row["software"],
        key=record_key(row["stamp"], row["number"]),
        time=datetime.fromisoformat(row["time"]),
        result=InspectionResult(verdict, reason, row["detail"], row["score"], defects, decision=decision),
        sent=Verdict[row["offered"].upper()],
        sent_reason=Reason[row["offered_reason"].upper()],
        simulated=bool(row["simulated"]),
        confirmed=bool(row["confirmed"]),
        plc_refusal=row["plc_refusal"],
    )


def _defect(**fields: Any) -> Defect:
    values: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in fields.items()}
    return Defect(values.pop("class"), **values)
