"""Containment: the accepted parts that a failed or overdue master check puts in doubt.

The line runs the checks: see `line.begin_master_check`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from station.config.station_file import StationContext
from station.domain.errors import OperationError
from station.store.checks import Check, checks, last_part_before
from station.store.parts import CONFIRMED, records
from station.store.times import shown
from station.system.csv_files import csv_lines

ALARMING = ("failed", "overdue")
_STORED = ("time", "part_id", "serial", "recipe", "recipe_version", "run", "trigger_number")
COLUMNS = ("record", *_STORED, "confirmed")
# Each reading is short, as the line cannot fold its log into the file meanwhile.
_BATCH = 20_000
_OPEN = 2**62
_IN_DOUBT = """FROM parts WHERE id > :after AND id <= :until AND purpose = 'production' AND offered = 'accept'
    AND (recipe = :recipe OR (id > :all_after AND id <= :all_until))"""


@dataclass(frozen=True)
class Span:
    """The records with an ID above `after` and up to `until`. Times would not do, as the clock may step."""

    after: int
    until: int


@dataclass(frozen=True)
class Containment:
    """`every_recipe` lies between the station's good checks, `last_good` and `next_good`, of whichever recipe.

    Another product's masters do not vouch for the check's own recipe, so `own_recipe` lies between its own.
    It is not `complete` if the records were replaced in between.
    """

    check: Check
    last_good: Check | None
    next_good: Check | None
    every_recipe: Span
    own_recipe: Span
    complete: bool


def containment(context: StationContext, check_id: int | None = None) -> Containment | None:
    """By default that of the latest failed or overdue check, and None if there never was one."""
    history = checks(context, limit=None)
    check = next((each for each in history if each.outcome in ALARMING and check_id in (None, each.id)), None)
    if check is None:
        if check_id is None:
            return None
        raise OperationError("no_such_check", f"no failed or overdue master check has the number {check_id}")
    good = [each for each in history if each.passed]
    any_recipe, own_recipe = _around(check, good), _around(check, [e for e in good if e.recipe == check.recipe])
    complete = all(
        last_part_before(context, each) == each.after_part for each in (check, *any_recipe, *own_recipe) if each
    )
    return Containment(check, *any_recipe, _span(context, *any_recipe), _span(context, *own_recipe), complete)


def parts_in_doubt(context: StationContext, held: Containment, after: int = 0) -> Iterator[dict[str, Any]]:
    """In the order of their records, from the one after `after`, each with the `COLUMNS`."""
    for rows in _batches(context, held, f"id AS record, {', '.join(_STORED)}, {CONFIRMED} AS confirmed", after):
        yield from (row | {"confirmed": bool(row["confirmed"])} for row in rows)


def count_in_doubt(context: StationContext, held: Containment) -> int:
    return sum(rows[0]["count"] for rows in _batches(context, held, "count(*) AS count", 0))


def as_csv(context: StationContext, held: Containment) -> Iterator[str]:
    return csv_lines(_table(context, held))


def _table(context: StationContext, held: Containment) -> Iterator[Sequence[object]]:
    yield ("local_time", *("time_utc" if name == "time" else name for name in COLUMNS))
    for part in parts_in_doubt(context, held):
        yield (shown(datetime.fromisoformat(part["time"])), *part.values())


def _around(check: Check, newest_first: Sequence[Check]) -> tuple[Check | None, Check | None]:
    before = next((each for each in newest_first if each.id < check.id), None)
    return before, next((each for each in reversed(newest_first) if each.id > check.id), None)


def _span(context: StationContext, *ends: Check | None) -> Span:
    """An end that these records cannot place is left open, which lists more parts and never fewer."""
    after, until = (last_part_before(context, check) if check else 0 for check in ends)
    return Span(after, until or _OPEN)


def _batches(context: StationContext, held: Containment, columns: str, after: int) -> Iterator[list[dict[str, Any]]]:
    spans = held.every_recipe, held.own_recipe
    with records(context) as connection:
        newest = connection.execute("SELECT max(id) FROM parts").fetchone()[0] or 0
    first, last = max(after, min(span.after for span in spans)), min(newest, max(span.until for span in spans))
    values = {"recipe": held.check.recipe, "all_after": spans[0].after, "all_until": spans[0].until}
    for start in range(first, last, _BATCH):
        with records(context) as connection:
            batch = {"after": start, "until": min(last, start + _BATCH)}
            rows = connection.execute(f"SELECT {columns} {_IN_DOUBT} ORDER BY id", values | batch).fetchall()
        yield [dict(row) for row in rows]
