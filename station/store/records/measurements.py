"""Reading the measurements of production, for trend charts and capability indices."""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from station.config import StationContext
from station.domain import Measurement
from station.store.records.production_counts import read_in_pieces
from station.store.records.stored_parts import measurements_from_text

_FIRST_PARTS = """
    SELECT recipe, measurements FROM parts
    WHERE outcome IN ('accept', 'reject', 'rework') AND time >= :since AND time < :until
    AND recipe = coalesce(:recipe, recipe) ORDER BY time, id LIMIT :count"""


def measurement_runs(
    context: StationContext, periods: Sequence[tuple[datetime, datetime]], recipe: str | None, most_parts: int
) -> list[tuple[int, list[tuple[str, Measurement]]]]:
    """The measurements of the first parts in each hour of each period, with the period's index and their recipe.

    Master parts are left out. So are faults, because a frame with a fault may give wrong values.
    """
    runs = []

    def read(connection: sqlite3.Connection, index: int, window: dict[str, Any]) -> None:
        rows = connection.execute(_FIRST_PARTS, window | {"recipe": recipe, "count": most_parts})
        runs.append((index, [(name, each) for name, text in rows if text for each in measurements_from_text(text)]))

    read_in_pieces(context, periods, read)
    return runs
