"""Times of day. They are stored in UTC, in a form that sorts, and people see and enter them in local time."""

from bisect import bisect_left
from datetime import UTC, datetime, tzinfo

from station.domain import OperationError


def stored_time(moment: datetime | None = None) -> str:
    """A moment in the stored form, by default the present one. A moment without a zone is local time."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")


def display_time(moment: datetime, precision: str = "seconds") -> str:
    """Local time for people. A time that occurs twice also gets its offset from UTC, which `parse_time` accepts."""
    return (moment.astimezone() if is_repeated(moment) else wall_time(moment)).isoformat(" ", precision)


def parse_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else first_moment(moment)
    except (ValueError, OverflowError, OSError) as error:
        raise OperationError("bad_time", f"{text[:40]!r} is not a time such as 2025-03-31 14:30") from error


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
