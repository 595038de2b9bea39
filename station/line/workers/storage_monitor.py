"""The thread that watches the audit database and the free space of the data disk while the line runs."""

import logging
import math
import sqlite3
import time
from contextlib import suppress

from station.config import StationContext
from station.domain import Fault, InputError, Reason
from station.line.tracking.events import DiskWarningChanged, FaultChanged
from station.line.workers.audit_writer import AuditWriter
from station.line.workers.event_queue import EventQueue
from station.line.workers.worker import Worker
from station.store import MB, free_bytes
from station.store.audit import audit_database_file
from station.store.database import DamagedFile, expect_last_record
from station.store.records import RecordStore
from station.store.repair import check_audit_database
from station.store.retention import forecast_disk_space

log = logging.getLogger(__name__)

_FORECAST_LASTS_S = 60
_FREE_SPACE_STEP_BYTES = 10 * MB
_WARNED_EVERY_S = 3600


class StorageMonitor(Worker):
    """Reports a damaged audit database and a full data disk as faults, and warns before the disk is full."""

    def __init__(
        self, context: StationContext, store: RecordStore, audit_writer: AuditWriter, events: EventQueue
    ) -> None:
        super().__init__("storage monitor")
        self._context, self._store, self._audit_writer, self._events = context, store, audit_writer, events
        self._expected_record: int | None = None
        self._audit_inode_and_size: tuple[int, int] | None = None
        self._is_audit_damaged = False
        self._forecast_s = self._warned_s = -math.inf
        self._forecast_free = 0
        self._is_disk_full = False

    def pause_s(self) -> float:
        return 1

    def idle(self) -> None:
        self._expect_last_record()
        # A lock or a failing disk is reported by the thread that has to write.
        for check in (self._check_audit_database, self._check_disk):
            with suppress(OSError, sqlite3.Error, InputError):
                check()

    def finish(self) -> None:
        self._expect_last_record()

    def _expect_last_record(self) -> None:
        if (record := self._store.last_record) != self._expected_record:
            expect_last_record(self._context, record)
            self._expected_record = record

    def _check_audit_database(self) -> None:
        """The file is read only if it may be damaged. In normal use it is never replaced and never shrinks."""
        path, before = audit_database_file(self._context), self._audit_inode_and_size
        now = (path.stat().st_ino, path.stat().st_size) if path.exists() else None
        is_replaced = before is not None and (now is None or now[0] != before[0])
        has_shrunk = before is not None and now is not None and now[1] < before[1]
        is_suspect = has_shrunk or self._is_audit_damaged or bool(self._audit_writer.error)
        try:
            if before is None or is_replaced or is_suspect:
                check_audit_database(self._context, quickly=not is_suspect)
            if is_replaced:
                raise DamagedFile(path, "the file was removed or replaced while the line ran")
        except DamagedFile as damage:
            self._is_audit_damaged = True
            self._events.put(FaultChanged("ledger", Fault(Reason.LEDGER_DAMAGED, damage.what)))
        else:
            self._audit_inode_and_size = now
            if self._is_audit_damaged:
                self._is_audit_damaged = False
                self._events.put(FaultChanged("ledger", None))

    def _check_disk(self) -> None:
        now_s, free = time.monotonic(), free_bytes(self._context.database.parent)
        is_recent = now_s - self._forecast_s < _FORECAST_LASTS_S and not self._is_disk_full
        if is_recent and abs(free - self._forecast_free) < _FREE_SPACE_STEP_BYTES:
            return
        space, stops = forecast_disk_space(self._context), self._context.config.records.when_disk_full == "stop"
        self._forecast_s, self._forecast_free = now_s, free
        if self._is_disk_full != (is_full := stops and space.is_full):
            self._is_disk_full = is_full
            detail = f"only {free // MB:,} MB are free in {self._context.database.parent}"
            self._events.put(FaultChanged("disk space", Fault(Reason.DISK_FULL, detail) if is_full else None))
        self._events.put(DiskWarningChanged(str(space) if stops and space.is_low else ""))
        if space.is_low and now_s - self._warned_s >= _WARNED_EVERY_S:
            self._warned_s = now_s
            then = "the line stops" if stops else "new records replace the oldest"
            log.warning("%s. When it is full, %s. Free space on the disk", space, then)
