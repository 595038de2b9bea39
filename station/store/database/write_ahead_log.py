"""SQLite's write-ahead log. A checkpoint copies it into the database, which takes too long for a part to wait for."""

from contextlib import closing
from pathlib import Path

from station.store.database.connections import open_writable
from station.store.database.damage import require_complete_pages

WAL_LIMIT_BYTES = 32 * 2**20
"""The log grows beyond this only during a long read, or during commits without a pause."""
_SHRINK_BYTES = 2 * 2**20
_TRIES = 3


def wal_bytes(database: Path) -> int:
    try:
        return Path(f"{database}-wal").stat().st_size
    except OSError:
        return 0


def next_wal_limit(database: Path) -> int:
    """The size limit for the next commit. Shrinking the log delays that commit, so it is done in small steps."""
    return max(WAL_LIMIT_BYTES, wal_bytes(database) - _SHRINK_BYTES)


def run_checkpoint(database: Path) -> bool:
    """Copies the log into the database without delaying a writer. It is False if a reader prevented that."""
    require_complete_pages(database)
    with closing(open_writable(database)) as connection:
        connection.execute("PRAGMA synchronous = FULL")
        # The log restarts only after a checkpoint with no commit during it. Each try is shorter than the last.
        tries = [connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone() for _ in range(_TRIES)]
    return any(not is_busy and copied == written for is_busy, written, copied in tries)
