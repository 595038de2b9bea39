"""The age and the order of records, which must not depend on the PC's clock.

About once an hour, the table `running_time` notes how long the line has run in total and which record was the last. The
table `clock_changes` lists each record that has an earlier time than the record before it.
"""

import sqlite3
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from station.system import stored_time

RUNNING_TIME_INTERVAL_S = 3600
_SAMPLES = 2000
_LONGEST_PAUSE_S = 3 * 86_400
_OUT_OF_ORDER = timedelta(hours=1)
"""A record has its trigger's time, and may be written after a later one. This is far above any deadline."""


@dataclass(frozen=True)
class ClockPeriod:
    """The records between two changes of the clock. Their times are from `since` to just before `until`."""

    first_id: int
    last_id: int
    since: str
    until: str


def add_running_time(connection: sqlite3.Connection, more_s: float) -> None:
    """Notes that the line has run for `more_s` longer. It runs in the writer's transaction."""
    statement = """
        INSERT INTO running_time (seconds, last_id)
        SELECT ? + coalesce((SELECT seconds FROM running_time ORDER BY id DESC LIMIT 1), 0),
        (SELECT coalesce(max(id), 0) FROM parts)"""
    connection.execute(statement, (more_s,))


def add_clock_change(connection: sqlite3.Connection, after: int) -> None:
    """Notes a change of the clock, if the record that follows `after` has an earlier time."""
    statement = """
        INSERT OR IGNORE INTO clock_changes
        SELECT id FROM (SELECT id, time FROM parts WHERE id > :id ORDER BY id LIMIT 1)
        WHERE time < (SELECT time FROM parts WHERE id = :id)"""
    connection.execute(statement, {"id": after})


def last_record_older_than(connection: sqlite3.Connection, seconds: float) -> int:
    """The newest record since which the line has run for at least this long, or 0."""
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
    """The periods, newest first. Within each of them, the order of the times is the order of the parts."""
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
    """Estimates it for records of older software. The time between records counts, except long pauses."""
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
