"""A log handler that never makes its caller wait, even if the disk, the pipe or the terminal behind it is stuck."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from logging.handlers import QueueHandler, QueueListener

from station.app.logs.entry import LogEntry, fault_of

MAX_WAITING = 1000
MAX_REPEATS = 60
WINDOW_S = 60
_FLUSH_TIMEOUT_S = 1


class RateLimit(logging.Filter):
    """Passes `MAX_REPEATS` records of each kind in each time window, and holds back the last of the others."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[Hashable] = Counter()
        self._held: dict[Hashable, logging.LogRecord] = {}
        self._lock = threading.RLock()

    def filter(self, record: logging.LogRecord) -> bool:
        if hasattr(record, "passed_rate_limit"):
            return True
        kind = (record.pathname, record.lineno, fault_of(record))
        with self._lock:
            self._counts[kind] += 1
            if self._counts[kind] <= MAX_REPEATS:
                return True
            self._held[kind] = record
            return False

    def end_window(self) -> list[logging.LogRecord]:
        """Gives the records that were held back. Each has the number of those before it that were left out."""
        with self._lock:
            counts, held, self._counts, self._held = self._counts, self._held, Counter(), {}
        records = (
            vars(record) | {"left_out": counts[kind] - MAX_REPEATS - 1, "passed_rate_limit": True}
            for kind, record in held.items()
        )
        return sorted(map(logging.makeLogRecord, records), key=lambda record: record.created)


class BackgroundHandler(QueueHandler):
    """Queues the records, and has a `QueueListener` call `write` for each. It counts and reports what is lost."""

    def __init__(self, write: Callable[[LogEntry], object]) -> None:
        # Unlike a Queue, a SimpleQueue is safe to use from a signal handler or a finalizer.
        self._records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
        super().__init__(self._records)
        self._listener = _EntryWriter(self._records, write)
        self._rate_limit = RateLimit()
        self.addFilter(self._rate_limit)
        self._listener.start()
        threading.Thread(target=self._flush_each_window, name="log rate limit", daemon=True).start()

    def prepare(self, record: logging.LogRecord) -> logging.LogRecord:
        """The listener's thread formats the record, because a traceback is read from the source files."""
        return record

    def enqueue(self, record: logging.LogRecord) -> None:
        if self._records.qsize() < MAX_WAITING:
            self._records.put(record)
        else:
            self._listener.dropped += 1 + getattr(record, "left_out", 0)

    def flush(self) -> None:
        """Gives up after a second, so that a stuck disk cannot keep a process from ending."""
        for record in self._rate_limit.end_window():
            self.handle(record)
        if self._records.qsize() <= MAX_WAITING:
            self._records.put(logging.makeLogRecord({"flushed": (flushed := threading.Event())}))
            flushed.wait(_FLUSH_TIMEOUT_S)

    def _flush_each_window(self) -> None:
        while True:
            time.sleep(WINDOW_S)
            self.flush()


class _EntryWriter(QueueListener):
    """Writes the queued records on its own thread. Whenever it has caught up, it writes how many have been lost."""

    def __init__(self, records: queue.SimpleQueue[logging.LogRecord], write: Callable[[LogEntry], object]) -> None:
        super().__init__(records)
        self._write, self._has_caught_up = write, records.empty
        self.dropped = self._failed = self._reported = 0

    def handle(self, record: logging.LogRecord) -> None:
        if not (flushed := getattr(record, "flushed", None)):
            try:
                self._write(LogEntry.of(record))
            except Exception:
                self._failed += 1
        if (flushed or self._has_caught_up()) and (lost := self.dropped + self._failed) > self._reported:
            report = logging.LogRecord(__name__, logging.WARNING, "", 0, "the log could not be written", None, None)
            with suppress(OSError):
                self._write(replace(LogEntry.of(report), left_out=lost - self._reported))
                self._reported = lost
        if flushed:
            flushed.set()
