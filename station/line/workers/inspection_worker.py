"""The threads that inspect parts."""

import math
import threading
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from station.domain import Frame, InspectionResult, Reason, Verdict
from station.line.tracking.events import PartInspected
from station.line.tracking.part import Part
from station.line.workers.event_queue import EventQueue
from station.line.workers.inference_pool import InferencePool
from station.line.workers.worker import Worker
from station.system import Stopwatch, now_ms

_TIME_MARGIN = 1.25
_STAY_PARALLEL_MS = 250
"""How long parts are still inspected in parallel after one had to wait. Changing back and forth makes parts wait."""


@dataclass(eq=False)
class _Inspection:
    pool: InferencePool
    part: Part
    frames: Mapping[str, Frame]
    queued_ms: float
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    result: InspectionResult | None = None

    def has_time_for(self, work_ms: float) -> bool:
        return now_ms() + _TIME_MARGIN * work_ms <= self.part.deadline_ms


class InspectionWorker(Worker):
    """Inspects parts, and reports their results in the order in which the parts came.

    A single part gets all cores. When parts have to wait, this thread and `second` each inspect one on half the cores.
    """

    def __init__(self, events: EventQueue) -> None:
        super().__init__("inspection")
        self.second = Worker("the second inspection thread")
        self._events = events
        self._lock = threading.Lock()
        self._waiting: deque[_Inspection] = deque()
        self._running: deque[_Inspection] = deque()
        self._uses_all_cores = False
        self._parallel_until_ms = -math.inf
        self._time_on_all_ms, self._time_on_half_ms = 0.0, math.inf
        self._last_ended_ms = 0.0

    def inspect(self, pool: InferencePool, part: Part, frames: Mapping[str, Frame]) -> None:
        with self._lock:
            if self._waiting or self._running:
                self._parallel_until_ms = now_ms() + _STAY_PARALLEL_MS
            self._waiting.append(_Inspection(pool, part, frames, now_ms()))
            self.submit(self._run_on_first_thread)
            self._wake_second_thread()

    def _run_on_first_thread(self) -> None:
        """This runs once for each part, so no part is left waiting if the second thread does not take it."""
        with self._lock:
            if not self._waiting:
                return
            is_parallel = self._waiting[0].pool.has_halves and (self._running or self._may_run_in_parallel())
            self._uses_all_cores = not is_parallel
            job = self._start_next()
        self._inspect(job, half=0 if is_parallel else None)
        self._uses_all_cores = False

    def _run_on_second_thread(self) -> None:
        with self._lock:
            if not self._may_run_in_parallel():
                return
            job = self._start_next()
        self._inspect(job, half=1)

    def _wake_second_thread(self) -> None:
        if self._may_run_in_parallel():
            self.second.submit(self._run_on_second_thread)

    def _may_run_in_parallel(self) -> bool:
        """On half the cores, the next part takes up to twice as long. That must not make it miss its deadline."""
        waiting = self._waiting
        if self._uses_all_cores or not waiting or (len(waiting) == 1 and now_ms() > self._parallel_until_ms):
            return False
        return waiting[0].pool.has_halves and waiting[0].has_time_for(self._time_on_half_ms)

    def _start_next(self) -> _Inspection:
        self._running.append(job := self._waiting.popleft())
        job.stopwatch.lap("queue")
        self._wake_second_thread()
        return job

    def _inspect(self, job: _Inspection, half: int | None) -> None:
        if job.part.is_finished:
            result = None
        # Under overload, working on a part that will be late in any case would make every part late.
        elif job.queued_ms < self._last_ended_ms and not job.has_time_for(self._time_on_all_ms):
            result = InspectionResult(Verdict.REJECT, Reason.OVERLOAD, "earlier parts left no time for this one")
        else:
            result = self._run_pipeline(job, half)
        with self._lock:
            job.result = result
            if result is None:
                self._running.remove(job)
            while self._running and (done := self._running[0]).result:
                self._events.put(PartInspected(self._running.popleft().part.number, done.result, done.stopwatch.ms))

    def _run_pipeline(self, job: _Inspection, half: int | None) -> InspectionResult:
        started_ms, serial = now_ms(), job.part.identity.serial
        if half is None:
            result = job.pool.inspect_on_all_cores(job.frames, job.stopwatch, self.second, serial)
        else:
            result = job.pool.inspect_on_half(half, job.frames, job.stopwatch, serial)
        self._last_ended_ms = now_ms()
        took_ms = self._last_ended_ms - started_ms
        if half is None:
            self._time_on_all_ms, self._time_on_half_ms = took_ms, 2 * took_ms
        else:
            self._time_on_all_ms, self._time_on_half_ms = min(max(self._time_on_all_ms, took_ms / 2), took_ms), took_ms
        return result
