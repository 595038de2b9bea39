"""The threads that judge parts."""

import math
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from station.domain.frame import Frame
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.line.tracking.part import Part
from station.line.workers.inference_pool import InferencePool
from station.line.workers.worker import Worker
from station.system.clock import now_ms
from station.system.stopwatch import Stopwatch

Judged = Callable[[int, InspectionResult, Mapping[str, float]], object]

_MARGIN = 1.25
_LINGER_MS = 250
"""How long the lanes stay in use after a part has found another before it. Changing to and fro makes parts queue."""


@dataclass(eq=False)
class _Inspection:
    lanes: InferencePool
    part: Part
    frames: Mapping[str, Frame]
    queued_ms: float
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    result: InspectionResult | None = None

    def has_time_for(self, work_ms: float) -> bool:
        return now_ms() + _MARGIN * work_ms <= self.part.deadline_ms


class InspectionWorker(Worker):
    """A part that comes alone gets all cores. In a crowd, `second` judges parts too. Answers keep their order."""

    def __init__(self, judged: Judged) -> None:
        super().__init__("inspection")
        self.second = Worker("inspection's second lane")
        self._judged = judged
        self._lock = threading.Lock()
        self._waiting: deque[_Inspection] = deque()
        self._begun: deque[_Inspection] = deque()
        self._is_alone = False
        self._crowded_until_ms = -math.inf
        self._alone_ms, self._shared_ms = 0.0, math.inf
        self._free_since_ms = 0.0

    def inspect(self, lanes: InferencePool, part: Part, frames: Mapping[str, Frame]) -> None:
        with self._lock:
            if self._waiting or self._begun:
                self._crowded_until_ms = now_ms() + _LINGER_MS
            self._waiting.append(_Inspection(lanes, part, frames, now_ms()))
            self.submit(self._take)
            self._call_second()

    def _take(self) -> None:
        """There is one call for each part, so none is left waiting if the second lane declines it."""
        with self._lock:
            if not self._waiting:
                return
            self._is_alone = not (self._waiting[0].lanes.takes_two and (self._begun or self._may_share()))
            job = self._begin()
        self._judge(job, None if self._is_alone else 0)
        self._is_alone = False

    def _help(self) -> None:
        with self._lock:
            if not self._may_share():
                return
            job = self._begin()
        self._judge(job, lane=1)

    def _call_second(self) -> None:
        if self._may_share():
            self.second.submit(self._help)

    def _may_share(self) -> bool:
        """In one lane, the next part takes up to twice as long, which must not cost it its deadline."""
        if self._is_alone or not self._waiting or (len(self._waiting) == 1 and now_ms() > self._crowded_until_ms):
            return False
        return self._waiting[0].lanes.takes_two and self._waiting[0].has_time_for(self._shared_ms)

    def _begin(self) -> _Inspection:
        self._begun.append(job := self._waiting.popleft())
        job.stopwatch.lap("queue")
        self._call_second()
        return job

    def _judge(self, job: _Inspection, lane: int | None) -> None:
        if job.part.offered:
            result = None
        # Under overload, working on a part that will be late anyway would make every part late.
        elif job.queued_ms < self._free_since_ms and not job.has_time_for(self._alone_ms):
            result = InspectionResult(Verdict.REJECT, Reason.OVERLOAD, "earlier parts left no time for this one")
        else:
            result = self._timed(job, lane)
        with self._lock:
            job.result = result
            if result is None:
                self._begun.remove(job)
            while self._begun and (done := self._begun[0]).result:
                self._judged(self._begun.popleft().part.number, done.result, done.stopwatch.ms)

    def _timed(self, job: _Inspection, lane: int | None) -> InspectionResult:
        started_ms = now_ms()
        if lane is None:
            result = job.lanes.alone(job.frames, job.stopwatch, self.second)
        else:
            result = job.lanes.in_lane(lane, job.frames, job.stopwatch)
        self._free_since_ms = now_ms()
        took_ms = self._free_since_ms - started_ms
        if lane is None:
            self._alone_ms, self._shared_ms = took_ms, 2 * took_ms
        else:
            self._alone_ms, self._shared_ms = min(max(self._alone_ms, took_ms / 2), took_ms), took_ms
        return result
