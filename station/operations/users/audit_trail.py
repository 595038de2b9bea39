"""Reading the audit trail."""

import json
from dataclasses import dataclass

from station.config import StationContext
from station.store.audit import AuditEntry, audit_entries


@dataclass(frozen=True)
class AuditPage:
    """One page of the audit trail. If there are older entries, `last` is the `after` for the next page."""

    changes: list[AuditEntry]
    last: int | None


def read_audit_page(context: StationContext, count: int, after: int | None = None) -> AuditPage:
    """Reads up to `count` entries, newest first."""
    found = audit_entries(context, count + 1, after)
    return AuditPage(found[:count], found[count - 1].id if len(found) > count else None)


def audit_value_lines(value: object) -> list[str]:
    """The value before or after a change, as rows of text for people to read."""
    if isinstance(value, dict):
        return [f"{key}: {_text(each)}" for key, each in value.items()]
    return [] if value is None else [_text(value)]


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
