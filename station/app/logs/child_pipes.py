"""Passing a child process's log to the supervisor, through one pipe for entries and one for standard error.

A native crash, the stacks after a hang and the messages of C libraries bypass `logging`, and come by the second pipe.
A `multiprocessing.Queue` would not do: if a child is killed while it writes to one, the reader waits for ever.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any

from station.app.logs.background import BackgroundHandler
from station.app.logs.entry import MAX_TRACEBACK, LogEntry
from station.app.logs.setup import log_everything_to

if TYPE_CHECKING:
    from multiprocessing.connection import _ConnectionBase

    PipeEnd = _ConnectionBase[Any, Any]

_STDERR = 2
_GATHER_S = 0.05
_LAST_ENTRIES_TIMEOUT_S = 1


def log_to_supervisor(level: int, entries: "PipeEnd", stderr: "PipeEnd") -> None:
    """Sets up the log in a child process."""
    # On Windows these pipes have no file descriptors, so the child keeps the supervisor's standard error.
    if sys.platform != "win32":
        os.dup2(stderr.fileno(), _STDERR)
        os.set_blocking(_STDERR, False)
    log_everything_to(level, BackgroundHandler(entries.send))


class ChildLogPipes:
    """The supervisor's side of one child's log. The child gives `child_ends` to `log_to_supervisor`."""

    def __init__(self) -> None:
        (self._entries, entries), (self._stderr, stderr) = Pipe(duplex=False), Pipe(duplex=False)
        self.child_ends = entries, stderr

    @contextmanager
    def reading(self, process: BaseProcess) -> Iterator[None]:
        """Enter this once the process has started, and leave it once the process has ended."""
        for end in self.child_ends:
            end.close()
        readers = (self._read_entries, lambda: self._read_stderr(process))
        threads = [threading.Thread(target=reader, name="child log", daemon=True) for reader in readers]
        for thread in threads:
            thread.start()
        yield
        for thread in threads:
            thread.join(_LAST_ENTRIES_TIMEOUT_S)

    def _read_entries(self) -> None:
        with self._entries, suppress(EOFError, OSError):
            while isinstance(entry := self._entries.recv(), LogEntry):
                _log_entry(entry, passed_rate_limit=True)

    def _read_stderr(self, process: BaseProcess) -> None:
        with self._stderr:
            if sys.platform == "win32":
                return
            while written := os.read(self._stderr.fileno(), 1):
                time.sleep(_GATHER_S)  # stacks are written a word at a time
                written += os.read(self._stderr.fileno(), MAX_TRACEBACK) if self._stderr.poll() else b""
                message, text = f"{process.name} wrote to standard error:", written.decode(errors="backslashreplace")
                origin = (process.name, process.pid or 0, "stderr")
                _log_entry(LogEntry(time.time(), "error", *origin, message, traceback=text))


def _log_entry(entry: LogEntry, **attributes: object) -> None:
    level = logging.getLevelNamesMapping().get(entry.level.upper(), logging.ERROR)
    fields = {"name": entry.source, "pathname": entry.process, "levelno": level, "msg": entry.message, "entry": entry}
    logging.getLogger().handle(logging.makeLogRecord(fields | attributes))
