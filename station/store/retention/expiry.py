"""Choosing the records to delete next: for their age, for the size limit, or to be overwritten on a full disk."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from station.config import StationContext
from station.domain import InputError
from station.store.audit.feed_cursors import feed_consumers, load_cursor
from station.store.audit.marks import marks_of_keys
from station.store.database.connections import used_and_spare_bytes
from station.store.free_space import DISK_RESERVE_BYTES, MB, free_bytes
from station.store.records.deletion import DELETION_BATCH_SIZE, LAST_EXPIRED_ID, DeletionBatch, DeletionCause
from station.store.records.feed import FeedCursor, last_ids_read
from station.store.records.keys import frame_key, keys_in_frame, record_key
from station.store.records.reading import open_records
from station.store.records.timeline import earliest_time_after, last_record_older_than
from station.store.retention.disk_forecast import deletable_image_bytes
from station.system import stored_time

_ALWAYS_KEPT = 1000
_SMALLEST_STORE_BYTES = 16 * MB
_SPARE_BYTES = MB // 2


@dataclass(frozen=True)
class AgeCutoff:
    """The records up to `last_id` have expired. No later record has a time before `cutoff`.

    Images are found by their date. A date after `horizon` came from a wrong clock, and is ignored.
    """

    last_id: int
    cutoff: str = ""
    horizon: str = ""


def age_cutoff(context: StationContext, days: int, now: datetime) -> AgeCutoff:
    """Only the time that the line has run counts as age, because the clock may be changed while it is off."""
    with open_records(context) as connection:
        last_id = last_record_older_than(connection, timedelta(days=days).total_seconds())
        later = earliest_time_after(connection, last_id)
    cutoff = min(stored_time(now - timedelta(days=days)), later or "9") if last_id else ""
    return AgeCutoff(last_id, cutoff, stored_time(now + timedelta(days=1)))


def cursors_to_wait_for(context: StationContext) -> list[FeedCursor]:
    return [load_cursor(context, consumer) for consumer in feed_consumers(context)]


def batch_over_age_limit(
    context: StationContext, cutoff: AgeCutoff, cursors: Sequence[FeedCursor]
) -> DeletionBatch | None:
    """The next expired records. They are deleted in order, and only after every consumer has read them."""
    with open_records(context) as connection:
        rows = _oldest(connection, keep=1)
        sent = min((last_ids_read(connection, cursor)[0] for cursor in cursors), default=2**63)
    return _batch(context, "age", [row for row in rows if row["id"] <= min(sent, cutoff.last_id)])


def batch_over_size_limit(context: StationContext) -> DeletionBatch | None:
    """Deleting records frees only pages inside the file. So on a full disk it keeps just a few pages spare."""
    max_mb, must_overwrite = context.config.records.max_mb, _must_overwrite(context)
    if max_mb is None and not must_overwrite:
        return None
    with open_records(context) as connection:
        used, spare = used_and_spare_bytes(connection)
        rows = _oldest(connection, _ALWAYS_KEPT)
    if must_overwrite and used > max(used + spare, _SMALLEST_STORE_BYTES) - _SPARE_BYTES:
        return _batch(context, "disk", rows)
    if max_mb is not None and used > max_mb * MB - min(_SPARE_BYTES, max_mb * MB // 10):
        return _batch(context, "size", rows)
    return None


def _must_overwrite(context: StationContext) -> bool:
    """Records are not overwritten while there are images on the same disk that can be deleted."""
    if context.config.records.when_disk_full != "overwrite":
        return False
    return free_bytes(context.database.parent) < DISK_RESERVE_BYTES and not deletable_image_bytes(context)


def _oldest(connection: sqlite3.Connection, keep: int) -> list[sqlite3.Row]:
    statement = f"""
        SELECT parts.id, time, stamp, number FROM parts CROSS JOIN sessions ON sessions.id = session
        WHERE parts.id > {LAST_EXPIRED_ID} AND parts.id <= (SELECT max(id) FROM parts) - ? ORDER BY parts.id LIMIT ?"""
    return connection.execute(statement, (keep, DELETION_BATCH_SIZE)).fetchall()


def _batch(context: StationContext, why: DeletionCause, rows: Sequence[sqlite3.Row]) -> DeletionBatch | None:
    """Marked parts stay, and so do the other parts in their frames.

    If the marks cannot be read, nothing is deleted, except on a full disk.
    """
    if not rows:
        return None
    ids = {record_key(row["stamp"], row["number"]): row["id"] for row in rows}
    try:
        marks = marks_of_keys(context, [each for key in ids for each in keys_in_frame(key)])
    except InputError:
        if why != "disk":
            raise
        marks = {}
    marked_frames = set(map(frame_key, marks))
    marked = [key for key in ids if frame_key(key) in marked_frames]
    keys = [key for key in ids if key not in marked]
    return DeletionBatch(why, keys, rows[-1]["id"], rows[-1]["time"], [ids[key] for key in marked])
