"""The thread that writes records, and keeps them in memory while the disk does not take them."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count, islice

from station.domain import Fault
from station.line.tracking.events import FaultChanged, RecordCommitted
from station.line.workers.event_queue import EventQueue
from station.line.workers.worker import Worker
from station.store.records import (
    DeletionBatch,
    PartRecord,
    RecordGap,
    RecordStore,
    RefusalReport,
    RetainedState,
    StoreEntry,
)

MAX_BACKLOG = 10_000
_BATCH = 200


class RecordWriter(Worker):
    """The only thread that writes the records. It reports each commit of a part's record as an event.

    The functions in `after_state_saved` are called once, on this thread, when the retained state is on the disk.
    """

    def __init__(self, store: RecordStore, events: EventQueue) -> None:
        super().__init__("record store")
        self.after_state_saved: list[Callable[[], None]] = []
        self._store, self._events = store, events
        self._lock = threading.Lock()
        self._backlog: dict[object, StoreEntry] = {}
        self._gap_keys = count(-1, -1)
        self._lost = 0
        self._failing = False

    def record(self, entry: StoreEntry) -> None:
        """Beyond `MAX_BACKLOG`, new parts are only counted. They are all rejects: an accept needs its record."""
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
        """Delete old records, after the waiting entries have been written."""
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
        """A part's newer record replaces its older one, and a newer retained state does the same."""
        if isinstance(entry, RecordGap | RefusalReport):
            return next(self._gap_keys)
        return RetainedState if isinstance(entry, RetainedState) else entry.number

    def _flush(self) -> None:
        with self._lock:
            batch, lost = dict(islice(self._backlog.items(), _BATCH)), self._lost
        gaps = [RecordGap(lost, "records could not be written for too long")] if lost else []
        try:
            if batch or gaps or self._store.has_pending_writes:
                self._store.write([*batch.values(), *gaps])
            else:
                # A full disk must be noticed before it costs a part, and not only when the next record fails.
                self._store.require_writable()
        except Fault as fault:
            self._failing = True
            self._events.put(FaultChanged("records", fault))
            return
        while RetainedState in batch and self.after_state_saved:
            self.after_state_saved.pop(0)()
        with self._lock:
            self._lost -= lost
            self._backlog = {key: entry for key, entry in self._backlog.items() if batch.get(key) is not entry}
            if self._backlog:
                self.submit(self._flush)
        for entry in batch.values():
            if isinstance(entry, PartRecord):
                self._events.put(RecordCommitted(entry.number))
        if self._failing:
            self._failing = False
            self._events.put(FaultChanged("records", None))
