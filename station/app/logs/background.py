"""A handler that never makes its caller wait, whatever becomes of the disk, the pipe or the terminal behind it."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace

from station.app.logs.entry import LogEntry, fault_of

MAX_WAITING = 1000
MAX_ALIKE = 60
WINDOW_S = 60
_FLUSH_S = 1

_Job = tuple[logging.LogRecord, int]


class Throttle:
    """In each window, lets `MAX_ALIKE` records of one kind through, and holds back the last of the rest."""

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()
        self._held: dict[Hashable, logging.LogRecord] = {}
        self._lock = threading.RLock()

    def admits(self, record: logging.LogRecord) -> bool:
        kind = (record.pathname, record.lineno, fault_of(record))
        with self._lock:
            self._counts[kind] += 1
            if self._counts[kind] <= MAX_ALIKE:
                return True
            self._held[kind] = record
            return False

    def end_window(self) -> list[_Job]:
        """Each storm's last record, with the number that were left out before it."""
        with self._lock:
            held = [(record, self._counts[kind] - MAX_ALIKE - 1) for kind, record in self._held.items()]
            self._counts.clear()
            self._held.clear()
        return sorted(held, key=lambda job: job[0].created)


class BackgroundHandler(logging.Handler):
    """Calls `write` on a thread of its own. What cannot be written is counted, and the count is written later."""

    def __init__(self, write: Callable[[LogEntry], object]) -> None:
        super().__init__()
        self._write = write
        self._throttle = Throttle()
        self._jobs: queue.SimpleQueue[_Job | threading.Event] = queue.SimpleQueue()
        self._dropped = self._failed = self._told = 0
        threading.Thread(target=self._run, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        # A child has throttled its own.
        if not getattr(record, "is_throttled", False) and not self._throttle.admits(record):
            return
        if self._jobs.qsize() < MAX_WAITING:
            self._jobs.put((record, 0))
        else:
            self._dropped += 1

    def flush(self) -> None:
        """Gives up after a second, so that a stuck disk cannot keep a process from ending."""
        self._jobs.put(done := threading.Event())
        done.wait(_FLUSH_S)

    def _run(self) -> None:
        window_end = time.monotonic() + WINDOW_S
        while True:
            job = None
            with suppress(queue.Empty):
                job = self._jobs.get(timeout=max(0, window_end - time.monotonic()))
            if isinstance(job, tuple):
                self._pass_on(*job)
            if isinstance(job, threading.Event) or time.monotonic() >= window_end:
                for held in self._throttle.end_window():
                    self._pass_on(*held)
                window_end = time.monotonic() + WINDOW_S
            if self._jobs.empty() or isinstance(job, threading.Event):
                self._tell_of_losses()
            if isinstance(job, threading.Event):
                job.set()

    def _pass_on(self, record: logging.LogRecord, left_out: int) -> None:
        try:
            entry = LogEntry.of(record)  # here, since a traceback is read from the source files
            self._write(replace(entry, left_out=entry.left_out + left_out))
        except Exception:
            self._failed += 1

    def _tell_of_losses(self) -> None:
        if (lost := self._dropped + self._failed) > self._told:
            record = logging.LogRecord(__name__, logging.WARNING, "", 0, "the log could not be written", None, None)
            with suppress(OSError):
                self._write(replace(LogEntry.of(record), left_out=lost - self._told))
                self._told = lost
