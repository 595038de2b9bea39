"""Notes of what the databases must hold. They lie outside the databases, so a loss differs from a new station.

A note that is missing or unreadable claims nothing, and is written again.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from station.config.station_file import StationContext
from station.store.database.connections import open_read_only
from station.system.atomic_write import create_private

_DIGITS = 20


def is_audit_database_expected(context: StationContext) -> bool:
    """An earlier release left no note. But its line made the ledger before it archived and saved its recipe."""
    if _note(context, "ledger").exists():
        return True
    with suppress(OSError, sqlite3.Error):
        if context.database.with_name("archive").is_dir() and context.database.stat().st_size:
            with closing(open_read_only(context.database)) as records:
                return bool(records.execute("SELECT 1 FROM memory WHERE name = 'recipe' AND value != ''").fetchall())
    return False


def expect_audit_database(context: StationContext) -> None:
    if not _note(context, "ledger").exists():
        with suppress(OSError):
            create_private(_note(context, "ledger"))


def last_record_expected(context: StationContext) -> int:
    """The number of a record that was committed. The records may go further, but must not end before it."""
    try:
        text = _note(context, "last-record").read_bytes()
    except OSError:
        return 0
    return int(text) if len(text) == _DIGITS and text.isdigit() else 0


def expect_last_record(context: StationContext, record: int) -> None:
    """Written in place and not flushed, because the line does this every second and a lower number is still true."""
    path = _note(context, "last-record")
    with suppress(OSError):
        create_private(path)
        with path.open("r+b") as file:
            file.write(b"%0*d" % (_DIGITS, record))
            if os.fstat(file.fileno()).st_size > _DIGITS:
                file.truncate()


def _note(context: StationContext, name: str) -> Path:
    return context.database.with_name(f"expected-{name}")
