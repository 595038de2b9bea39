"""Converting between the local time of day and exact moments, also around a change to or from summer time."""

from bisect import bisect_left
from datetime import UTC, datetime, tzinfo


def wall_time(moment: datetime, zone: tzinfo | None = None) -> datetime:
    """The local date and time at this moment. Without a zone, the PC's own zone is used."""
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def first_moment(wall: datetime, zone: tzinfo | None = None) -> datetime:
    """The moment at which the clock first shows this time or a later one.

    So a time that occurs twice means the first of the two, and a time that is skipped means the moment of the change.
    """
    early, late = _readings(wall, zone)
    if wall_time(datetime.fromtimestamp(early, UTC), zone) < wall:
        seconds = range(int(early), int(late) + 1)
        early = seconds[bisect_left(seconds, wall, key=lambda each: wall_time(datetime.fromtimestamp(each, UTC), zone))]
    return datetime.fromtimestamp(early, UTC)


def is_repeated(moment: datetime) -> bool:
    """Whether the PC's clock shows the same time at another moment."""
    early, late = _readings(wall_time(moment), None)
    return early != late


def _readings(wall: datetime, zone: tzinfo | None) -> list[float]:
    return sorted(wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
