"""Storing the images of parts, and deleting the oldest ones to stay within the limits."""

import json
import sqlite3
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from station.config import StationContext
from station.domain import Array, CompressedImage, Outline
from station.store.database.connections import open_writable
from station.store.database.migrations import open_database
from station.store.database.replacing import create_database
from station.store.free_space import DISK_RESERVE_BYTES, MB, free_bytes, missing_free_bytes
from station.store.images.index import (
    BLOCK_BYTES,
    COMPRESSED_TABLE,
    FRAMES_TABLE,
    HOUR_FORMAT,
    INDEX_MIGRATIONS,
    INDEX_MODE,
    WRITING_UNFINISHED,
    IndexRow,
    image_index_file,
    image_store_folder,
    index_rows,
    marked_image_bytes,
    oldest_unmarked,
    require_index,
)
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
from station.system import write_flushed

_KINDS = {FRAMES_TABLE: "lossless frames", COMPRESSED_TABLE: "compressed images"}
_EXPIRED_AT_ONCE = 4
_DELETED_AT_ONCE = 100
_UNWRITTEN = "the line stopped before they were written, or their folder was cleared"


class ImageStore:
    """Writes and deletes images for the line. Each thread opens its own. Raises OSError, sqlite3.Error, InputError."""

    def __init__(
        self, context: StationContext, deletions: DeletionLog | None = None, *, exclusive: bool = False
    ) -> None:
        """A caller that opens a store for each small step passes its own `deletions`, and writes that log itself.

        `exclusive` locks other readers out. SQLite then needs no space to open the index, so it works on a full disk.
        """
        self._deletions, self._owns_deletions = deletions or DeletionLog(), deletions is None
        self._shortage, self._full_disk = DiskShortage(SHORTAGE_WAIT_S), DiskShortage(FULL_DISK_WAIT_S)
        self._surplus_bytes = 0
        self._folder = image_store_folder(context)
        self._index_file = image_index_file(context)
        self._limits = context.config.evidence
        self._folder.mkdir(parents=True, exist_ok=True)
        if not require_index(context):
            create_database(self._index_file, INDEX_MODE)
        if exclusive:
            self._index = open_writable(self._index_file)
            self._index.execute("PRAGMA locking_mode = EXCLUSIVE")
        else:
            self._index = open_database(self._index_file, INDEX_MIGRATIONS)

    @property
    def is_in_place(self) -> bool:
        """False if the index has been removed or emptied since it was opened."""
        return (path := self._index_file).is_file() and path.stat().st_size > 0

    def close(self) -> None:
        if self._owns_deletions:
            self._deletions.write()
        self._index.close()

    def save_frames(self, key: str, frames: Mapping[str, Array], outlines: Sequence[Outline]) -> None:
        """Stores lossless frames. The index lists each file first, so that a power cut leaves none uncounted."""
        if self._index.execute("SELECT 1 FROM parts WHERE key = ?", (key,)).fetchall():
            self._commit("UPDATE parts SET outlines = ? WHERE key = ? AND fate = 'kept'", json.dumps(outlines), key)
            return
        size = sum(frame.nbytes + BLOCK_BYTES for frame in frames.values())
        self._make_room_for(size)
        names = {view: _name(key, n, ".tiff") for n, view in enumerate(frames, 1)}
        self._commit("INSERT INTO parts (key, files, bytes) VALUES (?, ?, ?)", key, json.dumps(names), size)
        for view, name in names.items():
            (self._folder / name).parent.mkdir(exist_ok=True)
            write_tiff(self._folder / name, frames[view])
        self._commit("UPDATE parts SET fate = 'kept', why = '', outlines = ? WHERE key = ?", json.dumps(outlines), key)

    def save_compressed(self, key: str, images: Mapping[str, CompressedImage], outlines: Sequence[Outline]) -> None:
        """Stores compressed images. Every part does this, so it writes the files first and needs only one commit."""
        if self._index.execute("SELECT 1 FROM compressed WHERE key = ?", (key,)).fetchall():
            self._commit("UPDATE compressed SET outlines = ? WHERE key = ?", json.dumps(outlines), key)
            return
        size = sum(len(image.data) + -len(image.data) % BLOCK_BYTES for image in images.values())
        self._make_room_for(size)
        names = {view: _name(key, n, image.suffix) for n, (view, image) in enumerate(images.items(), 1)}
        statement = "INSERT INTO compressed (key, files, bytes, outlines) VALUES (?, ?, ?, ?)"
        try:
            for view, name in names.items():
                (self._folder / name).parent.mkdir(exist_ok=True)
                write_flushed(self._folder / name, images[view].data)
            self._commit(statement, key, json.dumps(names), size, json.dumps(outlines))
        except (OSError, sqlite3.Error):
            for name in names.values():
                _remove(self._folder / name)
            raise

    def record_lost(self, reasons: Mapping[str, str], unnamed: int) -> None:
        """Notes why frames could not be stored. `reasons` is by the part's key, and `unnamed` counts further parts."""
        with self._index:
            self._index.executemany(
                "INSERT INTO parts (key, why) VALUES (?, ?) "
                "ON CONFLICT (key) DO UPDATE SET why = excluded.why WHERE fate = 'lost'",
                reasons.items(),
            )
            self._index.execute("UPDATE totals SET lost = lost + ?", (unnamed,))

    def record_unwritten(self, keys: Sequence[str]) -> None:
        """Notes as lost the frames of these parts that were never completely written."""
        statement = """
            INSERT INTO parts (key, why) SELECT value, ? FROM json_each(?) WHERE true
            ON CONFLICT (key) DO UPDATE SET why = excluded.why WHERE why = ?"""
        self._commit(statement, _UNWRITTEN, json.dumps(keys), WRITING_UNFINISHED)

    def delete_older_than(self, cutoff: str, horizon: str) -> bool:
        """Deletes a few unmarked images, by the hour in their folder's name. It is False if there were none."""
        which = "pinned = 0 AND (SELECT substr(value, 1, 13) FROM json_each(files)) <= ? ORDER BY id LIMIT ?"
        oldest = (index_rows(self._index, table, which, horizon, _EXPIRED_AT_ONCE) for table in _KINDS)
        expired = [row for rows in oldest for row in takewhile(lambda row: row.hour < cutoff[:13], rows)]
        self._delete(expired, "age")
        return bool(expired)

    def delete_parts(self, keys: Sequence[str]) -> None:
        """Deletes these parts' images. Call it before deleting their records, without which nobody finds them."""
        chosen, listed = "key IN (SELECT value FROM json_each(?))", json.dumps(keys)
        self._delete([row for table in _KINDS for row in index_rows(self._index, table, chosen, listed)], "record")
        self._commit(f"DELETE FROM parts WHERE {chosen}", listed)

    def enforce_limits(self) -> None:
        """Deletes what is over `max_mb`, and what the disk has lacked for some time. Call it every few seconds."""
        self._free_for_disk_shortage()
        self._free(sum(self._bytes()) - max_image_bytes(self._limits, self._folder), "size")
        self._deletions.write_if_due()

    def free_for_records(self, wanted: int) -> None:
        """Deletes images to make room for records. It deletes none if all the unmarked ones would not be enough."""
        if wanted and wanted <= sum(self._bytes()) - marked_image_bytes(self._index):
            self._free(wanted, "disk")

    def _free_for_disk_shortage(self) -> int:
        """Deletes images if the disk has been short of space for some time. Returns the disk's free bytes."""
        free = free_bytes(self._folder)
        if self._free(self._shortage.lasting(missing_free_bytes(free, self._limits)), "disk"):
            free = free_bytes(self._folder)
        if wanted := self._full_disk.lasting(DISK_RESERVE_BYTES - free):
            self.free_for_records(wanted)
            free = free_bytes(self._folder)
        return free

    def _make_room_for(self, size: int) -> None:
        """Deletes old images of about the new one's size, and no more, however little space the disk has."""
        # A busy line never pauses to call `enforce_limits`, so a lasting shortage must be noticed here too.
        free = self._free_for_disk_shortage()
        used, limit = sum(self._bytes()), max_image_bytes(self._limits, self._folder)
        missing = missing_free_bytes(free, self._limits)
        # One deleted frame makes room for many compressed images.
        surplus = self._surplus_bytes if missing > 0 else 0
        for_size, for_disk = size + used - limit, size + min(0, missing) - surplus
        wanted = max(for_size, for_disk)
        deletable = used - marked_image_bytes(self._index) if wanted > 0 else 0
        if free < self._limits.min_free_mb * MB / 2 or for_disk > deletable:
            raise OSError(
                f"the disk has less than evidence.min_free_mb ({self._limits.min_free_mb:,} MB) free. "
                "Free some space on that disk"
            )
        if for_size > deletable:
            raise OSError(
                f"the image does not fit in evidence.max_mb ({limit // MB:,} MB) beside the images of marked parts. "
                "Raise that limit"
            )
        freed = self._free(wanted, "size" if for_size >= for_disk else "disk")
        self._surplus_bytes = freed - for_disk if missing > 0 else 0

    def _bytes(self) -> tuple[int, int]:
        """The total size of the lossless frames, and that of the compressed images."""
        lossless, compressed = self._index.execute("SELECT bytes, compressed_bytes FROM totals").fetchone()
        return lossless, compressed

    def _free(self, wanted: int, cause: ImageDeletionCause) -> int:
        """Deletes the oldest unmarked images, and returns their bytes."""
        freed = 0
        while freed < wanted and (rows := self._next_to_delete(wanted - freed)):
            self._delete(rows, cause)
            freed += sum(row.bytes for row in rows)
        return freed

    def _next_to_delete(self, wanted: int) -> list[IndexRow]:
        """Chooses lossless frames while they exceed their share. A part never loses its compressed image first."""
        frames, images = (deque(oldest_unmarked(self._index, table, _DELETED_AT_ONCE)) for table in _KINDS)
        # Marked parts are in neither share, or their frames would leave no room for the recent ones.
        lossless, compressed = (
            size - marked_image_bytes(self._index, [table]) for table, size in zip(_KINDS, self._bytes(), strict=True)
        )
        chosen: list[IndexRow] = []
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

    def _is_newer(self, frames: IndexRow, image: IndexRow) -> bool:
        own = self._index.execute("SELECT id FROM compressed WHERE key = ?", (frames.key,)).fetchone()
        return bool(own[0] > image.id) if own else frames.hour > image.hour

    def _delete(self, rows: Sequence[IndexRow], cause: ImageDeletionCause) -> None:
        """Deletes the files first, because on a full disk the index could not be changed before that."""
        statements = {
            FRAMES_TABLE: "UPDATE parts SET fate = iif(fate = 'kept', 'dropped', fate), bytes = 0, files = '{}', "
            "outlines = '[]' WHERE id = ?",
            COMPRESSED_TABLE: "DELETE FROM compressed WHERE id = ?",
        }
        for row in rows:
            for name in row.names:
                _remove(self._folder / name)
            self._deletions.add(_KINDS[row.table], cause, row.bytes, row.hour)
        self._deletions.write_if_due()
        with self._index:
            for row in rows:
                self._index.execute(statements[row.table], (row.id,))

    def _commit(self, statement: str, *values: object) -> None:
        with self._index:
            self._index.execute(statement, values)


def _name(key: str, view: int, suffix: str) -> str:
    return f"{datetime.now(UTC):{HOUR_FORMAT}}/{key}.{view}{suffix}"


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()
