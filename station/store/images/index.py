"""The image store's folder, and its index.

A lossless frame is the file `HOUR/KEY.N.tiff`. A compressed image is `HOUR/KEY.N.jpg`, or `.png` if it is too long for
JPEG. HOUR is in UTC, KEY is the record's key, and N counts the recipe's views from 1. The table `parts` says what
happened to each part's lossless frames, and the table `compressed` lists the compressed images that exist.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database, Migrations

from station.config import StationContext
from station.domain import OperationError
from station.store.database.connections import has_table, open_read_only
from station.store.database.damage import FILE_MISSING, DamagedFile, require_complete_pages
from station.store.database.migrations import NewerSoftwareError, outdated_topics
from station.store.database.replacing import side_files

INDEX_MIGRATIONS = Migrations("evidence")
BLOCK_BYTES = 4096
INDEX_MODE = 0o644
HOUR_FORMAT = "%Y-%m-%dT%H"
FRAMES_TABLE, COMPRESSED_TABLE = "parts", "compressed"
WRITING_UNFINISHED = "the writing did not finish"


class IndexRow(NamedTuple):
    """One part's lossless frames or its compressed images, as a row of `table` lists them."""

    id: int
    key: str
    bytes: int
    files: str
    table: str

    @property
    def names(self) -> list[str]:
        return list(json.loads(self.files).values())

    @property
    def hour(self) -> str:
        return self.names[0].partition("/")[0]


def image_store_folder(context: StationContext) -> Path:
    return context.database.with_name("evidence")


def image_index_file(context: StationContext) -> Path:
    return image_store_folder(context) / "index.sqlite"


def hour_folders(context: StationContext) -> Iterator[Path]:
    return image_store_folder(context).glob("????-??-??T??/")


def require_index(context: StationContext) -> bool:
    """Whether the index exists. Raises DamagedFile if it is cut short, or missing although there are images."""
    if (path := image_index_file(context)).is_file():
        require_complete_pages(path)
        return True
    # The file is tested a second time, because another thread may have created the index just now.
    if (any(hour_folders(context)) or side_files(path)[0].exists()) and not path.is_file():
        raise DamagedFile(path, FILE_MISSING)
    return path.is_file()


@contextmanager
def open_index(context: StationContext) -> Iterator[sqlite3.Connection | None]:
    """Opens the index for reading. It gives None if no image was ever stored."""
    path = image_index_file(context)
    try:
        if not require_index(context):
            yield None
            return
        with closing(open_read_only(path)) as index:
            outdated_topics(index, path, INDEX_MIGRATIONS)  # refuses a newer file
            yield index if has_table(index, "totals") else None
    except NewerSoftwareError as error:
        raise OperationError("records_failed", str(error)) from error
    except sqlite3.Error as error:
        raise OperationError("records_failed", f"{path} cannot be read: {error}") from error


def image_tables(index: sqlite3.Connection) -> list[str]:
    """The tables that this index has. One from older software lacks `compressed` until the line opens it."""
    return [table for table in (FRAMES_TABLE, COMPRESSED_TABLE) if has_table(index, table)]


def index_rows(index: sqlite3.Connection, table: str, which: str, *values: object) -> list[IndexRow]:
    statement = f"SELECT id, key, bytes, files, '{table}' FROM {table} WHERE bytes > 0 AND {which}"
    return list(map(IndexRow._make, index.execute(statement, values)))


def oldest_unmarked(index: sqlite3.Connection, table: str, count: int) -> list[IndexRow]:
    return index_rows(index, table, "pinned = 0 ORDER BY id LIMIT ?", count)


def marked_image_bytes(index: sqlite3.Connection, tables: Sequence[str] = ()) -> int:
    statement = "SELECT coalesce(sum(bytes), 0) FROM {} WHERE bytes > 0 AND pinned = 1"
    return sum(index.execute(statement.format(table)).fetchone()[0] for table in tables or image_tables(index))


@INDEX_MIGRATIONS()
def create_index(db: Database) -> None:
    db.execute("""
        CREATE TABLE parts (
            id INTEGER PRIMARY KEY,
            key TEXT NOT NULL UNIQUE,
            fate TEXT NOT NULL DEFAULT 'lost',
            why TEXT NOT NULL DEFAULT 'the writing did not finish',
            pinned INTEGER NOT NULL DEFAULT 0,
            bytes INTEGER NOT NULL DEFAULT 0,
            files TEXT NOT NULL DEFAULT '{}',
            outlines TEXT NOT NULL DEFAULT '[]'
        )""")
    db.execute("CREATE INDEX parts_to_drop ON parts (pinned, id) WHERE bytes > 0")
    db.execute("CREATE TABLE totals AS SELECT 0 AS kept, 0 AS bytes, 0 AS lost")
    change = """
        UPDATE totals SET kept = kept {0} ({1}.fate = 'kept'), bytes = bytes {0} {1}.bytes,
        lost = lost {0} ({1}.fate = 'lost');"""
    add, remove = change.format("+", "NEW"), change.format("-", "OLD")
    db.execute(f"CREATE TRIGGER parts_insert AFTER INSERT ON parts BEGIN {add} END")
    db.execute(f"CREATE TRIGGER parts_update AFTER UPDATE ON parts BEGIN {remove} {add} END")


@INDEX_MIGRATIONS()
def add_compressed_images(db: Database) -> None:
    """Every part has a row in this table, so the row is deleted together with its files."""
    db.execute("""
        CREATE TABLE compressed (
            id INTEGER PRIMARY KEY,
            key TEXT NOT NULL UNIQUE,
            pinned INTEGER NOT NULL DEFAULT 0,
            bytes INTEGER NOT NULL,
            files TEXT NOT NULL,
            outlines TEXT NOT NULL DEFAULT '[]'
        )""")
    db.execute("CREATE INDEX compressed_to_drop ON compressed (pinned, id) WHERE bytes > 0")
    for column in ("compressed", "compressed_bytes"):
        db.execute(f"ALTER TABLE totals ADD COLUMN {column} INTEGER NOT NULL DEFAULT 0")
    for event, sign, row in (("INSERT", "+", "NEW"), ("DELETE", "-", "OLD")):
        db.execute(f"""
            CREATE TRIGGER compressed_{event.lower()} AFTER {event} ON compressed BEGIN
            UPDATE totals SET compressed = compressed {sign} 1, compressed_bytes = compressed_bytes {sign} {row}.bytes;
            END""")
