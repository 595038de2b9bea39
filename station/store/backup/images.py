"""Copying the stored images into a backup. The backup's index lists exactly the images that the backup holds."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from station.config import StationContext
from station.store.backup import snapshots
from station.store.backup.contents import DATA_FOLDER, stays_inside
from station.store.backup.copying import BackupWriter
from station.store.database.connections import has_table
from station.store.images.index import COMPRESSED_TABLE, INDEX_MODE, image_index_file, image_tables
from station.store.images.stored_images import stored_images_of
from station.store.records.keys import HAS_KEY, record_key, split_key
from station.store.repair.image_index import write_index

IMAGE_INDEX_PATH = Path(DATA_FOLDER, "evidence", "index.sqlite")
LEFT_OUT = "left out of the backup that this station was restored from"
_UNFINISHED = "not yet written when the backup was made that this station was restored from"
_BATCH_SIZE = 500
_WAIT_S = 10


def wait_for_frames(context: StationContext, records: sqlite3.Connection) -> None:
    """Waits until the line has written the frames of the last of these records. It writes frames in order."""
    statement = """
        SELECT stamp, number FROM parts CROSS JOIN sessions ON sessions.id = session
        WHERE parts.id > (SELECT max(id) FROM parts) - 1000 AND frames_due AND stopped IS NULL
        ORDER BY parts.id DESC LIMIT 1"""
    until = time.monotonic() + _WAIT_S
    with suppress(sqlite3.OperationalError):  # records from older software do not say which frames are due
        for row in records.execute(statement).fetchall():
            while stored_images_of(context, record_key(*row)).frame_state == "lost" and time.monotonic() < until:
                time.sleep(0.1)


def add_images(
    writer: BackupWriter,
    context: StationContext,
    records: sqlite3.Connection | None,
    *,
    wanted: bool,
    rebuild_index: bool,
) -> Counter[str]:
    """Adds the index, and the images of these `records`. It counts the parts by what happened to their images."""
    original, target = image_index_file(context), writer.folder / IMAGE_INDEX_PATH
    if rebuild_index:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_index(context, target)
    else:
        with snapshots.database_snapshot(original) as snapshot:
            if snapshot is None:
                return Counter()
            snapshots.copy_database(snapshot, original, target, writer.disk)

    def add_files(key: str, files: str, state: str) -> str:
        if not (records and records.execute(f"SELECT 1 FROM parts WHERE {HAS_KEY}", split_key(key)).fetchall()):
            return "later"
        if state != "kept" or not wanted:
            return "left out" if state == "kept" else state
        pairs = [(original.parent / name, IMAGE_INDEX_PATH.parent / name) for name in json.loads(files).values()]
        return "kept" if writer.add_together(pairs) else "dropped"

    with snapshots.open_without_migration(target) as index:
        counts = _add_listed_images(index, add_files)
    writer.list_database(IMAGE_INDEX_PATH, INDEX_MODE if rebuild_index else original.stat().st_mode)
    return counts


def image_outside_folder(index: sqlite3.Connection) -> str | None:
    """Finds an image whose path leaves the image store. The line would delete that file one day."""
    statement = "SELECT value FROM {}, json_each(files) WHERE files != '{{}}'"
    names = (str(name) for table in image_tables(index) for (name,) in index.execute(statement.format(table)))
    return next((name for name in names if not stays_inside(name)), None)


def _add_listed_images(index: sqlite3.Connection, add_files: Callable[[str, str, str], str]) -> Counter[str]:
    counts = Counter[str]()
    compressed = """
        SELECT id, key, files, EXISTS (SELECT 1 FROM parts WHERE key = compressed.key AND fate = 'kept')
        FROM compressed WHERE true"""
    for row, key, files, has_frames in _rows(index, compressed) if has_table(index, COMPRESSED_TABLE) else ():
        if (state := add_files(key, files, "kept")) != "kept":
            index.execute("DELETE FROM compressed WHERE id = ?", (row,))
        counts[state] += not has_frames  # so that no part counts twice
    # The line deletes unmarked frames first, so they are copied first.
    for pinned in (0, 1):
        frames = f"SELECT id, key, files, fate FROM parts WHERE bytes > 0 AND pinned = {pinned}"
        for row, key, files, stored_state in _rows(index, frames):
            if (state := add_files(key, files, stored_state)) != "kept":
                _remove_frames(index, row, state)
            counts[state] += 1
    return counts


def _rows(index: sqlite3.Connection, select: str) -> Iterator[Any]:
    """Reads rows in the order of their IDs. What the caller changes is committed after each batch."""
    after = 0
    while rows := index.execute(f"{select} AND id > ? ORDER BY id LIMIT {_BATCH_SIZE}", (after,)).fetchall():
        yield from rows
        index.commit()
        after = rows[-1][0]


def _remove_frames(index: sqlite3.Connection, row: int, state: str) -> None:
    """The row is updated also before it is deleted, because only an update corrects the index's totals."""
    values = {"left out": ("lost", LEFT_OUT), "lost": ("lost", _UNFINISHED)}.get(state, ("dropped", ""))
    statement = "UPDATE parts SET fate = ?, why = ?, bytes = 0, files = '{}', outlines = '[]' WHERE id = ?"
    index.execute(statement, (*values, row))
    if state == "later":
        index.execute("DELETE FROM parts WHERE id = ?", (row,))
