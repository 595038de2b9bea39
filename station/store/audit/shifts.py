"""The shifts that the line has run with, so that a report on the past uses the times that held then."""

import json
from datetime import UTC, datetime, timedelta

from sqlite_utils import Database, Migrations

from station.config.shifts import Shift, ShiftHistory
from station.config.station_file import StationContext
from station.store.audit.audit_database import open_audit_database
from station.system.timestamps import stored_time

MIGRATIONS = Migrations("shifts")


def save_shifts(context: StationContext, now: datetime | None = None) -> None:
    """At each start of the line. Changed shifts hold from the next whole minute, since parts are counted by minute."""
    since = (now or datetime.now(UTC)).replace(second=0, microsecond=0) + timedelta(minutes=1)
    shifts = json.dumps([shift.model_dump() for shift in context.config.shifts])
    with open_audit_database(context, MIGRATIONS, write=True) as connection:
        last = connection.execute("SELECT since, shifts FROM shifts ORDER BY id DESC LIMIT 1").fetchone()
        if last is None or last["shifts"] != shifts:
            connection.execute("INSERT INTO shifts (since, shifts) VALUES (?, ?)", (stored_time(since), shifts))


def shift_history(context: StationContext) -> ShiftHistory:
    """The station file's shifts serve until the line has noted any."""
    with open_audit_database(context, MIGRATIONS) as connection:
        rows = connection.execute("SELECT since, shifts FROM shifts ORDER BY id").fetchall()
    noted = [(datetime.fromisoformat(since), [Shift(**each) for each in json.loads(shifts)]) for since, shifts in rows]
    return ShiftHistory(noted[0][1], noted[1:]) if noted else ShiftHistory(context.config.shifts)


@MIGRATIONS()
def create_shifts(db: Database) -> None:
    db.execute("CREATE TABLE shifts (id INTEGER PRIMARY KEY, since TEXT NOT NULL, shifts TEXT NOT NULL)")
