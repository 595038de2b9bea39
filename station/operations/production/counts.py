"""How production stands, for the Line screen."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from station.config.station_file import StationContext
from station.store.parts import PRODUCTION, Search, StoredPart, find, records
from station.store.tallies import counts_in
from station.store.times import stored

_RATE_SPAN = timedelta(minutes=1)


@dataclass(frozen=True)
class Tally:
    """Production only. A part that the station could not judge, or that the PLC refused, is among `faults` only.

    An unconfirmed part is in no count.
    """

    since: datetime
    accept: int
    reject: int
    rework: int
    faults: int
    per_minute: int

    @property
    def total(self) -> int:
        return self.accept + self.reject + self.rework + self.faults

    @property
    def yield_share(self) -> float | None:
        """Of the parts that were judged, from 0 to 1."""
        judged = self.total - self.faults
        return self.accept / judged if judged else None


def tally(context: StationContext, since: datetime | None = None, recipe: str | None = None) -> Tally:
    """From the start of that minute, or since local midnight. The rate counts every recipe's parts of the last 60 s."""
    since = since or datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).astimezone()
    now = datetime.now(UTC)
    with records(context) as connection:
        connection.execute("BEGIN")
        start, end = (moment.replace(second=0, microsecond=0) for moment in (since, now + 2 * _RATE_SPAN))
        counts = Counter[str]()
        for (name, outcome), count in counts_in(connection, {"since": stored(start), "until": stored(end)}).items():
            counts[outcome] += count * (recipe in (None, name))
        (rate,) = connection.execute(
            f"SELECT count(*) FROM parts WHERE outcome IN {PRODUCTION} AND time BETWEEN ? AND ?",
            (stored(now - _RATE_SPAN), stored(now)),
        ).fetchone()
    accept, reject, rework, faults = (counts.get(name, 0) for name in PRODUCTION)
    return Tally(since, accept, reject, rework, faults, rate)


def recent_rejects(context: StationContext, count: int = 5) -> list[StoredPart]:
    """Production parts that were not accepted, newest first."""
    return find(context, Search(outcomes=("reject", "rework", "fault")), count)
