"""The images that are kept of parts, and their index.

A lossless frame is the file `HOUR/KEY.N.tiff`, and a compressed image is `HOUR/KEY.N.jpg` (`.png` if it is too long for
JPEG). HOUR is in UTC, KEY is the record's key, and N counts the recipe's views from 1. In the index, the table `parts`
says what became of each part's lossless frames, and `compressed` lists the compressed images that exist.
"""

import json
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from sqlite_utils import Database, Migrations

from station.config.image_store import CompressedImage, Outline
from station.config.station_file import StationContext
from station.domain.arrays import Array
from station.domain.errors import InputError, OperationError
from station.store.database.connections import has_table, open_read_only, open_writable
from station.store.database.damage import DamagedFile, require_complete_pages
from station.store.database.migrations import NewerSoftwareError, needs_migration
from station.store.database.replacing import create_database, side_files
from station.store.free_space import DISK_RESERVE_BYTES, MB, free_bytes, missing_free_bytes
from station.store.images.limits import (
    FULL_DISK_WAIT_S,
    LOSSLESS_SHARE,
    SHORTAGE_WAIT_S,
    DeletionLog,
    DiskShortage,
    ImageDeletionCause,
    max_image_bytes,
)
from station.store.images.tiff import write_tiff
from station.store.records.schema import open_database
from station.store.records.stored_parts import StoredPart, open_records, record_key
from station.system.atomic_write import write_flushed

INDEX_MIGRATIONS = Migrations("evidence")
BLOCK_BYTES = 4096
INDEX_MODE = 0o644
_INDEX = "index.sqlite"
_HOUR = "%Y-%m-%dT%H"
_LOSSLESS, _COMPRESSED = "parts", "compressed"
_KINDS = {_LOSSLESS: "lossless frames", _COMPRESSED: "compressed images"}
_OLD_AT_ONCE = 4
_DELETED_AT_ONCE = 100
_LOOKED_UP_AT_ONCE = 200
_RECORDS_CHECKED = 20_000
_UNNOTED = "they are yet to be written, or their index could not be written or was removed"
_UNFINISHED = "the writing did not finish"
_UNWRITTEN = "the line stopped before they were written, or their folder was cleared"

FrameStorageState = Literal["none", "kept", "lost", "dropped"]


@dataclass(frozen=True)
class StoredImages:
    """A part's images. `fate` and `files` are about its lossless frames, and `why` says how those were lost.

    `files` and `compressed` are by view. `outlines` follows the record's defects.
    """

    frame_state: FrameStorageState = "none"
    files: Mapping[str, Path] = field(default_factory=dict)
    outlines: Sequence[Outline] = ()
    why: str = ""
    compressed: Mapping[str, Path] = field(default_factory=dict)

    @property
    def images(self) -> Mapping[str, Path]:
        """The best that there are, to look at and to teach from. Only `files` can be judged again."""
        return self.files or self.compressed


@dataclass(frozen=True)
class ImageUsage:
    """What the images take. `trouble` says why the index cannot be read, which must not hide the records.

    `kept` counts the parts with lossless frames, and `compressed` those with compressed images. `bytes` is for both
    kinds, and `marked_bytes` is the part of it that is never deleted. The days are the age of the oldest unmarked part.
    """

    kept: int = 0
    bytes: int = 0
    lost: int = 0
    trouble: str = ""
    compressed: int = 0
    marked_bytes: int = 0
    lossless_days: float = 0
    compressed_days: float = 0


class _IndexRow(NamedTuple):
    """One part's images of one kind."""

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
    return image_store_folder(context) / _INDEX


def hour_folders(context: StationContext) -> Iterator[Path]:
    return image_store_folder(context).glob("????-??-??T??/")


def require_index(context: StationContext) -> bool:
    """False if there is neither an index nor an image. Raises DamagedFile where a new index would be wrong."""
    if (path := image_index_file(context)).is_file():
        require_complete_pages(path)
        return True
    # The second look is for another thread, which may have made the index just now.
    if (any(hour_folders(context)) or side_files(path)[0].exists()) and not path.is_file():
        raise DamagedFile(path, "the file is missing")
    return path.is_file()


def stored_images_of(context: StationContext, key: str) -> StoredImages:
    return _evidence(context, [key])[0]


