"""Copies of databases that are being written. Nothing here migrates one."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.domain.status import Actor
from station.store.backup.writing import CHUNK_BYTES, Disk
from station.store.damage import check_pages, naming_damage, require_whole_pages
from station.store.expected import expect_ledger
from station.store.ledger import audit, audit_within, ledger_file
from station.store.opening import immutable, writable
from station.store.room import RECORDS_GIVE_WAY_BYTES, free_bytes
from station.store.wal import WAL_BYTES, log_bytes

_WAIT_S = 30


def existing(path: Path) -> closing[sqlite3.Connection]:
    return closing(writable(path, _WAIT_S))


@contextmanager
def frozen(path: Path) -> Iterator[sqlite3.Connection | None]:
    """The database as it is at this moment, for as long as the context lasts. None if there is none."""
    if not path.is_file():
        yield None
        return
    require_whole_pages(path)
    with existing(path) as connection:
        connection.execute("PRAGMA query_only = ON")
        connection.execute("BEGIN")
        with naming_damage(path):
            has_tables = connection.execute("SELECT 1 FROM sqlite_master").fetchall()
        yield connection if has_tables else None


def copy(source: sqlite3.Connection, original: Path, target: Path, disk: Disk) -> None:
    page_bytes = source.execute("PRAGMA page_size").fetchone()[0]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(0o600, exist_ok=False)
    with target.open("r+b") as file:

        def after_chunk(*_: int) -> None:
            disk.flush(file, CHUNK_BYTES)
            _spare_the_line(original)

        with naming_damage(original), closing(sqlite3.connect(target)) as connection:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("PRAGMA cache_size = 64")
            source.backup(connection, pages=CHUNK_BYTES // page_bytes, progress=after_chunk)
        disk.flush(file, 0)


def check_copy(original: Path, target: Path) -> None:
    """A copy has all of its original's damage. Reading the copy holds up nobody."""
    if target.is_file():
        with closing(immutable(target)) as connection:
            check_pages(connection, original)


def _spare_the_line(original: Path) -> None:
    """The original's log grows for as long as the copy takes, and folding it afterwards needs room too."""
    if (size := log_bytes(original)) > WAL_BYTES and free_bytes(original.parent) < min(size, RECORDS_GIVE_WAY_BYTES):
        raise InputError(f"{original.parent}: the backup gave up, as the line's disk is nearly full; make room on it")


def audit_as_it_is(context: StationContext, actor: Actor, action: str, subject: str, after: object) -> None:
    """The usual way would bring an older ledger up to this release."""
    if not (path := ledger_file(context)).is_file():
        audit(context, actor, action, subject, after=after)
        return
    with existing(path) as connection, connection:
        audit_within(connection, actor, action, subject, after=after)
    expect_ledger(context)
