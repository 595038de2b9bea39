"""Creating and replacing whole database files. A file that is replaced is kept under `data/damaged`."""

import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from station.system import flush_file, flush_folder, give_to_owner_of, rename_into_place

_ABANDONED_AFTER_S = 60


def side_files(database: Path) -> list[Path]:
    """The files that SQLite keeps beside a database. It would apply those of an old database to a new one."""
    return [Path(f"{database}{ending}") for ending in ("-wal", "-shm", "-journal")]


@contextmanager
def temporary_database(database: Path, mode: int) -> Iterator[Path]:
    """Creates an empty, hidden file beside the database. It is removed at the end, unless it was renamed."""
    database.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in database.parent.glob(f".{database.name}.*.part*"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > _ABANDONED_AFTER_S:
                abandoned.unlink()
    (temporary := database.with_name(f".{database.name}.{secrets.token_hex(4)}.part")).touch(mode)
    give_to_owner_of(database.parent, temporary)
    try:
        yield temporary
    finally:
        for file in (temporary, *side_files(temporary)):
            file.unlink(missing_ok=True)


def create_database(path: Path, mode: int) -> None:
    """Creates a database without tables, unless another process is first. So an empty file always means damage."""
    with temporary_database(path, mode) as temporary:
        with closing(sqlite3.connect(temporary)) as connection:
            connection.execute("PRAGMA user_version = 0")
        try:
            os.link(temporary, path)
        except OSError:  # the file exists, or this file system has no links
            if not path.exists():
                temporary.rename(path)


def move_to_damaged_folder(data: Path, path: Path) -> Path | None:
    """Moves a file and its side files to a new folder under `damaged`. Returns that, or None if none exist."""
    if not (files := [file for file in (path, *side_files(path)) if file.exists()]):
        return None
    folder = data / "damaged" / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"
    folder.mkdir(parents=True)
    for each in (folder.parent, folder):
        give_to_owner_of(data, each)
    for file in files:
        file.rename(folder / file.name)
    return folder


def replace_database(data: Path, path: Path, temporary: Path) -> Path | None:
    """Puts a closed database in place of another. Returns the folder that keeps the earlier file, if any."""
    with temporary.open("r+b") as file:
        flush_file(file)
    damaged_folder = move_to_damaged_folder(data, path)
    rename_into_place(temporary, path)
    flush_folder(path.parent)
    return damaged_folder
