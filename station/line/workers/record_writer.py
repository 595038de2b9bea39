"""The thread that writes records, and keeps them while the disk will not."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count, islice

from station.domain.errors import Fault
from station.line.workers.worker import Worker
from station.store.records.deletion import DeletionBatch
from station.store.records.entries import PartRecord, RecordGap, RefusalReport, RetainedState, StoreEntry
from station.store.records.record_store import RecordStore

MAX_BACKLOG = 10_000
_BATCH = 200


class RecordWriter(Worker):
    def __init__(
        self, store: RecordStore, recorded: Callable[[int], object], report: Callable[[Fault | None], object]
    ) -> None:
        super().__init__("record store")
        self._store = store
        self._recorded = recorded
        self._report = report
        self._lock = threading.Lock()
        self._backlog: dict[object, StoreEntry] = {}
        self._gap_keys = count(-1, -1)
        self._lost = 0
        self._failing = False

    def record(self, entry: StoreEntry) -> None:
        """Past the limit, new parts are only counted. They are all rejects: nothing else goes out unrecorded."""
        with self._lock:
            was_empty = not self._backlog
            key = self._key(entry)
            if (
                len(self._backlog) < MAX_BACKLOG
                or key in self._backlog
                or key is RetainedState
                or self._store.is_open(key)
            ):
                self._backlog[key] = entry
            elif not isinstance(entry, RefusalReport):
                self._lost += (entry.count or 0) if isinstance(entry, RecordGap) else 1
        if was_empty:
            self.submit(self._flush)

    def drop(self, batch: DeletionBatch, done: Callable[[], object]) -> None:
        """After whatever waits to be written."""
        self.submit(partial(self._drop, batch, done))

    @property
    def has_unsaved_state(self) -> bool:
        return RetainedState in self._backlog

    def idle(self) -> None:
        self._flush()

    def finish(self) -> None:
        self._flush()
        while self._backlog and not self._failing:
            self._flush()
        if not self._backlog:
            self._store.end_session()

    def _drop(self, batch: DeletionBatch, done: Callable[[], object]) -> None:
        # Batches may follow each other too closely for `idle` to get its turn.
        self._flush()
        with suppress(Fault):
            self._store.delete(batch)
        done()

    def _key(self, entry: StoreEntry) -> object:
        """A part's newer record replaces its older one, and so does the line's newer memory."""
        if isinstance(entry, RecordGap | RefusalReport):
            return next(self._gap_keys)
        return RetainedState if isinstance(entry, RetainedState) else entry.number

    def _flush(self) -> None:
        with self._lock:
            batch, lost = dict(islice(self._backlog.items(), _BATCH)), self._lost
        gaps = [RecordGap(lost, "the store was out of use for too long")] if lost else []
        try:
            if batch or gaps or self._store.has_pending_writes:
                self._store.write([*batch.values(), *gaps])
            else:
                # Ready must drop before a part is lost to a full disk, not after.
                self._store.require_writable()
        except Fault as fault:
            self._failing = True
            self._report(fault)
            return
        with self._lock:
            self._lost -= lost
            self._backlog = {key: entry for key, entry in self._backlog.items() if batch.get(key) is not entry}
            if self._backlog:
                self.submit(self._flush)
        for entry in batch.values():
            if isinstance(entry, PartRecord):
                self._recorded(entry.number)
        if self._failing:
            self._failing = False
            self._report(None)
