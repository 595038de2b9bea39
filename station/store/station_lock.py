"""The lock that shows that a station runs on a data folder, also while its line starts, hangs or has a full disk.

It is SQLite's lock on an empty file, which needs no disk space, works on Windows and ends with its process.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from station.config import StationContext
from station.domain import InputError
from station.store.database.connections import open_read_only


class StationRunningError(InputError):
    """The job cannot be done while a station runs on this data folder."""

    def __init__(self, context: StationContext) -> None:
        super().__init__(f"A station runs on {context.database.parent} already, so stop that first")


def station_lock_file(context: StationContext) -> Path:
    return context.database.with_name("running.lock")


@contextmanager
def hold_station_lock(context: StationContext) -> Iterator[None]:
    """Keeps a second station off these records. If the lock file cannot be made, it goes on without it."""
    with ExitStack() as stack:
        try:
            station_lock_file(context).parent.mkdir(parents=True, exist_ok=True)
            connection = stack.enter_context(closing(sqlite3.connect(station_lock_file(context), timeout=1)))
            connection.execute("PRAGMA journal_mode = MEMORY")
            connection.execute("BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise StationRunningError(context) from None
        yield


def is_station_running(context: StationContext) -> bool:
    try:
        with closing(open_read_only(station_lock_file(context), wait_s=0)) as lock:
            lock.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
