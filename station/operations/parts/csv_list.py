"""Listing the parts of a search as CSV, with one row for each part and one column for each measurement."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any

from station.config import StationContext
from station.domain import OperationError
from station.operations.parts.lookup import PagedSearch
from station.store.records import PartSearch, StoredPart, has_more_parts_than
from station.system import csv_lines, display_time, stored_time

MAX_CSV_PARTS = 1_000_000
"""Excel shows only a few more rows than this."""
COLUMNS = (
    *("local_time", "record", "time_utc", "part_id", "serial", "plc_serial", "trigger_number", "position"),
    *("position_name", "recipe", "recipe_version", "outcome", "reason", "detail", "defects"),
)
_HEADINGS = ("{name} (code)", "{name}{unit}", "{name} low limit{unit}", "{name} high limit{unit}")
_CODE, _VALUE, _LOW, _HIGH = range(4)

_Column = tuple[int, str, str, str, str]
"""The index of a column's heading, and the view, region, name and unit of what it holds."""


def parts_csv(context: StationContext, search: PartSearch, *, only_marked: bool = False) -> Iterator[str]:
    """All parts that match, newest first. Too wide a search is refused at once."""
    if not (search.text or only_marked) and has_more_parts_than(context, search, MAX_CSV_PARTS):
        problem = f"More than {MAX_CSV_PARTS:,} parts match, which is too many for a CSV file. Choose a shorter period"
        raise OperationError("too_many_for_csv", problem)
    return csv_lines(_table(PagedSearch(context, search, 2**62, only_marked=only_marked)))


def _table(parts: PagedSearch) -> Iterator[Sequence[object]]:
    """The columns are known only after the last part, so the rows wait in a file."""
    numbers: dict[_Column, int] = {}
    with TemporaryFile("w+") as waiting:
        for part in parts:
            cells = [(numbers.setdefault(column, len(numbers)), value) for column, value in _result_cells(part)]
            print(json.dumps([_fixed_cells(part), cells]), file=waiting)
        # The values come before the limits, so that they can be selected for a chart as one block.
        columns = sorted(numbers, key=lambda column: min(column[0], _LOW))
        yield (*COLUMNS, *_headings(columns))
        waiting.seek(0)
        for fixed, cells in map(json.loads, waiting):
            yield (*fixed, *map(dict(cells).get, map(numbers.get, columns)))


def _fixed_cells(part: StoredPart) -> tuple[object, ...]:
    position = (part.position.number, part.position.name) if part.position else (None, None)
    outcome = part.outcome if part.confirmed or part.plc_refusal else "unconfirmed"
    classes = ", ".join(dict.fromkeys(defect.kind for defect in part.result.defects))
    return (
        *(display_time(part.time), part.id, stored_time(part.time), part.part_id, part.serial, part.plc_serial),
        *(part.trigger, *position, part.recipe, part.recipe_version),
        *(outcome, part.reason.slug, part.result.detail, classes),
    )


def _result_cells(part: StoredPart) -> Iterator[tuple[_Column, Any]]:
    for code in part.result.codes:
        yield (_CODE, code.view, code.region, code.name, ""), code.text
    for each in part.result.measurements:
        for kind, value in ((_VALUE, each.value), (_LOW, each.low), (_HIGH, each.high)):
            yield (kind, each.view, each.region, each.name, each.unit), value


def _headings(columns: Sequence[_Column]) -> Iterator[str]:
    """A name that several regions use gets its view and its region in front."""
    places = Counter(name for _, _, name in {column[1:4] for column in columns})
    for kind, view, region, name, unit in columns:
        full_name = f"{view}/{region}/{name}" if places[name] > 1 else name
        yield _HEADINGS[kind].format(name=full_name, unit=f" ({unit})" if unit else "")
