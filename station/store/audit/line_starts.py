"""What the line saves at each start: that it has run here, and with which shifts."""

import json
from datetime import UTC, datetime, timedelta

from station.config import Shift, ShiftHistory, StationContext
from station.store.audit.audit_database import open_audit_database
from station.store.audit.schema import FIRST_RUN_TOPIC, SHIFTS_TOPIC
from station.system import stored_time


def has_line_run(context: StationContext) -> bool:
    """This is stored apart from the records, so that their loss can be told from a first start."""
    with open_audit_database(context, FIRST_RUN_TOPIC) as connection:
        return connection.execute("SELECT 1 FROM first_run").fetchone() is not None


def save_first_run(context: StationContext) -> None:
    with open_audit_database(context, FIRST_RUN_TOPIC, write=True) as connection:
        connection.execute("INSERT OR IGNORE INTO first_run VALUES (1, ?)", (stored_time(),))


def save_shifts(context: StationContext, now: datetime | None = None) -> None:
    """Saves changed shifts for reports on the past. They apply from the next minute, as parts are counted by minute."""
    since = (now or datetime.now(UTC)).replace(second=0, microsecond=0) + timedelta(minutes=1)
    shifts = json.dumps([shift.model_dump() for shift in context.config.shifts])
    with open_audit_database(context, SHIFTS_TOPIC, write=True) as connection:
        last = connection.execute("SELECT since, shifts FROM shifts ORDER BY id DESC LIMIT 1").fetchone()
        if last is None or last["shifts"] != shifts:
            connection.execute("INSERT INTO shifts (since, shifts) VALUES (?, ?)", (stored_time(since), shifts))


def shift_history(context: StationContext) -> ShiftHistory:
    """The shifts through time. Until the line has saved any, those of the station file apply."""
    with open_audit_database(context, SHIFTS_TOPIC) as connection:
        rows = connection.execute("SELECT since, shifts FROM shifts ORDER BY id").fetchall()
    saved = [(datetime.fromisoformat(since), [Shift(**each) for each in json.loads(shifts)]) for since, shifts in rows]
    return ShiftHistory(saved[0][1], saved[1:]) if saved else ShiftHistory(context.config.shifts)
