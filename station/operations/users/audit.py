"""Reading the audit trail."""

import json
from dataclasses import dataclass

from station.config.station_file import StationContext
from station.store.ledger import Change, changes


@dataclass(frozen=True)
class Trail:
    """`last` is what the next page takes as `after`, if there is one."""

    changes: list[Change]
    last: int | None


def trail(context: StationContext, count: int, after: int | None = None) -> Trail:
    """Newest first."""
    found = changes(context, count + 1, after)
    return Trail(found[:count], found[count - 1].id if len(found) > count else None)


def lines_of(value: object) -> list[str]:
    """A value before or after a change, for people to read."""
    if isinstance(value, dict):
        return [f"{key}: {_text(each)}" for key, each in value.items()]
    return [] if value is None else [_text(value)]


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
