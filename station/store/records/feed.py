"""The feed, which gives a consumer such as MQTT all parts and gaps in order, each only when it can no longer change.

An item's sequence number is the count of parts and gaps up to and including it, so it needs no table. The correction of
a part is stored among the gaps, and so has a number too.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile

from station.config import StationContext
from station.store.records.deletion import LAST_EXPIRED_ID
from station.store.records.reading import open_records
from station.store.records.stored_parts import SELECT_PARTS, StoredPart, stored_part_from_row
from station.system import stored_time

_SESSIONS_REMEMBERED = 50
_NEWEST = "SELECT (SELECT coalesce(max(id), 0) FROM parts) + (SELECT coalesce(max(id), 0) FROM gaps)"


@dataclass(frozen=True)
class FeedCursor:
    """How far a consumer has read in each of the last sessions, oldest first. An empty cursor is at the beginning.

    One number is not enough, because a restored file shares only its earlier sessions with the file that it replaces.
    """

    trail: tuple[tuple[str, int], ...] = ()

    def at(self, token: str, sequence: int) -> "FeedCursor":
        earlier = [step for step in self.trail if step[0] != token]
        return FeedCursor((*earlier[1 - _SESSIONS_REMEMBERED :], (token, sequence)))


@dataclass(frozen=True)
class FeedItem:
    """One item of the feed. Its `id` is unique, and the same whenever it is read. `cursor` continues after it."""

    id: str
    sequence: int
    cursor: FeedCursor

    def as_json(self) -> dict[str, object]:
        return {"feed_id": self.id, "sequence": self.sequence}


@dataclass(frozen=True)
class PartItem(FeedItem):
    """The record of a part."""

    part: StoredPart

    def as_json(self) -> dict[str, object]:
        return {**super().as_json(), "kind": "part", **self.part.as_json()}


@dataclass(frozen=True)
class CorrectionItem(PartItem):
    """The record of a part for a second time, because the PLC has refused its accept or rework."""

    def as_json(self) -> dict[str, object]:
        return {**super().as_json(), "kind": "correction", "corrects": self.part.key}


@dataclass(frozen=True)
class GapItem(FeedItem):
    """A note about triggers that have no record. `count` is None if their number is not known."""

    time: datetime
    count: int | None
    cause: str

    def as_json(self) -> dict[str, object]:
        return {
            **super().as_json(),
            "kind": "gap",
            "time": stored_time(self.time),
            "count": self.count,
            "cause": self.cause,
        }


@dataclass(frozen=True)
class DroppedItem(FeedItem):
    """Stands for the `count` items up to its own number, which retention deleted before they were read."""

    count: int

    def as_json(self) -> dict[str, object]:
        return {**super().as_json(), "kind": "dropped", "count": self.count}


@dataclass(frozen=True)
class _FeedSession:
    token: str
    after_sequence: int


def read_feed(context: StationContext, after: FeedCursor, count: int = 100) -> list[FeedItem]:
    with open_records(context) as connection:
        return list(islice(_items(connection, after, count), count))


def cursor_at_end(context: StationContext) -> FeedCursor:
    """The cursor for a consumer that wants only what happens from now on."""
    with open_records(context) as connection:
        cursor, end = FeedCursor(), _end(connection)
        latest = "SELECT token FROM sessions WHERE token NOT NULL ORDER BY id DESC LIMIT ?"
        for (token,) in reversed(connection.execute(latest, (_SESSIONS_REMEMBERED,)).fetchall()):
            cursor = cursor.at(token, _position(connection, FeedCursor(((token, end),))))
        return cursor


def cursor_before(context: StationContext, sequence: int) -> FeedCursor:
    """The cursor that continues with this item, or with the feed's first item if that is later."""
    with open_records(context) as connection:
        latest = "SELECT token FROM sessions WHERE after_sequence < ? ORDER BY id DESC LIMIT 1"
        return FeedCursor(tuple((token, sequence - 1) for (token,) in connection.execute(latest, (sequence,))))


def sequence_at(context: StationContext, cursor: FeedCursor) -> int:
    """The sequence number of the last item that the cursor has passed."""
    with open_records(context) as connection:
        return _position(connection, cursor)


def feed_backlog(context: StationContext, after: FeedCursor) -> int:
    """The number of items that wait after the cursor."""
    with open_records(context) as connection:
        return max(0, _end(connection) - _position(connection, after))


def last_ids_read(connection: sqlite3.Connection, cursor: FeedCursor) -> tuple[int, int]:
    """The IDs of the last part and of the last gap that the cursor has passed."""
    position = _position(connection, cursor)
    gap = _gaps_through(connection, position)
    return position - gap, gap


