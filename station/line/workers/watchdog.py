"""Noticing a stuck thread or a jump of the time of day."""

import faulthandler
import sys
from collections.abc import Callable, Sequence

from station.domain import Fault, Reason
from station.line.tracking.events import FaultChanged
from station.line.workers.event_queue import EventQueue
from station.line.workers.record_writer import RecordWriter
from station.line.workers.worker import Worker
from station.store.records import RecordGap
from station.system import now_ms

WATCHDOG_STUCK_MS = 1000
WATCHDOG_EXIT_AFTER_S = 5


class Watchdog:
    """Reports a stuck worker as a fault. Python cannot stop a thread, so the process then exits and is restarted."""

    def __init__(
        self,
        events: EventQueue,
        workers: Sequence[Worker],
        record_writer: RecordWriter,
        time_of_day: Callable[[], float],
    ) -> None:
        self._events, self._workers, self._record_writer = events, workers, record_writer
        self._time_of_day = time_of_day
        self._clock_offset_ms = time_of_day() * 1000 - now_ms()
        self._clock_fault_until_ms = 0.0

    def check(self, deadline_ms: float) -> bool:
        """Returns False while a thread is stuck. Call it regularly on the event loop, or the process exits."""
        stuck = [worker.name for worker in self._workers if worker.stuck_ms > deadline_ms + WATCHDOG_STUCK_MS]
        stuck += [] if self._record_writer.is_alive else [self._record_writer.name]
        self._report("watchdog", Fault(Reason.HUNG, f"{stuck[0]} is stuck") if stuck else None)
        # A slow disk causes no restart. That would lose the waiting records, and would not repair the disk.
        is_stalled = self._record_writer.stuck_ms > WATCHDOG_STUCK_MS
        self._report("data disk", Fault(Reason.STORE_STALLED, "a write takes over 1 s") if is_stalled else None)
        self._check_clock()
        if not stuck:
            # This timer runs outside Python, so it also fires when the event loop or the interpreter is stuck.
            faulthandler.dump_traceback_later(WATCHDOG_EXIT_AFTER_S, exit=True, file=sys.__stderr__ or sys.stderr)
        return not stuck

    def stop(self) -> None:
        faulthandler.cancel_dump_traceback_later()

    def _check_clock(self) -> None:
        """Deadlines do not use the time of day, but records do. A PC that was suspended also looks like a jump."""
        before, self._clock_offset_ms = self._clock_offset_ms, self._time_of_day() * 1000 - now_ms()
        if abs(jump_ms := self._clock_offset_ms - before) > WATCHDOG_STUCK_MS:
            fault = Fault(Reason.CLOCK_STEP, f"the time of day jumped by {jump_ms / 1000:+.1f} s")
            self._record_writer.record(RecordGap(0, fault.detail))
            self._report("clock", fault)
            self._clock_fault_until_ms = now_ms() + WATCHDOG_STUCK_MS
        elif now_ms() > self._clock_fault_until_ms:
            self._report("clock", None)

    def _report(self, source: str, fault: Fault | None) -> None:
        self._events.handle_now(FaultChanged(source, fault))
