"""Times are stored as UTC, in text that sorts, and people see and enter them in local time."""

from datetime import UTC, datetime

from station.core.errors import Refusal


def stored(moment: datetime | None = None) -> str:
    """Now, unless a moment is given. One without a zone is local time."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")


def shown(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def entered(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise Refusal("bad_time", f"{text[:40]!r} is not a time such as 2025-03-31 14:30") from error
