"""The kept images, with an index that is true of the backup: it names the images that are in it, and no others."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from station.config.station_file import StationContext
from station.store.backup.backup_writer import BackupWriter
from station.store.backup.contents import BACKUP_DATA_FOLDER, stays_inside
from station.store.backup.snapshots import copy_database, database_snapshot, open_without_migration
from station.store.database.connections import has_table
from station.store.images.stored_images import stored_images_of
from station.store.records.stored_parts import record_key

IMAGE_INDEX_PATH = Path("evidence", "index.sqlite")
LEFT_OUT = "left out of the backup that this station was restored from"
_UNFINISHED = "not yet written when the backup was made that this station was restored from"
_BATCH = 500
_PATIENCE_S = 10
_KEPT = "SELECT pinned, id, key, fate, files FROM parts WHERE bytes > 0"


def wait_for_frames(context: StationContext, records: sqlite3.Connection) -> None:
    """Those of the last of these records may still wait in the line's memory. It writes them in order."""
    statement = """
        SELECT stamp, number FROM parts CROSS JOIN sessions ON sessions.id = session
        WHERE parts.id > (SELECT max(id) FROM parts) - 1000 AND frames_due AND stopped IS NULL
        ORDER BY parts.id DESC LIMIT 1"""
    until = time.monotonic() + _PATIENCE_S
    with suppress(sqlite3.OperationalError):  # an older release's records do not say which are due
        for row in records.execute(statement).fetchall():
            while stored_images_of(context, record_key(*row)).frame_state == "lost" and time.monotonic() < until:
                time.sleep(0.1)


def add_images(pack: BackupWriter, data: Path, records: sqlite3.Connection | None, *, wanted: bool) -> Counter[str]:
    """After the `records`, since frames are written after their verdicts. Counts the parts by what became of theirs."""
    fates: Counter[str] = Counter()
    with database_snapshot(data / IMAGE_INDEX_PATH) as original:
        if original is None:
            return fates
        copy_database(original, data / IMAGE_INDEX_PATH, pack.folder / BACKUP_DATA_FOLDER / IMAGE_INDEX_PATH, pack.disk)
    with open_without_migration(pack.folder / BACKUP_DATA_FOLDER / IMAGE_INDEX_PATH) as index:
        if has_table(index, "compressed"):
            fates += _add_compressed(pack, data, index, records, wanted=wanted)
        for rows in _in_the_order_of_dropping(index):
            with index:
                for _, row, key, fate, files in rows:
                    if not (records and _has_record(records, key)):
                        fate = "later"
                    elif fate == "kept":
                        fate = _take(pack, data, files) if wanted else "left out"
                    _note(index, row, fate)
                    fates[fate] += 1
    pack.list_database(data / IMAGE_INDEX_PATH, BACKUP_DATA_FOLDER / IMAGE_INDEX_PATH)
    return fates


def image_outside_folder(index: sqlite3.Connection) -> str | None:
    """A frame outside the folder, which the line would one day delete."""
    statement = "SELECT value FROM {}, json_each(files) WHERE files != '{{}}'"
    tables = [table for table in ("parts", "compressed") if has_table(index, table)]
    names = (str(name) for table in tables for (name,) in index.execute(statement.format(table)))
    return next((name for name in names if not stays_inside(name)), None)


def _add_compressed(
    pack: BackupWriter, data: Path, index: sqlite3.Connection, records: sqlite3.Connection | None, *, wanted: bool
) -> Counter[str]:
    """Counts only the parts without lossless frames, so that no part counts twice."""
    fates, after = Counter[str](), 0
    statement = f"""
        SELECT id, key, files, EXISTS (SELECT 1 FROM parts WHERE key = compressed.key AND fate = 'kept')
        FROM compressed WHERE id > ? ORDER BY id LIMIT {_BATCH}"""
    while rows := index.execute(statement, (after,)).fetchall():
        with index:
            for row, key, files, has_frames in rows:
                fate = "later"
                if records and _has_record(records, key):
                    fate = _take(pack, data, files) if wanted else "left out"
                if fate != "kept":
                    index.execute("DELETE FROM compressed WHERE id = ?", (row,))
                fates[fate] += not has_frames
        after = rows[-1][0]
    return fates


def _in_the_order_of_dropping(index: sqlite3.Connection) -> Iterator[list[tuple[int, int, str, str, str]]]:
    for pinned in (0, 1):
        after, statement = 0, f"{_KEPT} AND pinned = ? AND id > ? ORDER BY id LIMIT {_BATCH}"
        while rows := index.execute(statement, (pinned, after)).fetchall():
            yield rows
            after = rows[-1][1]


def _has_record(records: sqlite3.Connection, key: str) -> bool:
    stamp, _, number = key.rpartition("-")
    statement = "SELECT 1 FROM parts WHERE session IN (SELECT id FROM sessions WHERE stamp = ?) AND number = ?"
    return bool(records.execute(statement, (stamp, number)).fetchall())


def _take(pack: BackupWriter, data: Path, files: str) -> str:
    places = [IMAGE_INDEX_PATH.parent / name for name in json.loads(files).values()]
    return "kept" if pack.add_together([(data / place, BACKUP_DATA_FOLDER / place) for place in places]) else "dropped"


def _note(index: sqlite3.Connection, row: int, fate: str) -> None:
    if fate == "kept":
        return
    noted = {"left out": ("lost", LEFT_OUT), "lost": ("lost", _UNFINISHED)}.get(fate, ("dropped", ""))
    statement = "UPDATE parts SET fate = ?, why = ?, bytes = 0, files = '{}', outlines = '[]' WHERE id = ?"
    index.execute(statement, (*noted, row))
    if fate == "later":
        index.execute("DELETE FROM parts WHERE id = ?", (row,))