def with_stored_images(
    context: StationContext, parts: Iterable[StoredPart]
) -> Iterator[tuple[StoredPart, StoredImages]]:
    """Many at a time, as opening the index takes far longer than a look-up."""
    waiting = iter(parts)
    while some := list(islice(waiting, _LOOKED_UP_AT_ONCE)):
        yield from zip(some, _evidence(context, [part.key for part in some]), strict=True)


def _evidence(context: StationContext, keys: Sequence[str]) -> list[StoredImages]:
    chosen, listed, folder = (
        "WHERE key IN (SELECT value FROM json_each(?))",
        (json.dumps(keys),),
        image_store_folder(context),
    )
    rows, compressed = [], []
    try:
        with _index(context) as index:
            if index:
                rows = index.execute(f"SELECT key, fate, files, outlines, why FROM parts {chosen}", listed).fetchall()
            if index and has_table(index, _COMPRESSED):
                compressed = index.execute(f"SELECT key, files, outlines FROM compressed {chosen}", listed).fetchall()
    except OperationError as refusal:
        return [StoredImages("lost", why=str(refusal))] * len(keys)
    found = {key: _as_noted(folder, *row) for key, *row in rows}
    if unnoted := [key for key in keys if key not in found]:
        found |= dict.fromkeys(_due_among(context, unnoted), StoredImages("lost", why=_UNNOTED))
    for key, names, outlines in compressed:
        if (image := _as_noted(folder, "kept", names, outlines, "")).files:
            found[key] = replace(found.get(key, StoredImages()), compressed=image.files, outlines=image.outlines)
    return [found.get(key, StoredImages()) for key in keys]


def _as_noted(folder: Path, fate: FrameStorageState, names: str, outlines: str, why: str) -> StoredImages:
    if fate != "kept":
        return StoredImages(fate, why=why)
    files = {view: folder / name for view, name in json.loads(names).items()}
    if not all(file.is_file() for file in files.values()):
        return StoredImages("lost", why="the file was removed")
    return StoredImages("kept", files, json.loads(outlines))


def keys_with_frames(context: StationContext) -> list[str]:
    """Newest first."""
    with _index(context) as index:
        rows = index.execute("SELECT id, key FROM parts WHERE bytes > 0 AND fate = 'kept'") if index else ()
        return [key for _, key in sorted(rows, reverse=True)]


def image_usage(context: StationContext) -> ImageUsage:
    """Frames that are being written are not among the lost, although the index says so until they are whole."""
    statement = """
        SELECT kept, bytes, lost - coalesce((SELECT why = ? FROM parts ORDER BY id DESC LIMIT 1), 0) FROM totals"""
    try:
        with _index(context) as index:
            if index is None:
                return ImageUsage()
            kept, size, lost = index.execute(statement, (_UNFINISHED,)).fetchone()
            used = ImageUsage(
                kept, size, lost, marked_bytes=_marked_bytes(index), lossless_days=_days(index, _LOSSLESS)
            )
            if not has_table(index, _COMPRESSED):
                return used
            count, more = index.execute("SELECT compressed, compressed_bytes FROM totals").fetchone()
            return replace(used, bytes=size + more, compressed=count, compressed_days=_days(index, _COMPRESSED))
    except OperationError as refusal:
        return ImageUsage(trouble=str(refusal))


def _tables(index: sqlite3.Connection) -> list[str]:
    """An index from an earlier release has no compressed images until the line opens it."""
    return [table for table in _KINDS if has_table(index, table)]


def _rows(index: sqlite3.Connection, table: str, which: str, *values: object) -> list[_IndexRow]:
    statement = f"SELECT id, key, bytes, files, '{table}' FROM {table} WHERE bytes > 0 AND {which}"
    return list(map(_IndexRow._make, index.execute(statement, values)))


def _oldest(index: sqlite3.Connection, table: str, count: int) -> list[_IndexRow]:
    return _rows(index, table, "pinned = 0 ORDER BY id LIMIT ?", count)


def _days(index: sqlite3.Connection, table: str) -> float:
    for row in _oldest(index, table, 1):
        age = datetime.now(UTC) - datetime.strptime(row.hour, _HOUR).replace(tzinfo=UTC)
        return max(0, age.total_seconds() / 86_400)
    return 0


def _marked_bytes(index: sqlite3.Connection, tables: Sequence[str] = ()) -> int:
    statement = "SELECT coalesce(sum(bytes), 0) FROM {} WHERE bytes > 0 AND pinned = 1"
    return sum(index.execute(statement.format(table)).fetchone()[0] for table in tables or _tables(index))


