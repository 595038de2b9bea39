"""A child's way into the log: one pipe for its entries, and one for what it writes to standard error.

A native crash, a hang's stacks and the complaints of C libraries bypass `logging`, and arrive by the second.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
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
_LAST_WORDS_S = 1


@dataclass(frozen=True)
class Inlet:
    """The child's ends."""

    level: int
    entries: "PipeEnd"
    stderr: "PipeEnd"

    def connect(self) -> None:
        # On Windows these pipes are no file descriptors, so standard error stays the supervisor's.
        if sys.platform != "win32":
            os.dup2(self.stderr.fileno(), _STDERR)
            os.set_blocking(_STDERR, False)
        log_everything_to(self.level, BackgroundHandler(self.entries.send))


class Relay:
    def __init__(self, level: int) -> None:
        self._entries, entries = Pipe(duplex=False)
        self._stderr, stderr = Pipe(duplex=False)
        self.inlet = Inlet(level, entries, stderr)

    @contextmanager
    def following(self, process: BaseProcess) -> Iterator[None]:
        """Enter once the process has started, and leave once it has ended."""
        self.inlet.entries.close()
        self.inlet.stderr.close()
        readers: list[Callable[[], None]] = [self._pass_entries, lambda: self._pass_stderr(process)]
        threads = [threading.Thread(target=reader, name="log relay", daemon=True) for reader in readers]
        for thread in threads:
            thread.start()
        yield
        for thread in threads:
            thread.join(_LAST_WORDS_S)

    def _pass_entries(self) -> None:
        with self._entries, suppress(EOFError, OSError):
            while isinstance(entry := self._entries.recv(), LogEntry):
                _enter(entry, is_throttled=True)

    def _pass_stderr(self, process: BaseProcess) -> None:
        with self._stderr:
            if sys.platform == "win32":
                return
            while written := os.read(self._stderr.fileno(), 1):
                time.sleep(_GATHER_S)  # stacks are written a word at a time
                written += os.read(self._stderr.fileno(), MAX_TRACEBACK) if self._stderr.poll() else b""
                message, text = f"{process.name} wrote to standard error:", written.decode(errors="backslashreplace")
                entry = LogEntry(
                    time.time(), "error", process.name, process.pid or 0, "stderr", message, traceback=text
                )
                _enter(entry, is_throttled=False)


def _enter(entry: LogEntry, *, is_throttled: bool) -> None:
    level = logging.getLevelNamesMapping().get(entry.level.upper(), logging.ERROR)
    fields = {"name": entry.source, "pathname": entry.process, "levelno": level, "msg": entry.message}
    logging.getLogger().handle(logging.makeLogRecord(fields | {"entry": entry, "is_throttled": is_throttled}))
