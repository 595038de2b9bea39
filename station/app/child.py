"""One process of the station: started, watched for signs of life, and stopped."""

import asyncio
import logging
import multiprocessing
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path

from station.core.errors import InputError

Body = Callable[[Path, asyncio.Event, Callable[[], None]], Coroutine[None, None, None]]
"""Runs in a station's folder until the event is set, and calls back once it has started.

The event means a deliberate stop. If the supervisor dies, the body is cancelled instead.
"""

_ALIVE = ()
_POLL_S = 0.1
_FROZEN_POLLS = 100
_STOP_S = 10
# The services run at the lowest priority, so a busy line may keep them from a core for long.
_SERVICES_FROZEN_POLLS = 1200
_SERVICES_STOP_S = 2


def log_to_stderr(level: int) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("station").setLevel(level)
    # It reports every dropped connection and retry; the link reports what matters, once.
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class End:
    started: bool
    problems: tuple[str, ...]
    exit_code: int | None

    def __str__(self) -> str:
        return "; ".join(self.problems) or f"exit code {self.exit_code}"


class Child:
    def __init__(
        self, name: str, folder: Path, log_level: int, stopping: threading.Event, *, is_vital: bool = True
    ) -> None:
        self.pid: int | None = None
        self._name = name
        self._arguments = (folder, log_level)
        self._stopping = stopping
        self._frozen_polls = _FROZEN_POLLS if is_vital else _SERVICES_FROZEN_POLLS
        self._stop_s = _STOP_S if is_vital else _SERVICES_STOP_S

    def run(self, body: Body, on_alive: Callable[[], None]) -> End:
        """Once, until it ends or `stopping` is set."""
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_main, args=(body, *self._arguments, theirs), name=self._name)
        with _deaf_to_signals():
            process.start()
        theirs.close()
        self.pid = process.pid
        started, silent_polls = False, 0
        problems: tuple[str, ...] = ()
        # The child stops when the pipe closes, so it cannot outlive this process either.
        with ours:
            with suppress(EOFError, ConnectionError):
                while not self._stopping.is_set():
                    if ours.poll(_POLL_S):
                        problems, silent_polls = ours.recv(), 0
                        if problems == _ALIVE:
                            started = True
                            on_alive()
                    # Counting polls, not seconds, spares a child that was only suspended together with this process.
                    elif started and (silent_polls := silent_polls + 1) > self._frozen_polls:
                        process.kill()
                ours.send("stop")
            process.join(self._stop_s)
        process.kill()
        process.join()
        self.pid, exit_code = None, process.exitcode
        return End(started, problems, exit_code)


@contextmanager
def _deaf_to_signals() -> Iterator[None]:
    """A new process inherits this, so that Ctrl-C cannot break into its imports. Windows has no such mask."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _main(body: Body, folder: Path, log_level: int, pipe: Connection) -> None:
    # Ctrl-C and a service manager signal every process; the supervisor alone acts on it.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    log_to_stderr(log_level)
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_run_until_closed(body, folder, pipe))
    except InputError as error:
        with suppress(OSError):
            pipe.send(error.problems)


async def _run_until_closed(body: Body, folder: Path, pipe: Connection) -> None:
    loop, stop, task = asyncio.get_running_loop(), asyncio.Event(), asyncio.current_task()
    assert task

    def wait_for_close() -> None:
        ending: Callable[[], object] = task.cancel
        with suppress(EOFError, OSError):
            pipe.recv()
            ending = stop.set
        with suppress(RuntimeError):  # the loop has ended by itself
            loop.call_soon_threadsafe(ending)

    def report_alive() -> None:
        with suppress(OSError):
            pipe.send(_ALIVE)
        loop.call_later(1, report_alive)

    threading.Thread(target=wait_for_close, daemon=True).start()
    await body(folder, stop, report_alive)
