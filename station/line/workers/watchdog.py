"""Noticing a stuck thread or a jump in time.

Python cannot stop a thread, so the last resort is to exit and be restarted.
"""

import faulthandler
import sys
from collections.abc import Callable, Sequence

from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.line.tracking.controller import LineController
from station.line.workers.record_writer import RecordWriter
from station.line.workers.worker import Worker
from station.store.records.entries import RecordGap
from station.system.clock import now_ms

WATCHDOG_STUCK_MS = 1000
WATCHDOG_EXIT_AFTER_S = 5


class Watchdog:
    def __init__(
        self,
        controller: LineController,
        workers: Sequence[Worker],
        record_writer: RecordWriter,
        time_of_day: Callable[[], float],
    ) -> None:
        self._time_of_day = time_of_day
        self._clocks_apart_ms = self._compare_clocks()
        self._stepped_until_ms = 0.0
        self._controller = controller
        self._workers = workers
        self._record_writer = record_writer

    def look(self) -> bool:
        """False while a thread is stuck."""
        limit_ms = self._controller.readiness.camera_recipe.recipe.deadline_ms + WATCHDOG_STUCK_MS
        stuck = [worker.name for worker in self._workers if worker.stuck_ms > limit_ms]
        stuck += [] if self._record_writer.is_alive else [self._record_writer.name]
        self._controller.set_condition("watchdog", Fault(Reason.HUNG, f"{stuck[0]} is stuck") if stuck else None)
        # A restart would lose the records that are waiting, and would not mend the disk.
        stalled = (
            Fault(Reason.STORE_STALLED, "a write takes over 1 s")
            if self._record_writer.stuck_ms > WATCHDOG_STUCK_MS
            else None
        )
        self._controller.set_condition("data disk", stalled)
        self._look_at_clock()
        if not stuck:
            # This timer runs outside Python, so it also fires when the event loop or the interpreter is stuck.
            faulthandler.dump_traceback_later(WATCHDOG_EXIT_AFTER_S, exit=True, file=sys.__stderr__ or sys.stderr)
        return not stuck

    def stand_down(self) -> None:
        faulthandler.cancel_dump_traceback_later()

    def _look_at_clock(self) -> None:
        """Deadlines ignore the time of day, but records carry it, and a PC that was suspended looks the same."""
        before, self._clocks_apart_ms = self._clocks_apart_ms, self._compare_clocks()
        if abs(step_ms := self._clocks_apart_ms - before) > WATCHDOG_STUCK_MS:
            fault = Fault(Reason.CLOCK_STEP, f"the time of day jumped by {step_ms / 1000:+.1f} s")
            self._record_writer.record(RecordGap(0, fault.detail))
            self._controller.set_condition("clock", fault)
            self._stepped_until_ms = now_ms() + WATCHDOG_STUCK_MS
        elif now_ms() > self._stepped_until_ms:
            self._controller.set_condition("clock", None)

    def _compare_clocks(self) -> float:
        return self._time_of_day() * 1000 - now_ms()
