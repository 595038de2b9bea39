"""What a repair or a restore writes into the records, so that the line and the feed know about it."""

import secrets
import sqlite3
from collections.abc import Mapping
from importlib.metadata import version

from station.domain import Reason
from station.store.database.connections import insert_row
from station.system import stored_time


def add_gap_in_own_session(records: sqlite3.Connection, cause: str, count: int | None = None) -> None:
    """The gap gets a closed session, so that the next start does not take an earlier open session for a crash."""
    session = {"started": stored_time(), "stopped": stored_time(), "software": version("station"), "simulated": 0}
    number = _insert_known_columns(records, "sessions", session | {"stamp": secrets.token_hex(8)})
    _insert_known_columns(records, "gaps", {"session": number, "time": stored_time(), "count": count, "cause": cause})


def stop_line_at_next_start(records: sqlite3.Connection, cause: str) -> None:
    """Makes the line wait for a reset or a passed master check.

    Older software must be able to read the reason, so it is the general one for lost records. Its name speaks of the
    recipe, so the detail must give the true cause and the remedy.
    """
    remedy = "Check that the right recipe is active. Then run the master check, or reset the line if it has no masters"
    detail = f"{cause}. {remedy}"
    state: dict[str, object] = {"restored": detail}
    if not records.execute("SELECT 1 FROM memory WHERE name = 'stop' AND value != 0").fetchall():
        state |= {"stop": int(Reason.RECIPE_DIFFERS), "stop_detail": detail}
    records.executemany("REPLACE INTO memory VALUES (?, ?)", state.items())


def _insert_known_columns(records: sqlite3.Connection, table: str, row: Mapping[str, object]) -> int | None:
    """A restored file is not migrated, so it may lack newer columns."""
    columns = {column[1] for column in records.execute(f"PRAGMA table_info({table})")}
    return insert_row(records, table, {name: value for name, value in row.items() if name in columns}).lastrowid
