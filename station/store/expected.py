"""Notes of what the databases must hold. They lie outside the databases, so a loss differs from a new station.

A note that is missing or unreadable claims nothing, and is written again.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from station.core.config import Site
from station.store.files import create_private
from station.store.opening import read_only

_DIGITS = 20


def ledger_expected(site: Site) -> bool:
    """An earlier release left no note. But its line made the ledger before it archived and saved its recipe."""
    if _note(site, "ledger").exists():
        return True
    with suppress(OSError, sqlite3.Error):
        if site.database.with_name("archive").is_dir() and site.database.stat().st_size:
            with closing(read_only(site.database)) as records:
                return bool(records.execute("SELECT 1 FROM memory WHERE name = 'recipe' AND value != ''").fetchall())
    return False


def expect_ledger(site: Site) -> None:
    if not _note(site, "ledger").exists():
        with suppress(OSError):
            create_private(_note(site, "ledger"))


def last_record_expected(site: Site) -> int:
    """The number of a record that was committed. The records may go further, but must not end before it."""
    try:
        text = _note(site, "last-record").read_bytes()
    except OSError:
        return 0
    return int(text) if len(text) == _DIGITS and text.isdigit() else 0


def expect_last_record(site: Site, record: int) -> None:
    """Written in place and not flushed, because the line does this every second and a lower number is still true."""
    path = _note(site, "last-record")
    with suppress(OSError):
        create_private(path)
        with path.open("r+b") as file:
            file.write(b"%0*d" % (_DIGITS, record))
            if os.fstat(file.fileno()).st_size > _DIGITS:
                file.truncate()


def _note(site: Site, name: str) -> Path:
    return site.database.with_name(f"expected-{name}")
