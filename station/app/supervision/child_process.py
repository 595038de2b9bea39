"""One process of the station: started, watched for signs of life, and stopped."""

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
from pathlib import Path
from typing import TYPE_CHECKING

from station.app.logs.child_pipes import Inlet, Relay
from station.app.logs.setup import flush_log
from station.app.supervision.heartbeat import Heartbeat, HeartbeatSender
from station.domain.errors import InputError

if TYPE_CHECKING:
    from station.app.logs.child_pipes import PipeEnd

log = logging.getLogger(__name__)

ProcessMain = Callable[[Path, asyncio.Event, Callable[[], None]], Coroutine[None, None, None]]
"""Runs in a station's folder until the event is set, and calls back once it has started, and again while it is well.

The event means a deliberate stop. If the supervisor dies, the body is cancelled instead.
"""

# Windows has Ctrl-Break too.
STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name))

_POLL_S = 0.1
_FROZEN_POLLS = 100
_STOP_S = 10
# The services run at the lowest priority, so a busy line may keep them from a core for long.
_SERVICES_FROZEN_POLLS = 1200
_SERVICES_STOP_S = 2


@dataclass(frozen=True)
class ProcessExit:
    started: bool
    problems: tuple[str, ...]
    exit_code: int | None

    def __str__(self) -> str:
        return "; ".join(self.problems) or f"exit code {self.exit_code}"


class ChildProcess:
    def __init__(
        self, name: str, folder: Path, log_level: int, stopping: threading.Event, *, is_vital: bool = True
    ) -> None:
        self.pid: int | None = None
        self._name = name
        self._folder, self._log_level = folder, log_level
        self._stopping = stopping
        self._frozen_polls = _FROZEN_POLLS if is_vital else _SERVICES_FROZEN_POLLS
        self._stop_s = _STOP_S if is_vital else _SERVICES_STOP_S

    def run(self, body: ProcessMain, on_pulse: Callable[[Heartbeat], None]) -> ProcessExit:
        """Once, until it ends or `stopping` is set."""
        context = multiprocessing.get_context("spawn")
        (ours, theirs), relay = context.Pipe(), Relay(self._log_level)
        process = context.Process(target=_main, args=(body, self._folder, relay.inlet, theirs), name=self._name)
        with _deaf_to_signals():
            process.start()
        theirs.close()
        self.pid = process.pid
        with relay.following(process):
            # The child stops when the pipe closes, so it cannot outlive this process either.
            with ours:
                started, problems = self._listen(process, ours, on_pulse)
                process.join(self._stop_s)
            process.kill()
            process.join()
            self.pid = None
        return ProcessExit(started, problems, process.exitcode)

    def _listen(
        self, process: BaseProcess, pipe: "PipeEnd", on_pulse: Callable[[Heartbeat], None]
    ) -> tuple[bool, tuple[str, ...]]:
        started, silent_polls = False, 0
        problems: tuple[str, ...] = ()
        with suppress(EOFError, ConnectionError):
            while not self._stopping.is_set():
                if pipe.poll(_POLL_S):
                    message, silent_polls = pipe.recv(), 0
                    if isinstance(message, Heartbeat):
                        started = started or message is not Heartbeat.STARTING
                        on_pulse(message)
                    else:
                        problems = message
                # Counting polls, not seconds, spares a child that was only suspended together with this process.
                elif started and (silent_polls := silent_polls + 1) > self._frozen_polls:
                    process.kill()
            pipe.send("stop")
        return started, problems


@contextmanager
def _deaf_to_signals() -> Iterator[None]:
    """A new process inherits this, so that Ctrl-C cannot break into its imports. Windows has no such mask."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _main(body: ProcessMain, folder: Path, inlet: Inlet, pipe: "PipeEnd") -> None:
    # Ctrl-C and a service manager signal every process; the supervisor alone acts on it.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    inlet.connect()
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_run_until_closed(body, folder, pipe))
    except InputError as error:
        with suppress(OSError):
            pipe.send(error.problems)
    except Exception:
        log.critical("the process crashed", exc_info=True)
        sys.exit(1)
    finally:
        flush_log()


async def _run_until_closed(body: ProcessMain, folder: Path, pipe: "PipeEnd") -> None:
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
    heart = HeartbeatSender(pipe.send)
    heart.start()
    await body(folder, stop, heart.well)
