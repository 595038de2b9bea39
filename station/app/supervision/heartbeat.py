"""The heartbeat that a child process sends to the supervisor."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

PERIOD_S = 1.0
_MIN_CPU_TIME_S = 0.002


class Heartbeat(Enum):
    """What a child process reports about itself, once a second."""

    STARTING = auto()
    """Its start is making progress, or is waiting for something on purpose."""
    ALIVE = auto()
    """It has started, and its event loop is running."""
    HEALTHY = auto()
    """It has also reported, since the last heartbeat, that it is healthy."""


class HeartbeatSender:
    """Sends the heartbeat from a thread, because a migration or the loading of a model can block the event loop."""

    def __init__(self, send: Callable[[Heartbeat], None]) -> None:
        self._send = send
        self._started = threading.Event()
        self._loop_has_run = self._is_healthy = False
        self._cpu_time_s = 0.0

    def start(self) -> None:
        self._note_loop_runs()
        threading.Thread(target=self._send_heartbeats, name="heartbeat", daemon=True).start()

    def report_healthy(self) -> None:
        self._is_healthy = self._loop_has_run = True
        self._started.set()

    def next_heartbeat(self) -> Heartbeat | None:
        """Says what has happened since the last call. None means that the process has made no progress."""
        loop_has_run, self._loop_has_run = self._loop_has_run, False
        if not self._started.is_set():
            before, self._cpu_time_s = self._cpu_time_s, _cpu_time_of_other_threads_s()
            return Heartbeat.STARTING if loop_has_run or self._cpu_time_s - before > _MIN_CPU_TIME_S else None
        is_healthy, self._is_healthy = self._is_healthy, False
        return Heartbeat.HEALTHY if is_healthy else Heartbeat.ALIVE if loop_has_run else None

    def _note_loop_runs(self) -> None:
        self._loop_has_run = True
        asyncio.get_running_loop().call_later(PERIOD_S / 2, self._note_loop_runs)

    def _send_heartbeats(self) -> None:
        with suppress(OSError):
            while True:
                has_started = self._started.is_set()
                if heartbeat := self.next_heartbeat():
                    self._send(heartbeat)
                if has_started:
                    time.sleep(PERIOD_S)
                else:
                    self._started.wait(PERIOD_S)


def _cpu_time_of_other_threads_s() -> float:
    return time.process_time() - time.thread_time()