def pin_images(context: StationContext, key: str, *, pinned: bool) -> None:
    """The images of a pinned part are not deleted for their age or to make room."""
    with suppress(OperationError), _index(context) as index:
        if index:
            with closing(sqlite3.connect(image_index_file(context))) as writer, writer:
                for table in _tables(writer):
                    writer.execute(f"UPDATE {table} SET pinned = ? WHERE key = ?", (pinned, key))


def keys_with_frames_due(context: StationContext, stamp: str) -> list[str]:
    """The keys of the last parts before that session whose frames were to be kept."""
    statement = """
        SELECT stamp, number FROM parts CROSS JOIN sessions ON sessions.id = session
        WHERE parts.id > (SELECT max(id) FROM parts) - ? AND frames_due AND stamp != ?"""
    with open_records(context) as connection:
        return [record_key(*row) for row in connection.execute(statement, (_RECORDS_CHECKED, stamp))]


def unwritten_accepts(context: StationContext, stamp: str, most: int) -> list[str]:
    """If the line before that session crashed: the keys of its last accepts, back to one that has a compressed image.

    Images are written in order and deleted oldest first, so these were still waiting.
    """
    statement = """
        SELECT stamp, number FROM parts CROSS JOIN sessions ON sessions.id = session
        WHERE session = (SELECT max(id) FROM sessions WHERE stamp != ?) AND stopped IS NULL AND offered = 'accept'
        AND purpose = 'production' ORDER BY number DESC LIMIT ?"""
    with open_records(context) as connection:
        keys = [record_key(*row) for row in connection.execute(statement, (stamp, most))]
    found = zip(keys, _evidence(context, keys), strict=True)
    return [key for key, evidence in takewhile(lambda each: not each[1].compressed, found) if not evidence.files]


def _due_among(context: StationContext, keys: Sequence[str]) -> list[str]:
    statement = """
        SELECT 1 FROM parts WHERE session IN (SELECT id FROM sessions WHERE stamp = ?) AND number = ? AND frames_due"""
    with suppress(InputError), open_records(context) as connection:
        return [key for key in keys if connection.execute(statement, key.partition("-")[::2]).fetchall()]
    return []


@contextmanager
def _index(context: StationContext) -> Iterator[sqlite3.Connection | None]:
    path = image_index_file(context)
    try:
        if not require_index(context):
            yield None
            return
        with closing(open_read_only(path)) as index:
            needs_migration(index, INDEX_MIGRATIONS, path)
            yield index if has_table(index, "totals") else None
    except NewerSoftwareError as error:
        raise OperationError("records_failed", str(error)) from error
    except sqlite3.Error as error:
        raise OperationError("records_failed", f"{path}: {error}") from error


