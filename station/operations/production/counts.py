"""The counts of production that the Line screen shows."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from station.config import StationContext
from station.store.records import (
    PRODUCTION_OUTCOMES,
    PartSearch,
    StoredPart,
    count_empty_nests,
    count_outcomes,
    find_parts,
    open_records,
)
from station.system import stored_time

_RATE_SPAN = timedelta(minutes=1)


@dataclass(frozen=True)
class CurrentCounts:
    """The counts of production parts since a moment. An unconfirmed part is in none of them.

    A part that the station could not inspect, or that the PLC refused, counts only among the `faults`.
    """

    since: datetime
    accept: int
    reject: int
    rework: int
    faults: int
    per_minute: int
    empty_nests: int = 0

    @property
    def total(self) -> int:
        return self.accept + self.reject + self.rework + self.faults

    @property
    def yield_share(self) -> float | None:
        """The share of accepts among the parts with a verdict, from 0 to 1."""
        inspected = self.total - self.faults
        return self.accept / inspected if inspected else None


def current_counts(context: StationContext, since: datetime | None = None, recipe: str | None = None) -> CurrentCounts:
    """Counts from the start of that minute, or from local midnight. The rate is of all recipes in the last 60 s."""
    since = since or datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).astimezone()
    now = datetime.now(UTC)
    with open_records(context) as connection:
        start, end = (moment.replace(second=0, microsecond=0) for moment in (since, now + 2 * _RATE_SPAN))
        counts = Counter[str]()
        window = {"since": stored_time(start), "until": stored_time(end)}
        empty_nests = count_empty_nests(connection, window, recipe)
        for (name, outcome), count in count_outcomes(connection, window).items():
            counts[outcome] += count * (recipe in (None, name))
        (rate,) = connection.execute(
            f"SELECT count(*) FROM parts WHERE outcome IN {PRODUCTION_OUTCOMES} AND time BETWEEN ? AND ?",
            (stored_time(now - _RATE_SPAN), stored_time(now)),
        ).fetchone()
    accept, reject, rework, faults = (counts.get(name, 0) for name in PRODUCTION_OUTCOMES)
    return CurrentCounts(since, accept, reject, rework, faults, rate, empty_nests)


def recent_rejects(context: StationContext, count: int = 5) -> list[StoredPart]:
    """Production parts that were not accepted, newest first."""
    return find_parts(context, PartSearch(outcomes=("reject", "rework", "fault")), count)
