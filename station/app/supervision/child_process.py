"""Starting one process of the station, watching its heartbeat, and stopping it."""

import asyncio
import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING

from station.app.logs.child_pipes import ChildLogPipes, log_to_supervisor
from station.app.logs.setup import flush_log
from station.app.supervision.heartbeat import Heartbeat, HeartbeatSender
from station.domain import InputError

if TYPE_CHECKING:
    from station.app.logs.child_pipes import PipeEnd

log = logging.getLogger(__name__)

ProcessMain = Callable[[asyncio.Event, Callable[[], None]], Coroutine[None, None, None]]
"""What a child process runs. It calls back once it has started, and again while healthy.

It ends when the event is set, which means a deliberate stop. If the supervisor dies, it is cancelled instead.
"""

# Windows has Ctrl-Break too.
STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name))

_POLL_S = 0.1
_MAX_SILENT_POLLS = 100
_STOP_S = 10
# The services run at the lowest priority, so a busy line may keep them from a core for long.
_SERVICES_MAX_SILENT_POLLS = 1200
_SERVICES_STOP_S = 2


@dataclass(frozen=True)
class ProcessExit:
    """How a child process or a service ended. `problems` are the causes that it reported itself."""

    started: bool
    problems: tuple[str, ...]
    exit_code: int | None = None
    bug: Exception | None = None

    def __str__(self) -> str:
        return "; ".join(self.problems) or f"exit code {self.exit_code}"


class ChildProcess:
    """Runs a function in a new process, and kills that process if its heartbeat stops."""

    def __init__(self, name: str, log_level: int, stopping: threading.Event, *, is_vital: bool = True) -> None:
        self.pid: int | None = None
        self._name, self._log_level, self._stopping = name, log_level, stopping
        self._max_silent_polls = _MAX_SILENT_POLLS if is_vital else _SERVICES_MAX_SILENT_POLLS
        self._stop_s = _STOP_S if is_vital else _SERVICES_STOP_S

    def run(self, main: ProcessMain, on_heartbeat: Callable[[Heartbeat], None] = lambda _: None) -> ProcessExit:
        """Runs the process once, until it ends or `stopping` is set."""
        context = multiprocessing.get_context("spawn")
        (ours, theirs), log_pipes = context.Pipe(), ChildLogPipes()
        arguments = (main, theirs, self._log_level, *log_pipes.child_ends)
        process = context.Process(target=_run_child, args=arguments, name=self._name)
        with _signals_blocked():
            process.start()
        theirs.close()
        self.pid = process.pid
        with log_pipes.reading(process):
            # The child stops when the pipe closes, so it cannot outlive this process either.
            with ours:
                started, problems = self._listen(process, ours, on_heartbeat)
                process.join(self._stop_s)
            process.kill()
            process.join()
            self.pid = None
        return ProcessExit(started, problems, process.exitcode)

    def _listen(
        self, process: BaseProcess, pipe: "PipeEnd", on_heartbeat: Callable[[Heartbeat], None]
    ) -> tuple[bool, tuple[str, ...]]:
        started, silent_polls = False, 0
        problems: tuple[str, ...] = ()
        with suppress(EOFError, ConnectionError):
            while not self._stopping.is_set():
                if pipe.poll(_POLL_S):
                    message, silent_polls = pipe.recv(), 0
                    if isinstance(message, Heartbeat):
                        started = started or message is not Heartbeat.STARTING
                        on_heartbeat(message)
                    else:
                        problems = message
                # Polls are counted, not seconds, so a child that was suspended with this process is not killed.
                elif started and (silent_polls := silent_polls + 1) > self._max_silent_polls:
                    process.kill()
            pipe.send("stop")
        return started, problems


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """A new process inherits the blocked signals, so Ctrl-C cannot interrupt its imports. Windows cannot do this."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run_child(main: ProcessMain, pipe: "PipeEnd", log_level: int, *log_ends: "PipeEnd") -> None:
    # Ctrl-C and systemd signal every process, but only the supervisor acts on it.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    log_to_supervisor(log_level, *log_ends)
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_run_until_closed(main, pipe))
    except InputError as error:
        with suppress(OSError):
            pipe.send(error.problems)
    except Exception:
        log.critical("the process crashed", exc_info=True)
        sys.exit(1)
    finally:
        flush_log()


async def _run_until_closed(main: ProcessMain, pipe: "PipeEnd") -> None:
    loop, stop, task = asyncio.get_running_loop(), asyncio.Event(), asyncio.current_task()
    assert task

    def wait_for_close() -> None:
        ending: Callable[[], object] = task.cancel
        with suppress(EOFError, OSError):
            pipe.recv()
            ending = stop.set
        with suppress(RuntimeError):  # the loop has ended by itself
            loop.call_soon_threadsafe(ending)

    threading.Thread(target=wait_for_close, daemon=True).start()
    sender = HeartbeatSender(pipe.send)
    sender.start()
    await main(stop, sender.report_healthy)
