"""Opening the audit database, and its audit trail. Any process may write here, so only the line writes the records."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlite_utils import Migrations

from station.config import StationContext
from station.domain import Actor, OperationError
from station.store.audit.schema import AUDIT_TOPICS, AUDIT_TRAIL_TOPIC
from station.store.database.connections import open_writable
from station.store.database.damage import FILE_MISSING, DamagedFile, reporting_damage, require_complete_pages
from station.store.database.expected_contents import expect_audit_database, is_audit_database_expected
from station.store.database.migrations import migrate, outdated_topics
from station.store.database.replacing import create_database
from station.system import create_private, stored_time

AUDIT_DATABASE_MODE = 0o600
_WAIT_S = 10


@dataclass(frozen=True)
class AuditEntry:
    """One entry of the audit trail. `before` and `after` are plain JSON values."""

    id: int
    time: datetime
    who: str
    via: str
    action: str
    subject: str
    before: object
    after: object


def audit_database_file(context: StationContext) -> Path:
    return context.database.with_name("ledger.sqlite")


def require_audit_database(context: StationContext) -> bool:
    """Whether the file exists. A new station has none. Raises DamagedFile if it was removed or cut short."""
    was_made, path = is_audit_database_expected(context), audit_database_file(context)
    if path.exists():
        require_complete_pages(path)
        return True
    if was_made:
        raise DamagedFile(path, FILE_MISSING)
    return False


@contextmanager
def open_audit_database(
    context: StationContext, topic: Migrations = AUDIT_TRAIL_TOPIC, *, write: bool = False
) -> Iterator[sqlite3.Connection]:
    """Opens one transaction on the audit trail and this topic. Writers wait for each other, so keep it short.

    No other topic is migrated, because that would lock out older software, whose line may still be running.
    """
    path = audit_database_file(context)
    try:
        if not require_audit_database(context):
            create_database(path, AUDIT_DATABASE_MODE)
        create_private(path)
        expect_audit_database(context)
        with reporting_damage(path), closing(open_writable(path, _WAIT_S)) as connection:
            outdated = outdated_topics(connection, path, *AUDIT_TOPICS)
            migrate(connection, *(each for each in outdated if each in (AUDIT_TRAIL_TOPIC, topic)))
            connection.row_factory = sqlite3.Row
            with connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OperationError("ledger_failed", f"{path} cannot be used: {cause}") from error


def write_audit_entry(
    context: StationContext, actor: Actor, action: str, subject: str, before: object = None, after: object = None
) -> None:
    """Adds an entry to the audit trail. It waits for the disk, so the line calls it on a thread."""
    with open_audit_database(context, write=True) as connection:
        insert_audit_entry(connection, actor, action, subject, before, after)


def insert_audit_entry(
    connection: sqlite3.Connection, actor: Actor, action: str, subject: str, before: object = None, after: object = None
) -> None:
    """Adds an entry inside a transaction, so that a change is stored together with its entry or not at all."""
    connection.execute(
        "INSERT INTO audit (time, who, via, action, subject, before, after) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (stored_time(), *map(_text, (actor.name, actor.via, action, subject)), _json(before), _json(after)),
    )


def audit_without_migration(context: StationContext, actor: Actor, action: str, subject: str, after: object) -> None:
    """Adds an entry without upgrading the file, so that older software can still open it."""
    if not (path := audit_database_file(context)).is_file():
        write_audit_entry(context, actor, action, subject, after=after)
        return
    with closing(open_writable(path, _WAIT_S)) as connection, connection:
        insert_audit_entry(connection, actor, action, subject, after=after)
    expect_audit_database(context)


def audit_entries(context: StationContext, count: int, older_than: int | None = None) -> list[AuditEntry]:
    """One page of entries, newest first. `older_than` is the `id` of the last entry of the previous page."""
    with open_audit_database(context) as connection:
        last = 2**63 - 1 if older_than is None else older_than - 1
        rows = connection.execute("SELECT * FROM audit WHERE id <= ? ORDER BY id DESC LIMIT ?", (last, count))
        return [_entry(row) for row in rows]


def _entry(row: sqlite3.Row) -> AuditEntry:
    values = {name: json.loads(row[name]) for name in ("before", "after")}
    return AuditEntry(**{**dict(row), "time": datetime.fromisoformat(row["time"]), **values})


def _text(value: str) -> str:
    """Makes valid Unicode of a name, which that of a file or of a system user need not be."""
    return value.encode(errors="backslashreplace").decode()


def _json(value: object) -> str:
    return json.dumps(value, default=str)
