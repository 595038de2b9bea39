"""Opening a database that exists, and small statements for any database. Nothing here creates or migrates one."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path


def open_read_only(database: Path, wait_s: float = 5) -> sqlite3.Connection:
    if not Path(f"{database}-journal").exists():
        return _connect(database, "mode=ro", wait_s)
    # After a crash in the middle of a write, only a connection that may write can undo that write and then read.
    connection = open_writable(database, wait_s)
    connection.execute("PRAGMA query_only = ON")
    return connection


def open_writable(database: Path, wait_s: float = 5) -> sqlite3.Connection:
    return _connect(database, "mode=rw", wait_s)


def open_immutable(database: Path) -> sqlite3.Connection:
    """Opens a database that nobody writes, such as one in a backup. SQLite creates no files beside it."""
    return _connect(database, "immutable=1", 0)


def has_table(connection: sqlite3.Connection, name: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchall())


def insert_row(connection: sqlite3.Connection, table: str, row: Mapping[str, object], end: str = "") -> sqlite3.Cursor:
    """Inserts values by the names of their columns. `end` is SQL to append, such as a RETURNING clause."""
    statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) {end}"
    return connection.execute(statement, tuple(row.values()))


def used_and_spare_bytes(connection: sqlite3.Connection) -> tuple[int, int]:
    """The size of the file's pages that are in use, and of those that new rows can use again."""
    page, pages, spare = (
        connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_size", "page_count", "freelist_count")
    )
    return page * (pages - spare), page * spare


def _connect(database: Path, options: str, wait_s: float) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.resolve().as_uri()}?{options}", uri=True, timeout=wait_s)
