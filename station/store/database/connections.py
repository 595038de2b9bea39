"""Opening a database that is there already. None of these creates or migrates one."""

import sqlite3
from pathlib import Path


def open_read_only(database: Path, wait_s: float = 5) -> sqlite3.Connection:
    """After a crash in the middle of a write, only a connection that may write can undo that write and read on."""
    if not Path(f"{database}-journal").exists():
        return _connect(database, "mode=ro", wait_s)
    connection = open_writable(database, wait_s)
    connection.execute("PRAGMA query_only = ON")
    return connection


def open_writable(database: Path, wait_s: float = 5) -> sqlite3.Connection:
    return _connect(database, "mode=rw", wait_s)


def open_immutable(database: Path) -> sqlite3.Connection:
    """For one that nobody writes, such as a backup's. SQLite's own files do not appear beside it."""
    return _connect(database, "immutable=1", 0)


def has_table(connection: sqlite3.Connection, name: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchall())


def _connect(database: Path, how: str, wait_s: float) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.resolve().as_uri()}?{how}", uri=True, timeout=wait_s)
