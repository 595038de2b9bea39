"""The age and the order of records, which must not depend on the PC's clock.

The table `running_time` says, about once an hour, how long the line has run in all and which record was the last by
then. The table `clock_changes` lists each record that is dated before the record that came before it.
"""

import sqlite3
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from station.system.timestamps import stored_time

RUNNING_TIME_INTERVAL_S = 3600
_SAMPLES = 2000
_LONGEST_PAUSE_S = 3 * 86_400
_OUT_OF_ORDER = timedelta(hours=1)
"""A record has its trigger's time, and may be written after that of a later trigger. This is far above any deadline."""


@dataclass(frozen=True)
class ClockPeriod:
    """Consecutive records between two changes of the clock. Their times lie from `since` to before `until`."""

    first_id: int
    last_id: int
    since: str
    until: str


def add_running_time(connection: sqlite3.Connection, more_s: float) -> None:
    """Within the writer's transaction."""
    statement = """
        INSERT INTO running_time (seconds, last_id)
        SELECT ? + coalesce((SELECT seconds FROM running_time ORDER BY id DESC LIMIT 1), 0),
        (SELECT coalesce(max(id), 0) FROM parts)"""
    connection.execute(statement, (more_s,))


def add_clock_change(connection: sqlite3.Connection, after: int) -> None:
    """Within the writer's transaction, if the clock may have been set back since the record `after`."""
    statement = """
        INSERT OR IGNORE INTO clock_changes
        SELECT id FROM (SELECT id, time FROM parts WHERE id > :id ORDER BY id LIMIT 1)
        WHERE time < (SELECT time FROM parts WHERE id = :id)"""
    connection.execute(statement, {"id": after})


def last_record_older_than(connection: sqlite3.Connection, seconds: float) -> int:
    """The line has run for at least so long since this record. 0 if there is none."""
    statement = """
        SELECT last_id FROM running_time WHERE seconds <= (SELECT max(seconds) FROM running_time) - ?
        ORDER BY id DESC LIMIT 1"""
    return next((int(row[0]) for row in connection.execute(statement, (seconds,))), 0)


def earliest_time_after(connection: sqlite3.Connection, record: int) -> str | None:
    """The earliest time that the clock showed for any later record."""
    statement = """
        SELECT min(time) FROM parts WHERE id IN (
            SELECT min(id) FROM parts WHERE id > :record
            UNION SELECT first_id FROM clock_changes WHERE first_id > :record)"""
    time: str | None = connection.execute(statement, {"record": record}).fetchone()[0]
    return time


def clock_periods(connection: sqlite3.Connection) -> list[ClockPeriod]:
    """Newest first. Within each, the order of the times is the order of the parts."""
    starts = [row[0] for row in connection.execute("SELECT first_id FROM clock_changes ORDER BY first_id")]
    if not starts:
        return [ClockPeriod(0, 2**63 - 1, "", "9")]
    found = []
    for first, following in pairwise([0, *starts, 2**63 - 1]):
        statement = "SELECT time FROM parts WHERE id >= ? AND id < ? ORDER BY id {} LIMIT 1"
        ends = [connection.execute(statement.format(way), (first, following)).fetchone() for way in ("ASC", "DESC")]
        if all(ends):
            since, until = sorted(datetime.fromisoformat(row[0]) for row in ends)
            found.append(
                ClockPeriod(
                    first, following - 1, stored_time(since - _OUT_OF_ORDER), stored_time(until + _OUT_OF_ORDER)
                )
            )
    return found[::-1]


def estimate_running_time(connection: sqlite3.Connection) -> None:
    """For records from before the line measured it: the time between them counts, except for long pauses."""
    if connection.execute("SELECT 1 FROM running_time LIMIT 1").fetchall():
        return
    first, last = connection.execute("SELECT (SELECT min(id) FROM parts), (SELECT max(id) FROM parts)").fetchone()
    ids = [*range(first, last, 1 + (last - first) // _SAMPLES), last] if last else []
    statement = "SELECT id, time FROM parts WHERE id >= ? ORDER BY id LIMIT 1"
    seconds, before = 0.0, None
    for record, text in (connection.execute(statement, (each,)).fetchone() for each in ids):
        time = datetime.fromisoformat(text).timestamp()
        if before is not None and 0 < time - before <= _LONGEST_PAUSE_S:
            seconds += time - before
        connection.execute("INSERT INTO running_time (seconds, last_id) VALUES (?, ?)", (seconds, record))
        before = time