class ImageStore:
    """The writing side, for the line. Each thread opens its own. Raises OSError, sqlite3.Error and InputError."""

    def __init__(
        self, context: StationContext, deletions: DeletionLog | None = None, *, exclusive: bool = False
    ) -> None:
        """A caller that opens one for each small step passes its own `deletions`, and has them written.

        `alone` locks other readers out. SQLite then needs no space to open the index, so it works on a full disk.
        """
        self._deletions, self._owns_deletions = deletions or DeletionLog(), deletions is None
        self._shortage, self._full_disk = DiskShortage(SHORTAGE_WAIT_S), DiskShortage(FULL_DISK_WAIT_S)
        self._freed_ahead = 0
        self._folder = image_store_folder(context)
        self._limits = context.config.evidence
        self._folder.mkdir(parents=True, exist_ok=True)
        if not require_index(context):
            create_database(image_index_file(context), INDEX_MODE)
        if exclusive:
            self._index = open_writable(image_index_file(context))
            self._index.execute("PRAGMA locking_mode = EXCLUSIVE")
        else:
            self._index = open_database(image_index_file(context), INDEX_MIGRATIONS)

    @property
    def is_in_place(self) -> bool:
        """False if the index has been removed or emptied since it was opened."""
        return (path := self._folder / _INDEX).is_file() and path.stat().st_size > 0

    def close(self) -> None:
        if self._owns_deletions:
            self._deletions.write()
        self._index.close()

    def save_frames(self, key: str, frames: Mapping[str, Array], outlines: Sequence[Outline]) -> None:
        """The index names each file before it exists, so that a power cut leaves none that is not counted."""
        if self._index.execute("SELECT 1 FROM parts WHERE key = ?", (key,)).fetchall():
            self._change("UPDATE parts SET outlines = ? WHERE key = ? AND fate = 'kept'", json.dumps(outlines), key)
            return
        size = sum(frame.nbytes + BLOCK_BYTES for frame in frames.values())
        self._make_room_for(size)
        names = {view: _name(key, n, ".tiff") for n, view in enumerate(frames, 1)}
        self._change("INSERT INTO parts (key, files, bytes) VALUES (?, ?, ?)", key, json.dumps(names), size)
        for view, name in names.items():
            _write(self._folder / name, frames[view])
        self._change("UPDATE parts SET fate = 'kept', why = '', outlines = ? WHERE key = ?", json.dumps(outlines), key)

    def save_compressed(self, key: str, images: Mapping[str, CompressedImage], outlines: Sequence[Outline]) -> None:
        """The files come first. Every part does this, and it saves a wait for the disk that the records share."""
        if self._index.execute("SELECT 1 FROM compressed WHERE key = ?", (key,)).fetchall():
            self._change("UPDATE compressed SET outlines = ? WHERE key = ?", json.dumps(outlines), key)
            return
        size = sum(len(image.data) + -len(image.data) % BLOCK_BYTES for image in images.values())
        self._make_room_for(size)
        names = {view: _name(key, n, image.suffix) for n, (view, image) in enumerate(images.items(), 1)}
        statement = "INSERT INTO compressed (key, files, bytes, outlines) VALUES (?, ?, ?, ?)"
        try:
            for view, name in names.items():
                (self._folder / name).parent.mkdir(exist_ok=True)
                write_flushed(self._folder / name, images[view].data)
            self._change(statement, key, json.dumps(names), size, json.dumps(outlines))
        except (OSError, sqlite3.Error):
            for name in names.values():
                _remove(self._folder / name)
            raise

    def record_lost(self, reasons: Mapping[str, str], unnamed: int) -> None:
        """`reasons` is by key. `unnamed` counts further parts."""
        with self._index:
            self._index.executemany(
                "INSERT INTO parts (key, why) VALUES (?, ?) "
                "ON CONFLICT (key) DO UPDATE SET why = excluded.why WHERE fate = 'lost'",
                reasons.items(),
            )
            self._index.execute("UPDATE totals SET lost = lost + ?", (unnamed,))

    def record_unwritten(self, keys: Sequence[str]) -> None:
        """Of these parts, those whose frames were never written to the end are lost."""
        statement = """
            INSERT INTO parts (key, why) SELECT value, ? FROM json_each(?) WHERE true
            ON CONFLICT (key) DO UPDATE SET why = excluded.why WHERE why = ?"""
        self._change(statement, _UNWRITTEN, json.dumps(keys), _UNFINISHED)

    def delete_older_than(self, cutoff: str, horizon: str) -> bool:
        """A few, by the hour that names their folder, and none of a marked part. False if there were none."""
        which = "pinned = 0 AND (SELECT substr(value, 1, 13) FROM json_each(files)) <= ? ORDER BY id LIMIT ?"
        oldest = (_rows(self._index, table, which, horizon, _OLD_AT_ONCE) for table in _KINDS)
        expired = [row for rows in oldest for row in takewhile(lambda row: row.hour < cutoff[:13], rows)]
        self._delete(expired, "age")
        return bool(expired)

    def delete_parts(self, keys: Sequence[str]) -> None:
        """Before these parts' records go, as nothing could lead to their images afterwards."""
        chosen, listed = "key IN (SELECT value FROM json_each(?))", json.dumps(keys)
        self._delete([row for table in _KINDS for row in _rows(self._index, table, chosen, listed)], "record")
        self._change(f"DELETE FROM parts WHERE {chosen}", listed)

    def enforce_limits(self) -> None:
        """Deletes what is over `max_mb`, and what the disk has lacked for some time. Call it every few seconds."""
        self._free(self._shortage.lasting(missing_free_bytes(free_bytes(self._folder), self._limits)), "disk")
        self.free_for_records(self._full_disk.lasting(DISK_RESERVE_BYTES - free_bytes(self._folder)))
        self._free(sum(self._bytes()) - max_image_bytes(self._limits, self._folder), "size")
        self._deletions.write_if_due()

    def free_for_records(self, wanted: int) -> None:
        """Deletes nothing if all the unmarked images would not be enough, because the line stops in any case."""
        if wanted and wanted <= sum(self._bytes()) - _marked_bytes(self._index):
            self._free(wanted, "disk")

    def _make_room_for(self, size: int) -> None:
        """A new image replaces old ones of its own size at most, however little the disk has free."""
        self.enforce_limits()
        free, used, limit = free_bytes(self._folder), sum(self._bytes()), max_image_bytes(self._limits, self._folder)
        missing = missing_free_bytes(free, self._limits)
        # One deleted frame makes room for many compressed images.
        ahead = self._freed_ahead if missing > 0 else 0
        for_size, for_disk = size + used - limit, size + min(0, missing) - ahead
        wanted = max(for_size, for_disk)
        deletable = used - _marked_bytes(self._index) if wanted > 0 else 0
        if free < self._limits.min_free_mb * MB / 2 or for_disk > deletable:
            raise OSError(
                f"the disk has less than evidence.min_free_mb ({self._limits.min_free_mb:,} MB) free. "
                "Free some space on it"
            )
        if for_size > deletable:
            raise OSError(
                f"it does not fit in evidence.max_mb ({limit // MB:,} MB) beside the images of marked parts. "
                "Raise that limit"
            )
        freed = self._free(wanted, "size" if for_size >= for_disk else "disk")
        self._freed_ahead = freed - for_disk if missing > 0 else 0

    def _bytes(self) -> tuple[int, int]:
        """Of the lossless frames, and of the compressed images."""
        lossless, compressed = self._index.execute("SELECT bytes, compressed_bytes FROM totals").fetchone()
        return lossless, compressed

    def _free(self, wanted: int, cause: ImageDeletionCause) -> int:
        """Deletes the oldest unmarked images, and returns their bytes."""
        freed = 0
        while freed < wanted and (rows := self._next_to_delete(wanted - freed)):
            self._delete(rows, cause)
            freed += sum(row.bytes for row in rows)
        return freed

    def _next_to_delete(self, wanted: int) -> list[_IndexRow]:
        """Lossless frames while they have more than their share. No part loses its compressed image first."""
        frames, images = (deque(_oldest(self._index, table, _DELETED_AT_ONCE)) for table in _KINDS)
        # Marked parts are in neither share, or their frames would leave no room for the recent ones.
        lossless, compressed = (
            size - _marked_bytes(self._index, [table]) for table, size in zip(_KINDS, self._bytes(), strict=True)
        )
        chosen: list[_IndexRow] = []
        while wanted > 0 and (frames or images) and len(chosen) < _DELETED_AT_ONCE:
            is_over_share = lossless > LOSSLESS_SHARE * (lossless + compressed)
            if frames and (is_over_share or not images or not self._is_newer(frames[0], images[0])):
                row = frames.popleft()
                lossless -= row.bytes
            else:
                row = images.popleft()
                compressed -= row.bytes
            chosen.append(row)
            wanted -= row.bytes
        return chosen

    def _is_newer(self, frames: _IndexRow, image: _IndexRow) -> bool:
        own = self._index.execute("SELECT id FROM compressed WHERE key = ?", (frames.key,)).fetchone()
        return bool(own[0] > image.id) if own else frames.hour > image.hour

    def _delete(self, rows: Sequence[_IndexRow], cause: ImageDeletionCause) -> None:
        """The files go first, as a full disk would refuse the index."""
        statements = {
            _LOSSLESS: "UPDATE parts SET fate = iif(fate = 'kept', 'dropped', fate), bytes = 0, files = '{}', "
            "outlines = '[]' WHERE id = ?",
            _COMPRESSED: "DELETE FROM compressed WHERE id = ?",
        }
        for row in rows:
            for name in row.names:
                _remove(self._folder / name)
            self._deletions.add(_KINDS[row.table], cause, row.bytes, row.hour)
        self._deletions.write_if_due()
        with self._index:
            for row in rows:
                self._index.execute(statements[row.table], (row.id,))

    def _change(self, statement: str, *values: object) -> None:
        with self._index:
            self._index.execute(statement, values)


def _name(key: str, view: int, suffix: str) -> str:
    return f"{datetime.now(UTC):{_HOUR}}/{key}.{view}{suffix}"


def _write(path: Path, frame: Array) -> None:
    """Flushed at once: left to the system, a heap of frames would go out together, ahead of some part's record."""
    path.parent.mkdir(exist_ok=True)
    write_tiff(path, frame)


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()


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
    """Every part has a row here, so the row is deleted with its files."""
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
