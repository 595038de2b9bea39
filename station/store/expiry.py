"""Which records are next to go: for their age, for the store's size, or for a disk that is nearly full."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from station.core.config import Site
from station.core.errors import InputError
from station.store.cursors import consumers, cursor_of
from station.store.dropped import BATCH, PASSED, Batch, Why
from station.store.evidence import evidence_folder, usage
from station.store.feed import Cursor, last_read
from station.store.marks import marks_of_keys
from station.store.parts import OUTCOMES, key_of, records
from station.store.room import MB, RECORDS_GIVE_WAY_BYTES, free_bytes
from station.store.times import stored

LONGEST_PAUSE = timedelta(days=300)
"""A longer time without a part is taken for a jump of the clock, and ages nothing."""
_ALWAYS_KEPT = 1000
_SMALLEST_STORE_BYTES = 16 * MB
_SPARE_BYTES = MB // 2


@dataclass(frozen=True)
class Term:
    """What was made before `cutoff` has expired. A time beyond `horizon` came from a wrong clock, and says nothing."""

    cutoff: str
    horizon: str


def term_of(site: Site, days: int, now: datetime) -> Term:
    at, left = now, timedelta(days=days)
    with records(site) as connection:
        while (earlier := _last_production_before(connection, at)) is not None:
            if at - earlier <= LONGEST_PAUSE:
                if at - earlier >= left:
                    break
                left -= at - earlier
            at = earlier
    return Term(stored(at - left), stored(now + timedelta(days=1)))


def cursors_to_wait_for(site: Site) -> list[Cursor]:
    return [cursor_of(site, consumer) for consumer in consumers(site)]


def too_old(site: Site, term: Term, cursors: Sequence[Cursor]) -> Batch | None:
    """Records go in their order only, and for their age only once every consumer has them."""
    with records(site) as connection:
        connection.execute("BEGIN")
        rows = _oldest(connection, keep=1)
        sent = min((last_read(connection, cursor)[0] for cursor in cursors), default=2**63)
        statement = f"SELECT 1 FROM parts WHERE outcome IN {OUTCOMES} AND time < ? AND +id > {PASSED}"
        has_expired = connection.execute(statement, (term.cutoff,)).fetchone() is not None
    rows = [row for row in rows if row["id"] <= sent]
    # Whatever their times say, the first records are older than a later one that has expired.
    misdated = list(takewhile(lambda row: row["time"] > term.horizon, rows)) if has_expired else []
    return _batch(site, "age", misdated or list(takewhile(lambda row: row["time"] < term.cutoff, rows)))


def too_many(site: Site) -> Batch | None:
    """Deleting frees no disk, only pages for new records. So on a full disk, it is enough to keep a few pages spare."""
    max_mb, is_tight = site.config.records.max_mb, _is_disk_tight(site)
    if max_mb is None and not is_tight:
        return None
    with records(site) as connection:
        connection.execute("BEGIN")
        page, pages, spare = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_size", "page_count", "freelist_count")
        )
        rows = _oldest(connection, _ALWAYS_KEPT)
    used = page * (pages - spare)
    if is_tight and used > max(page * pages, _SMALLEST_STORE_BYTES) - _SPARE_BYTES:
        return _batch(site, "disk", rows)
    if max_mb is not None and used > max_mb * MB - min(_SPARE_BYTES, max_mb * MB // 10):
        return _batch(site, "size", rows)
    return None


def _is_disk_tight(site: Site) -> bool:
    """Not while images on the same disk have yet to give way."""
    folder = site.database.parent
    if free_bytes(folder) >= RECORDS_GIVE_WAY_BYTES:
        return False
    images = usage(site)
    return images.bytes == images.marked_bytes or evidence_folder(site).stat().st_dev != folder.stat().st_dev


def _last_production_before(connection: sqlite3.Connection, moment: datetime) -> datetime | None:
    """On an earlier day, so that a walk back takes one step for each."""
    minute = connection.execute("SELECT max(minute) FROM part_counts WHERE minute < ?", (stored(moment)[:10],))
    text = minute.fetchone()[0]
    return None if text is None else datetime.fromisoformat(text).replace(tzinfo=UTC)


def _oldest(connection: sqlite3.Connection, keep: int) -> list[sqlite3.Row]:
    statement = f"""
        SELECT parts.id, time, stamp, number FROM parts CROSS JOIN sessions ON sessions.id = session
        WHERE parts.id > {PASSED} AND parts.id <= (SELECT max(id) FROM parts) - ? ORDER BY parts.id LIMIT ?"""
    return connection.execute(statement, (keep, BATCH)).fetchall()


def _batch(site: Site, why: Why, rows: Sequence[sqlite3.Row]) -> Batch | None:
    """Marked parts stay. If the marks cannot be read, nothing goes, unless the line would stop for a full disk."""
    if not rows:
        return None
    ids = {key_of(row["stamp"], row["number"]): row["id"] for row in rows}
    try:
        marked = list(marks_of_keys(site, list(ids)))
    except InputError:
        if why != "disk":
            raise
        marked = []
    keys = [key for key in ids if key not in marked]
    return Batch(why, keys, rows[-1]["id"], rows[-1]["time"], [ids[key] for key in marked])
