"""Reading the measurements of production, for trend charts and capability indices."""

import heapq
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from station.config import StationContext
from station.domain import Measurement
from station.store.records.reading import open_records
from station.store.records.stored_parts import measurements_from_text
from station.system import stored_time

_PARTS_IN_ONE_READ = 2000
# Other recipes' parts count towards the limit too, so that every read is short.
_NEXT_PARTS = """
    SELECT time, id, recipe, recipe_version, position,
        iif(recipe = coalesce(:recipe, recipe), measurements, NULL) FROM parts
    WHERE outcome = :outcome AND time >= :time AND time < :until AND (time > :time OR id > :id)
    ORDER BY time, id LIMIT :count"""


@dataclass(frozen=True)
class StoredMeasurement:
    """One measurement of the part with the ID `record`. `position` is 0 if the part was alone in its frame."""

    time: datetime
    record: int
    recipe: str
    recipe_version: str
    position: int
    measurement: Measurement


def production_measurements(
    context: StationContext, since: datetime, until: datetime, recipe: str | None = None
) -> Iterator[StoredMeasurement]:
    """The measurements of the accepts, rejects and reworks in that period, oldest first.

    Master parts are left out. So are faults, because a frame with a fault may give wrong values.
    """
    values = {"time": stored_time(since), "until": stored_time(until), "recipe": recipe}
    streams = [_read(context, values | {"outcome": outcome}) for outcome in ("accept", "reject", "rework")]
    return heapq.merge(*streams, key=lambda each: (each.time, each.record))


def _read(context: StationContext, wanted: dict[str, str | None]) -> Iterator[StoredMeasurement]:
    values: dict[str, object] = {**wanted, "id": 0, "count": _PARTS_IN_ONE_READ}
    while True:
        with open_records(context) as connection:
            rows = connection.execute(_NEXT_PARTS, values).fetchall()
        for time, record, recipe, version, position, text in rows:
            if text:
                part = datetime.fromisoformat(time), record, recipe, version
                number = json.loads(position)["number"] if position else 0
                yield from (StoredMeasurement(*part, number, each) for each in measurements_from_text(text))
        if len(rows) < _PARTS_IN_ONE_READ:
            return
        values |= {"time": rows[-1]["time"], "id": rows[-1]["id"]}
