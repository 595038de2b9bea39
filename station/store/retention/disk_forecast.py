"""Estimating how long the data disk will have room for new records."""

from dataclasses import dataclass

from station.config import StationContext
from station.store.database.connections import used_and_spare_bytes
from station.store.free_space import DISK_RESERVE_BYTES, MB, free_bytes
from station.store.images.index import image_store_folder
from station.store.images.stored_images import image_usage
from station.store.records.reading import open_records

WARNING_DAYS = 7
_LEAST_RECORD_BYTES = 530
_MOST_RECORD_BYTES = 20_000
_MINUTES_AVERAGED = 3000


@dataclass(frozen=True)
class DiskForecast:
    """The bytes of `room` for new records, and the `days` that they last. It is None if a limit is reached first."""

    room: int
    days: float | None
    is_low: bool

    @property
    def is_full(self) -> bool:
        return self.room <= 0

    def __str__(self) -> str:
        state = f"the data disk has room for {max(0, self.room) // MB:,} MB more of records"
        if self.days is None or self.is_full:
            return state
        return f"{state}, which is about {self.days:,.1f} days of production without a pause"


def forecast_disk_space(context: StationContext) -> DiskForecast:
    """Assumes the recent rate of parts, day and night. Images that can be deleted count as free space."""
    with open_records(context) as connection:
        used, spare = used_and_spare_bytes(connection)
        span = "SELECT coalesce((SELECT max(id) FROM parts) - (SELECT min(id) FROM parts), 0) + 1"
        (parts,) = connection.execute(span).fetchone()
        rate = """
            SELECT coalesce(1440.0 * sum(count) / count(DISTINCT minute), 0)
            FROM (SELECT minute, count FROM part_counts ORDER BY minute DESC LIMIT ?)"""
        (parts_a_day,) = connection.execute(rate, (_MINUTES_AVERAGED,)).fetchone()
    limits = context.config.records
    free = free_bytes(context.database.parent) + deletable_image_bytes(context)
    room = free + spare - DISK_RESERVE_BYTES
    # The empty tables of a new file would make its few records look large.
    each = min(max(used / parts, _LEAST_RECORD_BYTES), _MOST_RECORD_BYTES) if parts > 1000 else _LEAST_RECORD_BYTES
    daily = each * parts_a_day
    largest = [
        *([limits.max_mb * MB] if limits.max_mb else []),
        *([limits.max_days * daily] if limits.max_days else []),
    ]
    days = None if not daily or any(used <= size < used + room for size in largest) else room / daily
    # Another program may be what fills the disk, at a rate that is not known.
    is_low = free < context.config.evidence.min_free_mb * MB / 2 or (days is not None and days < WARNING_DAYS)
    return DiskForecast(room, days, is_low or room <= 0)


def deletable_image_bytes(context: StationContext) -> int:
    """The space on the records' disk that deleting the unmarked images would free."""
    used = image_usage(context)
    if not used.bytes or image_store_folder(context).stat().st_dev != context.database.parent.stat().st_dev:
        return 0
    return used.bytes - used.marked_bytes
