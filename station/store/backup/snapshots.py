"""Copying databases while they are being written. Nothing here migrates a database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from station.domain import InputError
from station.store.backup.copying import CHUNK_BYTES, TargetDisk
from station.store.database.connections import open_immutable, open_writable
from station.store.database.damage import check_pages, reporting_damage, require_complete_pages
from station.store.database.write_ahead_log import WAL_LIMIT_BYTES, wal_bytes
from station.store.free_space import DISK_RESERVE_BYTES, free_bytes

_WAIT_S = 30


def open_without_migration(path: Path) -> closing[sqlite3.Connection]:
    return closing(open_writable(path, _WAIT_S))


@contextmanager
def database_snapshot(path: Path) -> Iterator[sqlite3.Connection | None]:
    """Reads the database as it is at this moment, until the block ends. It gives None if there is none."""
    if not path.is_file():
        yield None
        return
    require_complete_pages(path)
    with open_without_migration(path) as connection:
        connection.execute("PRAGMA query_only = ON")
        connection.execute("BEGIN")
        with reporting_damage(path):
            has_tables = connection.execute("SELECT 1 FROM sqlite_master").fetchall()
        yield connection if has_tables else None


def copy_database(source: sqlite3.Connection, original: Path, target: Path, disk: TargetDisk) -> None:
    page_bytes = source.execute("PRAGMA page_size").fetchone()[0]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(0o600, exist_ok=False)
    with target.open("r+b") as file:

        def after_chunk(*_: int) -> None:
            disk.flush(file, CHUNK_BYTES)
            _require_space_for_log(original)

        with reporting_damage(original), closing(sqlite3.connect(target)) as connection:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("PRAGMA cache_size = 64")
            source.backup(connection, pages=CHUNK_BYTES // page_bytes, progress=after_chunk)
        disk.flush(file, 0)


def check_database_copy(original: Path, target: Path) -> None:
    """Checks the copy and not the original. It has the same damage, and reading it delays nobody."""
    if target.is_file():
        with closing(open_immutable(target)) as connection:
            check_pages(connection, original)


def _require_space_for_log(original: Path) -> None:
    """The original's log grows for as long as the copy takes, and the checkpoint afterwards needs space too."""
    if (size := wal_bytes(original)) > WAL_LIMIT_BYTES and free_bytes(original.parent) < min(size, DISK_RESERVE_BYTES):
        raise InputError(f"The backup gave up, because the disk of {original.parent} is nearly full. Free some space")
