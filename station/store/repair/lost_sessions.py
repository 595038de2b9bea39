"""Rebuilding the sessions that a repair could not read. A part's record can be found only together with its session."""

import secrets
import sqlite3
from collections import Counter
from datetime import UTC, datetime, timedelta

from station.config import StationContext
from station.store.images.index import hour_folders
from station.system import stored_time

_WRITTEN_WITHIN = timedelta(seconds=5)


def add_lost_sessions(context: StationContext, records: sqlite3.Connection) -> int:
    """Returns the number of parts whose images and marks cannot be found, as their session's stamp is lost."""
    statement = """
        SELECT session, count(*), min(id), min(time), max(time) FROM parts
        WHERE session NOT IN (SELECT id FROM sessions) GROUP BY session"""
    lost = records.execute(statement).fetchall()
    stamps = _stamps_from_images(context, records, [row[0] for row in lost]) if lost else {}
    for session, _, first, started, stopped in lost:
        records.execute(
            "INSERT INTO sessions (id, started, stopped, software, simulated, stamp) VALUES (?, ?, ?, 'unknown', ?, ?)",
            (session, started, stopped, context.is_simulated, stamps.get(session) or secrets.token_hex(8)),
        )
        records.execute(
            """
            UPDATE sessions SET after_sequence = ?1 - 1 + (SELECT coalesce(max(id), 0) FROM gaps WHERE after_part < ?1)
            WHERE id = ?2""",
            (first, session),
        )
    return sum(parts for session, parts, *_ in lost if session not in stamps)


def _stamps_from_images(context: StationContext, records: sqlite3.Connection, sessions: list[int]) -> dict[int, str]:
    """An image's name has its session's stamp and its part's number, and it was written just after that part."""
    known = {stamp for (stamp,) in records.execute("SELECT stamp FROM sessions")}
    statement = f"""
        SELECT session FROM parts WHERE session IN ({", ".join(map(str, sessions))}) AND number = ?
        AND +time BETWEEN ? AND ? ORDER BY time DESC"""
    found: dict[str, int] = {}
    for file in (file for folder in hour_folders(context) for file in folder.iterdir()):
        stamp, _, number = file.name.partition(".")[0].partition("-")
        if stamp not in known and stamp not in found:
            written = datetime.fromtimestamp(file.stat().st_mtime, UTC)
            if row := records.execute(
                statement, (number, stored_time(written - _WRITTEN_WITHIN), stored_time(written))
            ).fetchone():
                found[stamp] = row[0]
    # A session that several stamps fit gets none, because showing another part's image is worse than showing none.
    claims = Counter(found.values())
    return {session: stamp for stamp, session in found.items() if claims[session] == 1}