def _items(connection: sqlite3.Connection, cursor: FeedCursor, count: int) -> Iterator[FeedItem]:
    position, end = _position(connection, cursor), _end(connection)
    if position >= end:
        return
    sessions = _sessions(connection, position)
    starts = [session.after_sequence for session in sessions]
    for sequence, row in takewhile(lambda entry: entry[0] <= end, _rows(connection, position, count)):
        if missed := sequence - 1 - position:
            token = sessions[bisect_left(starts, sequence - 1) - 1].token
            cursor = cursor.at(token, sequence - 1)
            yield DroppedItem(f"{token}-dropped-{position + 1}-{sequence - 1}", sequence - 1, cursor, missed)
        session, position = sessions[bisect_left(starts, sequence) - 1], sequence
        cursor = cursor.at(session.token, sequence)
        yield _item(connection, row, session, sequence, cursor)


def _item(
    connection: sqlite3.Connection, row: sqlite3.Row, session: _FeedSession, sequence: int, cursor: FeedCursor
) -> FeedItem:
    if "cause" in row.keys():  # noqa: SIM118 (a row holds its values, not its keys)
        if row["corrects"]:
            part = stored_part_from_row(
                connection.execute(f"{SELECT_PARTS} parts.id = ?", (row["corrects"],)).fetchone()
            )
            return CorrectionItem(f"{part.key}-correction", sequence, cursor, part)
        noted = datetime.fromisoformat(row["time"]), row["count"], row["cause"]
        return GapItem(f"{session.token}-gap-{row['id']}", sequence, cursor, *noted)
    part = stored_part_from_row(row)
    return PartItem(part.key, sequence, cursor, part)


def _rows(connection: sqlite3.Connection, position: int, count: int) -> list[tuple[int, sqlite3.Row]]:
    """The next parts and gaps that are still stored, with their sequence numbers."""
    gaps = """
        SELECT * FROM gaps WHERE sequence > ?
        AND (corrects IS NULL OR (SELECT plc_refusal FROM parts WHERE id = corrects)) ORDER BY sequence LIMIT ?"""
    rows = [(row["sequence"], row) for row in connection.execute(gaps, (position, count))]
    # A marked record that retention passed over has lost the gaps that gave it its number.
    following = f"{SELECT_PARTS} parts.id > max(?, {LAST_EXPIRED_ID}) ORDER BY parts.id LIMIT ?"
    parts = connection.execute(following, (position - _gaps_through(connection, position), count))
    rows += [(row["id"] + _gaps_before(connection, row["id"]), row) for row in parts.fetchall()]
    return sorted(rows, key=lambda entry: entry[0])[:count]


def _position(connection: sqlite3.Connection, cursor: FeedCursor) -> int:
    """The cursor's sequence number in the latest session that this file has too, but not beyond that session's end."""
    ending = "SELECT after_sequence FROM sessions WHERE id > own.id ORDER BY id LIMIT 1"
    for token, sequence in reversed(cursor.trail):
        if row := connection.execute(f"SELECT ({ending}) FROM sessions AS own WHERE token = ?", (token,)).fetchone():
            return sequence if row[0] is None else min(sequence, int(row[0]))
    start = connection.execute("SELECT min(after_sequence) FROM sessions").fetchone()[0]
    return _end(connection) if start is None else int(start)


def _end(connection: sqlite3.Connection) -> int:
    """The sequence number of the last item before any part whose verdict the running line has not sent yet."""
    last = connection.execute("SELECT open_from FROM sessions ORDER BY id DESC LIMIT 1").fetchone()
    if last and last[0] is not None:
        return int(last[0]) + _gaps_before(connection, last[0]) - 1
    return int(connection.execute(_NEWEST).fetchone()[0])


def _sessions(connection: sqlite3.Connection, position: int) -> list[_FeedSession]:
    statement = """
        SELECT token, after_sequence FROM sessions
        WHERE after_sequence >= (SELECT max(after_sequence) FROM sessions WHERE after_sequence <= ?)
        ORDER BY after_sequence, id"""
    return [_FeedSession(*row) for row in connection.execute(statement, (position,))]


def _gaps_through(connection: sqlite3.Connection, sequence: int) -> int:
    return _gaps_until(connection, "sequence > ? ORDER BY sequence", sequence)


def _gaps_before(connection: sqlite3.Connection, part: int) -> int:
    return _gaps_until(connection, "after_part >= ? ORDER BY after_part, id", part)


def _gaps_until(connection: sqlite3.Connection, first_later: str, value: int) -> int:
    """Counts gaps by the ID of the first later gap, because the earlier ones may have been deleted."""
    statement = f"SELECT coalesce((SELECT id - 1 FROM gaps WHERE {first_later} LIMIT 1), (SELECT max(id) FROM gaps), 0)"
    return int(connection.execute(statement, (value,)).fetchone()[0])
