"""SQLite's write-ahead log. Folding it into a large file takes many milliseconds, which no part should wait for."""

from contextlib import closing
from pathlib import Path

from station.store.database.connections import open_writable
from station.store.database.damage import require_complete_pages

WAL_LIMIT_BYTES = 32 * 2**20
"""Only a long reader, or commits without a pause, make the log larger."""
_SHRINK_BYTES = 2 * 2**20
_TRIES = 3


def wal_bytes(database: Path) -> int:
    try:
        return Path(f"{database}-wal").stat().st_size
    except OSError:
        return 0


def next_wal_limit(database: Path) -> int:
    """The commit that starts the log anew also cuts its file, which takes long unless the cut is small."""
    return max(WAL_LIMIT_BYTES, wal_bytes(database) - _SHRINK_BYTES)


def run_checkpoint(database: Path) -> bool:
    """Holds up no writer. False if a reader still needs the file as it was."""
    require_complete_pages(database)
    with closing(open_writable(database)) as connection:
        connection.execute("PRAGMA synchronous = FULL")
        # The log starts anew only after a fold that no commit overtook, and each try is shorter than the last.
        tries = [connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone() for _ in range(_TRIES)]
    return any(not is_busy and folded == written for is_busy, written, folded in tries)
