"""Deleting the oldest records. The table `dropped` notes how many were deleted on each day, and why."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from station.config import StationContext
from station.store.records.reading import open_records
from station.system import display_time

DELETION_BATCH_SIZE = 16
"""The rows that are deleted in one transaction. A part's commit may have to wait for it."""
LAST_EXPIRED_ID = "(SELECT coalesce(max(last_id), 0) FROM dropped)"
"""The SQL for the last record that retention has reached. Up to it, only marked records remain."""

DeletionCause = Literal["age", "size", "disk"]


@dataclass(frozen=True)
class DeletionBatch:
    """The oldest records, up to `last_id`. `last_time` tells that record from one with its ID in another file.

    `keys` names the parts that are deleted, and `spared` has the IDs of the marked records that stay.
    """

    why: DeletionCause
    keys: list[str]
    last_id: int
    last_time: str
    spared: Sequence[int] = ()


def delete_records(connection: sqlite3.Connection, batch: DeletionBatch, day: str) -> None:
    """Runs in the writer's transaction. The newest part and the newest gap stay, so that no ID is used again."""
    still_exists = (
        f"SELECT 1 FROM parts WHERE id = ? AND time = ? AND id > {LAST_EXPIRED_ID} AND id < (SELECT max(id) FROM parts)"
    )
    if (
        not connection.execute(still_exists, (batch.last_id, batch.last_time)).fetchall()
        or _delete_gaps(connection) == DELETION_BATCH_SIZE
    ):
        return
    (last_expired,) = connection.execute(f"SELECT {LAST_EXPIRED_ID}").fetchone()
    connection.execute(
        """
        INSERT INTO dropped SELECT ?, ?, count(*) - ?, min(id), max(id), min(time), max(time)
        FROM parts WHERE id > ? AND id <= ?
        ON CONFLICT (day, why) DO UPDATE SET parts = parts + excluded.parts, last_id = excluded.last_id,
        first_time = min(first_time, excluded.first_time), last_time = max(last_time, excluded.last_time)""",
        (day, batch.why, len(batch.spared), last_expired, batch.last_id),
    )
    connection.execute(
        "DELETE FROM parts WHERE id > ? AND id <= ? AND id NOT IN (SELECT value FROM json_each(?))",
        (last_expired, batch.last_id, json.dumps(batch.spared)),
    )


def records_complete_since(context: StationContext) -> datetime | None:
    """The time from which the records are complete, or None if none was ever deleted."""
    statement = "SELECT time FROM parts WHERE id > (SELECT max(last_id) FROM dropped) ORDER BY id LIMIT 1"
    with open_records(context) as connection:
        row = connection.execute(statement).fetchone()
    return datetime.fromisoformat(row[0]) if row else None


def deleted_records_hint(context: StationContext) -> str:
    """A sentence to add to a message that says that a record was not found."""
    since = records_complete_since(context)
    return f". The records from before {display_time(since)} have been deleted" if since else ""


def _delete_gaps(connection: sqlite3.Connection) -> int:
    """Deletes the gaps before the oldest part. A gap that older software wrote knows only its session."""
    statement = f"""
        DELETE FROM gaps WHERE id < (SELECT max(id) FROM gaps) AND id IN (
            SELECT gap.id FROM (SELECT * FROM gaps ORDER BY id LIMIT ?) AS gap,
            (SELECT id, session FROM parts WHERE id > {LAST_EXPIRED_ID} ORDER BY id LIMIT 1) AS part
            WHERE coalesce(gap.after_part < part.id, gap.session < part.session))"""
    return connection.execute(statement, (DELETION_BATCH_SIZE,)).rowcount
