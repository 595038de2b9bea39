"""A child's signs of life."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

PERIOD_S = 1.0
_WORKING_S = 0.002


class Heartbeat(Enum):
    STARTING = auto()
    """Its start is getting on, or waits for something on purpose."""
    ALIVE = auto()
    """It has started, and its event loop turns."""
    WELL = auto()
    """Besides, its body has called back since the last pulse."""


class HeartbeatSender:
    """Beats on a thread, since a migration or a model's loading blocks the event loop for as long as it takes."""

    def __init__(self, send: Callable[[Heartbeat], None]) -> None:
        self._send = send
        self._started = threading.Event()
        self._has_turned = self._is_well = False
        self._worked_s = 0.0

    def start(self) -> None:
        self._turn()
        threading.Thread(target=self._beat, name="pulse", daemon=True).start()

    def well(self) -> None:
        self._is_well = self._has_turned = True
        self._started.set()

    def feel(self) -> Heartbeat | None:
        """Since the last call."""
        has_turned, self._has_turned = self._has_turned, False
        if not self._started.is_set():
            before, self._worked_s = self._worked_s, _work_of_other_threads_s()
            return Heartbeat.STARTING if has_turned or self._worked_s - before > _WORKING_S else None
        is_well, self._is_well = self._is_well, False
        return Heartbeat.WELL if is_well else Heartbeat.ALIVE if has_turned else None

    def _turn(self) -> None:
        self._has_turned = True
        asyncio.get_running_loop().call_later(PERIOD_S / 2, self._turn)

    def _beat(self) -> None:
        with suppress(OSError):
            while True:
                has_started = self._started.is_set()
                if pulse := self.feel():
                    self._send(pulse)
                if has_started:
                    time.sleep(PERIOD_S)
                else:
                    self._started.wait(PERIOD_S)


def _work_of_other_threads_s() -> float:
    return time.process_time() - time.thread_time()
