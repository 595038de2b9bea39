"""Containment: finding the accepted parts that are in doubt because a master check failed or was overdue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from station.config import StationContext
from station.domain import OperationError
from station.store.audit import StoredMasterCheck, last_part_before, stored_master_checks
from station.store.records import IS_CONFIRMED, open_records
from station.system import csv_lines, display_time

CONTAINMENT_OUTCOMES = ("failed", "overdue")
_STORED = ("time", "part_id", "serial", "recipe", "recipe_version", "run", "trigger_number")
CONTAINMENT_COLUMNS = ("record", *_STORED, "confirmed", "position_name", "plc_serial")
_COLUMNS = f"""id AS record, {", ".join(_STORED)}, {IS_CONFIRMED} AS confirmed,
    json_extract(position, '$.name') AS position_name, coalesce(plc_serial, serial) AS plc_serial"""
# Each read is short, because the line cannot run a checkpoint during it.
_BATCH = 20_000
_OPEN = 2**62
_IN_DOUBT = """FROM parts WHERE id > :after AND id <= :until AND purpose = 'production' AND offered = 'accept'
    AND (recipe = :recipe OR (id > :all_after AND id <= :all_until))"""


@dataclass(frozen=True)
class RecordRange:
    """The records with an ID above `after` and up to `until`. Times are not used, because the clock may be changed."""

    after: int
    until: int


@dataclass(frozen=True)
class Containment:
    """The records that one failed or overdue check puts in doubt. It is not `complete` if the records were replaced.

    `every_recipe` lies between `last_good` and `next_good`, the station's passed checks of any recipe. Another recipe's
    master parts prove nothing about the check's own recipe, so `own_recipe` lies between that recipe's passed checks.
    """

    check: StoredMasterCheck
    last_good: StoredMasterCheck | None
    next_good: StoredMasterCheck | None
    every_recipe: RecordRange
    own_recipe: RecordRange
    complete: bool


def find_containment(context: StationContext, check_id: int | None = None) -> Containment | None:
    """The containment of a check, by default of the latest failed or overdue one. None if there is none."""
    history = stored_master_checks(context, limit=None)
    check = next(
        (each for each in history if each.outcome in CONTAINMENT_OUTCOMES and check_id in (None, each.id)), None
    )
    if check is None:
        if check_id is None:
            return None
        raise OperationError("no_such_check", f"No failed or overdue master check has the number {check_id}")
    good = [each for each in history if each.passed]
    any_recipe, own_recipe = _around(check, good), _around(check, [e for e in good if e.recipe == check.recipe])
    complete = all(
        last_part_before(context, each) == each.after_part for each in (check, *any_recipe, *own_recipe) if each
    )
    return Containment(
        check, *any_recipe, _record_range(context, *any_recipe), _record_range(context, *own_recipe), complete
    )


def parts_in_doubt(context: StationContext, containment: Containment, after: int = 0) -> Iterator[dict[str, Any]]:
    """The parts after the record `after`, in order, each with the `CONTAINMENT_COLUMNS`."""
    for rows in _batches(context, containment, _COLUMNS, after):
        yield from (row | {"confirmed": bool(row["confirmed"])} for row in rows)


def count_in_doubt(context: StationContext, containment: Containment) -> int:
    return sum(rows[0]["count"] for rows in _batches(context, containment, "count(*) AS count", 0))


def containment_csv(context: StationContext, containment: Containment) -> Iterator[str]:
    return csv_lines(_table(context, containment))


def _table(context: StationContext, containment: Containment) -> Iterator[Sequence[object]]:
    yield ("local_time", *("time_utc" if name == "time" else name for name in CONTAINMENT_COLUMNS))
    for part in parts_in_doubt(context, containment):
        yield (display_time(datetime.fromisoformat(part["time"])), *part.values())


def _around(
    check: StoredMasterCheck, newest_first: Sequence[StoredMasterCheck]
) -> tuple[StoredMasterCheck | None, StoredMasterCheck | None]:
    before = next((each for each in newest_first if each.id < check.id), None)
    return before, next((each for each in reversed(newest_first) if each.id > check.id), None)


def _record_range(context: StationContext, *ends: StoredMasterCheck | None) -> RecordRange:
    """An end that cannot be found in these records is left open, which lists more parts and never fewer."""
    after, until = (last_part_before(context, check) if check else 0 for check in ends)
    return RecordRange(after, until or _OPEN)


def _batches(
    context: StationContext, containment: Containment, columns: str, after: int
) -> Iterator[list[dict[str, Any]]]:
    ranges = containment.every_recipe, containment.own_recipe
    with open_records(context) as connection:
        newest = connection.execute("SELECT max(id) FROM parts").fetchone()[0] or 0
    first, last = max(after, min(span.after for span in ranges)), min(newest, max(span.until for span in ranges))
    values = {"recipe": containment.check.recipe, "all_after": ranges[0].after, "all_until": ranges[0].until}
    for start in range(first, last, _BATCH):
        with open_records(context) as connection:
            batch = {"after": start, "until": min(last, start + _BATCH)}
            rows = connection.execute(f"SELECT {columns} {_IN_DOUBT} ORDER BY id", values | batch).fetchall()
        yield [dict(row) for row in rows]
