"""Running the line in a process of its own, and starting it again whenever it dies."""

import asyncio
import logging
import multiprocessing
import signal
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path

from station.core.errors import InputError

log = logging.getLogger(__name__)

Body = Callable[[Path, asyncio.Event, Callable[[], None]], Coroutine[None, None, None]]
"""Runs the station in a folder until the event is set, and calls back once it has started."""

_ALIVE = ()
_POLL_S = 0.1
_FROZEN_POLLS = 100
_PAUSE_S = 0.5
_STOP_S = 10


def log_to_stderr(level: int) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("station").setLevel(level)
    # It reports every dropped connection and retry; the link reports what matters, once.
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class Supervisor:
    def __init__(self, folder: Path, log_level: int, body: Body | None = None) -> None:
        self._arguments = (body or run_station, folder, log_level)
        self._stopping = threading.Event()
        self.pid: int | None = None

    def run(self) -> None:
        """Until `stop`. A line that cannot start at all is an error; later, trying again is all there is to do."""
        has_run = False
        last_problems: tuple[str, ...] = ()
        while not self._stopping.is_set():
            started, problems, exit_code = self._run_once()
            has_run |= started
            if self._stopping.is_set():
                return
            if not has_run:
                raise InputError(*problems or [f"the line ended as it started, with exit code {exit_code}"])
            if not problems or problems != last_problems:
                log.error("the line ended (%s); starting it again", "; ".join(problems) or f"exit code {exit_code}")
            last_problems = problems
            if not started:
                self._stopping.wait(_PAUSE_S)

    def stop(self) -> None:
        self._stopping.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Task[None]]:
        """`run`, beside an event loop. The task ends early only with the reason why the line cannot start."""
        task = asyncio.create_task(asyncio.to_thread(self.run))
        try:
            yield task
        finally:
            self.stop()
            with suppress(InputError):
                await task

    def _run_once(self) -> tuple[bool, tuple[str, ...], int | None]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_child, args=(*self._arguments, theirs), name="station line")
        with _deaf_to_signals():
            process.start()
        theirs.close()
        self.pid = process.pid
        started, silent_polls = False, 0
        problems: tuple[str, ...] = ()
        with ours, suppress(EOFError, ConnectionError):
            while not self._stopping.is_set():
                if ours.poll(_POLL_S):
                    problems, silent_polls = ours.recv(), 0
                    started |= problems == _ALIVE
                # Counting polls, not seconds, spares a line that was only suspended together with this process.
                elif started and (silent_polls := silent_polls + 1) > _FROZEN_POLLS:
                    process.kill()
        # The line stops when the pipe closes, so it cannot outlive this process either.
        process.join(_STOP_S)
        process.kill()
        process.join()
        self.pid, exit_code = None, process.exitcode
        process.close()
        return started, problems, exit_code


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


def _child(body: Body, folder: Path, log_level: int, pipe: Connection) -> None:
    # Ctrl-C and a service manager signal both processes; the supervisor alone acts on it.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    log_to_stderr(log_level)
    try:
        asyncio.run(_run_until_closed(body, folder, pipe))
    except InputError as error:
        with suppress(OSError):
            pipe.send(error.problems)


async def _run_until_closed(body: Body, folder: Path, pipe: Connection) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def wait_for_close() -> None:
        with suppress(EOFError, OSError):
            pipe.recv()
        with suppress(RuntimeError):  # the loop has ended by itself
            loop.call_soon_threadsafe(stop.set)

    def report_alive() -> None:
        with suppress(OSError):
            pipe.send(_ALIVE)
        loop.call_later(1, report_alive)

    threading.Thread(target=wait_for_close, daemon=True).start()
    await body(folder, stop, report_alive)


async def run_station(folder: Path, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
    """The body of a real station. Its imports are left to the line's process, to keep this one small."""
    from station.app.assembly import devices_of, run_line
    from station.core.config import Site

    site = Site.load(folder)
    await run_line(site, devices_of(site), stop, on_started)
