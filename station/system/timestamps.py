"""Times as text. They are stored in UTC, in a form that sorts, and people see and enter them in local time."""

from datetime import UTC, datetime

from station.domain.errors import OperationError
from station.system.local_time import first_moment, is_repeated, wall_time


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
