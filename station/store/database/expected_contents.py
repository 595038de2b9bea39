"""Small files that say what the databases must contain, so that a lost database differs from a new station.

If such a file is missing or unreadable, nothing is expected, and it is written again.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from station.config import StationContext
from station.store.database.connections import open_read_only
from station.system import create_private

_DIGITS = 20


def is_audit_database_expected(context: StationContext) -> bool:
    """Older software wrote no such file. But it made the audit database before it stored its recipe."""
    if _expectation_file(context, "ledger").exists():
        return True
    with suppress(OSError, sqlite3.Error):
        if context.database.with_name("archive").is_dir() and context.database.stat().st_size:
            with closing(open_read_only(context.database)) as records:
                return bool(records.execute("SELECT 1 FROM memory WHERE name = 'recipe' AND value != ''").fetchall())
    return False


def expect_audit_database(context: StationContext) -> None:
    if not _expectation_file(context, "ledger").exists():
        with suppress(OSError):
            create_private(_expectation_file(context, "ledger"))


def last_record_expected(context: StationContext) -> int:
    """The ID of a record that was committed. The records may go further, but must not end before it."""
    try:
        text = _expectation_file(context, "last-record").read_bytes()
    except OSError:
        return 0
    return int(text) if len(text) == _DIGITS and text.isdigit() else 0


def expect_last_record(context: StationContext, record: int) -> None:
    """Writes in place and without a flush. The line does this every second, and an older ID is still true."""
    path = _expectation_file(context, "last-record")
    with suppress(OSError):
        create_private(path)
        with path.open("r+b") as file:
            file.write(b"%0*d" % (_DIGITS, record))
            if os.fstat(file.fileno()).st_size > _DIGITS:
                file.truncate()


def _expectation_file(context: StationContext, name: str) -> Path:
    return context.database.with_name(f"expected-{name}")
