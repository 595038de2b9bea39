"""The thread that judges parts."""

from collections.abc import Callable, Mapping
from functools import partial

from station.core.arrays import Array
from station.core.clock import now_ms
from station.core.judgement import Judgement, Verdict
from station.core.reasons import Reason
from station.core.stopwatch import Stopwatch
from station.line.part import Part
from station.line.worker import Worker
from station.vision.pipeline import Pipeline

Judged = Callable[[int, Judgement, Mapping[str, float]], object]


class Inspector(Worker):
    def __init__(self, judged: Judged) -> None:
        super().__init__("inspection")
        self._judged = judged
        self._last_took_ms = 0.0
        self._free_since_ms = 0.0

    def inspect(self, pipeline: Pipeline, part: Part, frames: Mapping[str, Array]) -> None:
        self.submit(partial(self._inspect, pipeline, part, frames, now_ms(), Stopwatch()))

    def _inspect(
        self, pipeline: Pipeline, part: Part, frames: Mapping[str, Array], queued_ms: float, stopwatch: Stopwatch
    ) -> None:
        stopwatch.lap("queue")
        started_ms = now_ms()
        if part.offered:
            return
        # Under overload, working on a part that will be late anyway would make every part late.
        if queued_ms < self._free_since_ms and started_ms + 1.25 * self._last_took_ms > part.deadline_ms:
            judgement = Judgement(Verdict.REJECT, Reason.OVERLOAD, "earlier parts left no time for this one")
        else:
            judgement = pipeline.inspect(frames, stopwatch)
            self._free_since_ms = now_ms()
            self._last_took_ms = self._free_since_ms - started_ms
        self._judged(part.number, judgement, stopwatch.ms)
