"""Feeds parts through the simulated PLC at a chosen pace, several at a time."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from station.domain import Reason, Verdict
from station.sim.plc import PlcFeeder, PlcPart, PlcPartResult, PlcRejectCause
from station.system import now_ms

T = TypeVar("T")

_QUICK_POLL_MS, _SLOW_POLL_MS, _IDLE_POLL_S = 0.5, 20, 0.1


@dataclass(frozen=True)
class Pace:
    """Says how fast parts are fed: at fixed intervals, or each one `gap_ms` after there is room for it."""

    in_flight: int = 1
    gap_ms: float = 0
    interval_ms: float = 0

    @classmethod
    def flat_out(cls, alone_ms: float, deadline_ms: int) -> "Pace":
        """Keep one part in the camera, two in inspection and two waiting. Use fewer if a deadline is at risk."""
        return cls(in_flight=min(max(int(deadline_ms / alone_ms) - 1, 1), 5))


@dataclass(frozen=True)
class FedPart:
    """A part with the PLC's answer. `late_ms` is how long after its fixed time the part was triggered."""

    part_index: int
    answer: PlcPartResult
    late_ms: float


@dataclass(frozen=True)
class _UnansweredPart:
    part_index: int
    part: PlcPart
    triggered_ms: float
    late_ms: float


async def _sleep_until(end_ms: float) -> None:
    """Sleep precisely. The event loop rounds up to whole milliseconds, so the last one is a blocking sleep."""
    await asyncio.sleep((end_ms - now_ms() - 1) / 1000)
    time.sleep(max(end_ms - now_ms(), 0) / 1000)


class PartFeeder:
    """Triggers parts and collects their answers. It changes the picture only once the last exposure has finished."""

    def __init__(
        self, controller: PlcFeeder, recipe: int, show: Callable[[int], None], ready: Callable[[], Awaitable[None]]
    ) -> None:
        self._controller, self._recipe, self._show, self._ready = controller, recipe, show, ready
        self._unanswered: list[_UnansweredPart] = []
        self._latencies: deque[float] = deque(maxlen=20)
        self._part_id = 0

    async def feed(self, part_indexes: Iterable[int], pace: Pace) -> list[FedPart]:
        await self._ready()
        self._latencies.clear()  # those of another pace would put the quick polling at the wrong time
        fed: list[FedPart] = []
        due_ms = now_ms() + pace.gap_ms
        for part_index in part_indexes:
            while not self._has_room(pace):
                await self._poll(fed, pace, max(due_ms, now_ms() + _QUICK_POLL_MS) if pace.interval_ms else math.inf)
                if not pace.interval_ms:
                    due_ms = now_ms() + pace.gap_ms
            while now_ms() < due_ms:
                await self._poll(fed, pace, due_ms)
            self._trigger(part_index, now_ms() - due_ms if pace.interval_ms else 0)
            await self._scan(fed)
            due_ms += pace.interval_ms
        while self._unanswered:
            await self._poll(fed, pace, math.inf)
        return fed

    async def idle_during(self, work: Awaitable[T]) -> T:
        """Await the work. Meanwhile poll just often enough to stay armed, which leaves the cores to the work."""
        task = asyncio.ensure_future(work)
        while not (await asyncio.wait([task], timeout=_IDLE_POLL_S))[0]:
            await self._controller.scan()
        return task.result()

    def _has_room(self, pace: Pace) -> bool:
        controller = self._controller
        return len(self._unanswered) < pace.in_flight and controller.plc.armed and controller.has_taken_all_shots()

    def _trigger(self, part_index: int, late_ms: float) -> None:
        self._part_id += 1
        triggered_ms = now_ms()
        self._show(part_index)
        part = self._controller.plc.feed(round(triggered_ms), self._part_id, self._recipe)
        self._unanswered.append(_UnansweredPart(part_index, part, triggered_ms, late_ms))

    async def _poll(self, fed: list[FedPart], pace: Pace, until_ms: float) -> None:
        if not self._unanswered and not (self._controller.plc.armed and self._controller.has_taken_all_shots()):
            await self._ready()
            return
        await _sleep_until(min(now_ms() + self._rest_ms(pace), until_ms))
        if now_ms() < until_ms or self._unanswered:
            await self._scan(fed)

    def _rest_ms(self, pace: Pace) -> float:
        """Give the time until the next poll. Polling uses a core, so it is fast only when an answer is due."""
        if not self._unanswered:
            return _SLOW_POLL_MS
        quickest_ms = min(self._latencies, default=0)
        rest_ms = self._unanswered[0].triggered_ms + 0.9 * quickest_ms - now_ms() - _QUICK_POLL_MS
        if pace.in_flight > 1 and not pace.interval_ms:
            rest_ms = quickest_ms / 8  # flat out, it is enough to keep the queue filled
        return min(max(rest_ms, _QUICK_POLL_MS), _SLOW_POLL_MS)

    async def _scan(self, fed: list[FedPart]) -> None:
        plc = self._controller.plc
        at_gate = await self._controller.scan()
        for each in list(self._unanswered):
            if each.part in at_gate or each.part.refusal != PlcRejectCause.NO_RESULT or each.part.run != plc.run:
                self._unanswered.remove(each)
                fed.append(FedPart(each.part_index, self._answer(each), each.late_ms))

    def _answer(self, unanswered: _UnansweredPart) -> PlcPartResult:
        """Read the station's result. The PLC's gate is ignored: it stays shut for parts that come this close."""
        part = unanswered.part
        if part.result is None:
            return PlcPartResult(part.part_id, "", Verdict.REJECT, None, None)
        self._latencies.append(now_ms() - unanswered.triggered_ms)
        return PlcPartResult(
            part.part_id, "", Verdict(part.result.verdict), Reason(part.result.reason), self._latencies[-1]
        )
