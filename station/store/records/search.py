"""Searching the part records. The time that a search takes depends on its answer, and not on the size of the file."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from station.config import StationContext
from station.domain import OperationError
from station.store.records.reading import open_records
from station.store.records.stored_parts import (
    PART_OUTCOMES,
    SELECT_PARTS,
    SELECT_PARTS_FROM,
    PartOutcome,
    StoredPart,
    stored_part_from_row,
)
from station.store.records.timeline import clock_periods
from station.system import parse_time, stored_time

_BY_CLASS = SELECT_PARTS_FROM.format("part_classes AS found CROSS JOIN parts ON parts.id = found.id")


@dataclass(frozen=True)
class PartSearch:
    """What to search for. `text` is a whole part ID or serial, `kind` a defect class, and `until` is excluded.

    A part is found by the serial from its code, and also by the serial from the PLC.
    """

    text: str = ""
    since: datetime | None = None
    until: datetime | None = None
    outcomes: Sequence[PartOutcome] = PART_OUTCOMES
    kind: str = ""

    @classmethod
    def as_entered(cls, text: str, since: str, until: str, outcomes: Sequence[PartOutcome], kind: str) -> "PartSearch":
        """Builds a search from a user's input. Times are local unless they name a zone, and a blank matches all."""
        start, end = (parse_time(moment) if moment else None for moment in (since, until))
        if start and end and end <= start:
            raise OperationError("period_backwards", "The period must end after it starts")
        return cls(text.strip(), start, end, outcomes, kind)

    def matches(self, part: StoredPart) -> bool:
        return (
            (not self.text or self.text in (part.serial, part.plc_serial) or _as_part_id(self.text) == part.part_id)
            and (self.since is None or part.time >= self.since)
            and (self.until is None or part.time < self.until)
            and part.outcome in self.outcomes
            and (not self.kind or any(defect.kind == self.kind for defect in part.result.defects))
        )


def find_parts(
    context: StationContext, search: PartSearch, count: int, after: StoredPart | None = None
) -> list[StoredPart]:
    """One page of parts, newest first even if the clock was changed. `after` is the last part of the previous page."""
    values = _values(search) | {"id": after.id if after else 2**63 - 1, "count": count}
    with open_records(context) as connection:
        rows = (
            _find_by_id_or_serial(connection, values)
            if search.text
            else _find_by_period(connection, search, values, after)
        )
    return [stored_part_from_row(row) for row in rows[:count]]


def has_more_parts_than(context: StationContext, search: PartSearch, count: int) -> bool:
    """Whether a search by period finds more parts than that. It reads only an index, so it is quick."""
    table, condition = ("part_classes", "class = :kind AND") if search.kind else ("parts", "")
    statement = f"""
        SELECT 1 FROM {table} WHERE {condition} outcome IN (SELECT value FROM json_each(:outcomes))
        AND time >= :since AND time < :until LIMIT 1 OFFSET :count"""
    with open_records(context) as connection:
        return bool(connection.execute(statement, _values(search) | {"count": count}).fetchall())


def stored_defect_classes(context: StationContext) -> list[str]:
    """The classes of all stored defects."""
    names, following = [""], "SELECT min(class) FROM part_classes WHERE class > ?"
    with open_records(context) as connection:
        while name := connection.execute(following, names[-1:]).fetchone()[0]:
            names.append(name)
    return names[1:]


def _values(search: PartSearch) -> dict[str, Any]:
    return {
        "text": search.text,
        "part_id": _as_part_id(search.text),
        "kind": search.kind,
        "since": stored_time(search.since) if search.since else "",
        "until": stored_time(search.until) if search.until else "9",
        "outcomes": json.dumps(list(search.outcomes)),
    }


def _find_by_id_or_serial(connection: sqlite3.Connection, values: dict[str, object]) -> list[sqlite3.Row]:
    rest = """ AND parts.id < :id AND time >= :since AND time < :until
        AND +outcome IN (SELECT value FROM json_each(:outcomes))
        AND (:kind = '' OR :kind IN (SELECT json_extract(value, '$.class') FROM json_each(defects)))
        ORDER BY parts.id DESC LIMIT :count"""
    names = (
        "part_id = :part_id",
        "serial = :text AND serial != ''",
        "parts.id IN (SELECT id FROM plc_serials WHERE serial = :text)",
    )
    found = {row["id"]: row for name in names for row in connection.execute(SELECT_PARTS + name + rest, values)}
    return [found[record] for record in sorted(found, reverse=True)]


def _find_by_period(
    connection: sqlite3.Connection, search: PartSearch, values: dict[str, Any], after: StoredPart | None
) -> list[sqlite3.Row]:
    """Scans the index once for each outcome, so that nothing is sorted or read beyond the page."""
    rows: list[sqlite3.Row] = []
    for period in clock_periods(connection):
        if after and after.id < period.first_id:
            continue
        ends = [(values["until"], 0), (period.until, 0)]
        until, last = min(
            [*ends, (stored_time(after.time), after.id)] if after and after.id <= period.last_id else ends
        )
        narrowed = values | vars(period) | {"since": max(values["since"], period.since), "until": until, "id": last}
        found = [row for outcome in search.outcomes for row in _find_with_outcome(connection, outcome, narrowed)]
        rows += sorted(found, key=lambda row: (row["time"], row["id"]), reverse=True)
        if len(rows) >= values["count"]:
            break
    return rows


def _find_with_outcome(
    connection: sqlite3.Connection, outcome: PartOutcome, values: dict[str, object]
) -> list[sqlite3.Row]:
    start, table = (_BY_CLASS + "class = :kind AND ", "found") if values["kind"] else (SELECT_PARTS, "parts")
    statement = f"""{start} {table}.outcome = :outcome AND {table}.time BETWEEN :since AND :until
        AND +{table}.id BETWEEN :first_id AND :last_id
        AND ({table}.time < :until OR {table}.id < :id) ORDER BY {table}.time DESC, {table}.id DESC LIMIT :count"""
    return connection.execute(statement, {**values, "outcome": outcome}).fetchall()


def _as_part_id(text: str) -> int | None:
    digits = text.lstrip("#\N{FULLWIDTH NUMBER SIGN}")
    return int(digits) if digits.isdecimal() and len(digits) <= 18 else None
