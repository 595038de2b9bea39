"""Opening the records for reading. A reader can neither change the records nor delay the line."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from station.config import StationContext
from station.domain import OperationError
from station.store.database.connections import open_read_only
from station.store.database.damage import FILE_MISSING, DamagedFile, reporting_damage, require_complete_pages
from station.store.database.expected_contents import last_record_expected
from station.store.database.migrations import open_database, outdated_topics
from station.store.records.schema import RECORDS_MIGRATIONS

READ_TIMEOUT_S = 3.0


@contextmanager
def open_records(context: StationContext) -> Iterator[sqlite3.Connection]:
    """Opens one read transaction. It lasts a few seconds at most, because the line cannot checkpoint during it."""
    path = context.database
    if path.is_file():
        require_complete_pages(path)
    elif last_record_expected(context):
        raise DamagedFile(path, FILE_MISSING)
    try:
        with reporting_damage(path), closing(_connect(path)) as connection:
            if outdated_topics(connection, path, RECORDS_MIGRATIONS):
                remedy = "Run 'station check', or start the line, to upgrade it"
                raise OperationError("records_outdated", f"{path} was written by an earlier release. {remedy}")
            end = time.monotonic() + READ_TIMEOUT_S
            connection.set_progress_handler(lambda: time.monotonic() > end, 100_000)
            connection.row_factory = sqlite3.Row
            connection.execute("BEGIN")
            yield connection
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
            message = f"The search took more than {READ_TIMEOUT_S:g} s. Choose a shorter period, or add a filter"
            raise OperationError("search_too_wide", message) from error
        raise OperationError("records_failed", f"{path} cannot be read: {error}") from error


def query_records(database: Path, statement: str, *values: object) -> list[dict[str, Any]]:
    """Runs one statement without a time limit, also on records that have not been upgraded yet."""
    if database.is_file():
        require_complete_pages(database)
    with reporting_damage(database), closing(open_read_only(database)) as connection:
        outdated_topics(connection, database, RECORDS_MIGRATIONS)  # refuses a newer file
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(statement, values)]


def last_record_id(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT coalesce(max(id), 0) FROM parts").fetchone()[0])


def _connect(path: Path) -> sqlite3.Connection:
    """A new station has no file yet, and reads as one with empty tables."""
    return open_read_only(path) if path.is_file() else open_database(Path(":memory:"), RECORDS_MIGRATIONS)
