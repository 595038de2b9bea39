"""The line's open connection to the records file. It writes the file again if somebody moves or deletes it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from station.domain import Fault, InputError, Reason
from station.store.database.damage import DamagedFile, check_database, require_complete_pages
from station.store.database.migrations import open_database
from station.store.database.replacing import (
    create_database,
    move_to_damaged_folder,
    replace_database,
    side_files,
    temporary_database,
)
from station.store.database.write_ahead_log import next_wal_limit
from station.store.free_space import MB, free_bytes, is_disk_full
from station.store.records.reading import last_record_id
from station.store.records.schema import RECORDS_MIGRATIONS

RECORDS_MODE = 0o644
_LOCK_WAIT_MS = 500
"""This is shorter than the time after which the line reports a disk that does not answer."""


class RecordsFile:
    """Keeps the records file open for writing, and makes sure that commits reach the file under its proper name."""

    connection: sqlite3.Connection

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files = path, *side_files(path)[:2]
        self._wal_limit = self._size = 0
        self._open()

    @contextmanager
    def transaction(self, *, durable: bool) -> Iterator[None]:
        """Each transaction sets its own durability, so that none can inherit a lower one."""
        self.connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        if (limit := next_wal_limit(self.path)) != self._wal_limit:
            self.connection.execute(f"PRAGMA journal_size_limit = {limit}")
            self._wal_limit = limit
        with self.connection:
            yield
        if not durable:
            self.connection.execute("PRAGMA synchronous = FULL")

    def is_in_place(self) -> bool:
        """SQLite does not notice when its file is moved or deleted, and goes on committing to it."""
        try:
            return not self._is_closed and self._read_inodes() == self._inodes
        except OSError:
            return False

    def require_usable(self) -> None:
        """Raises if the file has been cut short, or if the disk is full."""
        if (size := self.path.stat().st_size) < self._size:
            check_database(self.path)
        self._size = size
        if is_disk_full(free_bytes(self.path.parent)):
            raise Fault(Reason.STORE_FAILED, "the disk is full")

    def put_back(self) -> None:
        """Writes moved or deleted files again. The open connection can still read every record, so none is lost."""
        is_same_file = self.path.exists() and self.path.stat().st_ino == self._inodes[0]
        if is_same_file:
            require_complete_pages(self.path)
        if not self._is_closed:
            # The newest records are only in the log. This writes them to the file, wherever it is now.
            is_busy, *_ = self.connection.execute("PRAGMA wal_checkpoint(FULL)").fetchone()
            if not is_same_file:
                self._copy_back()
            elif is_busy:
                raise Fault(Reason.STORE_LOCKED, f"the log of {self.path} was removed while another program reads it")
            self._close()
        try:
            self._open()
        except DamagedFile:
            raise
        except InputError as error:
            raise Fault(Reason.STORE_FAILED, str(error)) from error

    def _open(self) -> None:
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            move_to_damaged_folder(self.path.parent, self.path)
            create_database(self.path, RECORDS_MODE)
        require_complete_pages(self.path)
        self._wal_limit = 0
        self.connection = open_database(self.path, RECORDS_MIGRATIONS)
        # Otherwise the first commit after a long read would have to checkpoint everything written during that read.
        self.connection.execute("PRAGMA wal_autocheckpoint = 0")
        self.connection.execute(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
        last_record_id(self.connection)  # SQLite creates its side files at the first read
        self._inodes, self._size = self._read_inodes(), self.path.stat().st_size
        self._is_closed = False

    def _close(self) -> None:
        self.connection.close()
        self._is_closed = True

    def _copy_back(self) -> None:
        folder = self.path.parent
        folder.mkdir(parents=True, exist_ok=True)
        if is_disk_full(free_bytes(folder) - self._size):
            remedy = f"Either move it back, or free {self._size // MB + 1:,} MB"
            raise Fault(
                Reason.STORE_FAILED, f"{self.path} was moved or removed, and no copy fits on the disk. {remedy}"
            )
        with temporary_database(self.path, RECORDS_MODE) as temporary:
            with closing(sqlite3.connect(temporary)) as copy:
                self.connection.backup(copy)
            self._close()
            for file, inode in zip(self._files[1:], self._inodes[1:], strict=True):
                if file.exists() and file.stat().st_ino == inode:
                    file.unlink()
            replace_database(folder, self.path, temporary)

    def _read_inodes(self) -> list[int]:
        return [file.stat().st_ino for file in self._files]
