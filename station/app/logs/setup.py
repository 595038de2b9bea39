"""Setting up the log of a command, of the supervisor and of a child process."""

import faulthandler
import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from station.app.logs.background import BackgroundHandler
from station.app.logs.entry import LogEntry, LogFiles
from station.domain import InputError

log = logging.getLogger(__name__)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return LogEntry.of(record).as_text()


def log_to_stderr(level: int) -> None:
    """Logs as text, for a command that someone is watching."""
    handler = logging.StreamHandler()
    handler.setFormatter(_TextFormatter())
    _log_to(level, handler)


def log_everything_to(level: int, *handlers: BackgroundHandler) -> None:
    """Also logs Python's warnings, and the traceback of a thread that dies."""
    _log_to(level, *handlers)
    logging.captureWarnings(True)
    threading.excepthook = _log_dead_thread
    if sys.stderr:
        faulthandler.enable()


@contextmanager
def station_log(level: int, folder: Path) -> Iterator[None]:
    """Sets up the supervisor's log. The files and standard error have a thread each, so neither delays the other."""
    text = BackgroundHandler(_write_text)
    text.addFilter(lambda record: not hasattr(record, "is_printed"))
    log_everything_to(level, text, BackgroundHandler(LogFiles(folder).write))
    try:
        yield
    except Exception as error:
        is_bug = not isinstance(error, InputError | OSError)
        log.critical("the station ends: %s", error, exc_info=is_bug, extra={"is_printed": True})
        raise
    finally:
        flush_log()


def flush_log() -> None:
    for handler in logging.getLogger().handlers:
        handler.flush()


def _log_to(level: int, *handlers: logging.Handler) -> None:
    logging.basicConfig(level=logging.WARNING, handlers=handlers)
    logging.getLogger("station").setLevel(level)
    # pymodbus logs every dropped connection and every retry. The PLC link logs what matters, once.
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


def _write_text(entry: LogEntry) -> None:
    """This bypasses `sys.stderr`. A blocked write would hold its lock, and starting a child process needs that lock."""
    if sys.stderr:
        descriptor, encoding = sys.stderr.fileno(), sys.stderr.encoding
        with open(descriptor, "w", encoding=encoding, errors="backslashreplace", closefd=False) as out:
            out.write(entry.as_text() + "\n")


def _log_dead_thread(death: threading.ExceptHookArgs) -> None:
    if not isinstance(death.exc_value, SystemExit):
        log.critical("the thread %s crashed", death.thread.name if death.thread else "", exc_info=death.exc_value)
