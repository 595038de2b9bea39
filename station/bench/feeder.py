"""The simulated PLC with several parts in flight, at a chosen pace."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.sim.plc.feeder import PlcFeeder, PlcPartResult
from station.sim.plc.function_block import PlcPart, PlcRejectCause
from station.system.clock import now_ms

T = TypeVar("T")

_QUICK_POLL_MS, _SLOW_POLL_MS, _IDLE_POLL_S = 0.5, 20, 0.1


@dataclass(frozen=True)
class Pace:
    """With an interval, parts are due at fixed times. Without, each is due `gap_ms` after there is room for it."""

    in_flight: int = 1
    gap_ms: float = 0
    interval_ms: float = 0

    @classmethod
    def flat_out(cls, alone_ms: float, deadline_ms: int) -> "Pace":
        """One part in the camera, two in inspection and two waiting; fewer, if waiting would risk the deadline."""
        return cls(in_flight=min(max(int(deadline_ms / alone_ms) - 1, 1), 5))


@dataclass(frozen=True)
class FedPart:
    """`late_ms` is how long after its fixed time the part was triggered."""

    specimen: int
    answer: PlcPartResult
    late_ms: float


@dataclass(frozen=True)
class _UnansweredPart:
    specimen: int
    part: PlcPart
    triggered_ms: float
    late_ms: float


async def _sleep_until(end_ms: float) -> None:
    """The event loop rounds up to whole milliseconds, which would count as the station's; so the last one blocks."""
    await asyncio.sleep((end_ms - now_ms() - 1) / 1000)
    time.sleep(max(end_ms - now_ms(), 0) / 1000)


class PartFeeder:
    """No part is triggered before the last one's exposure has finished, so `show` never changes a picture too soon."""

    def __init__(
        self, controller: PlcFeeder, recipe: int, show: Callable[[int], None], ready: Callable[[], Awaitable[None]]
    ) -> None:
        self._controller, self._recipe, self._show, self._ready = controller, recipe, show, ready
        self._flying: list[_UnansweredPart] = []
        self._latencies: deque[float] = deque(maxlen=20)
        self._part_id = 0

    async def feed(self, specimens: Iterable[int], pace: Pace) -> list[FedPart]:
        await self._ready()
        self._latencies.clear()  # those of another pace would put the quick polling at the wrong time
        fed: list[FedPart] = []
        due_ms = now_ms() + pace.gap_ms
        for specimen in specimens:
            while not self._has_room(pace):
                await self._poll(fed, pace, max(due_ms, now_ms() + _QUICK_POLL_MS) if pace.interval_ms else math.inf)
                if not pace.interval_ms:
                    due_ms = now_ms() + pace.gap_ms
            while now_ms() < due_ms:
                await self._poll(fed, pace, due_ms)
            self._trigger(specimen, now_ms() - due_ms if pace.interval_ms else 0)
            await self._scan(fed)
            due_ms += pace.interval_ms
        while self._flying:
            await self._poll(fed, pace, math.inf)
        return fed

    async def idle_during(self, work: Awaitable[T]) -> T:
        """Polling only often enough to stay armed, so as to leave the cores to the work."""
        task = asyncio.ensure_future(work)
        while not (await asyncio.wait([task], timeout=_IDLE_POLL_S))[0]:
            await self._controller.scan()
        return task.result()

    def _has_room(self, pace: Pace) -> bool:
        controller = self._controller
        return len(self._flying) < pace.in_flight and controller.plc.armed and controller.has_taken_all_shots()

    def _trigger(self, specimen: int, late_ms: float) -> None:
        self._part_id += 1
        triggered_ms = now_ms()
        self._show(specimen)
        part = self._controller.plc.feed(round(triggered_ms), self._part_id, self._recipe)
        self._flying.append(_UnansweredPart(specimen, part, triggered_ms, late_ms))

    async def _poll(self, fed: list[FedPart], pace: Pace, until_ms: float) -> None:
        if not self._flying and not (self._controller.plc.armed and self._controller.has_taken_all_shots()):
            await self._ready()
            return
        await _sleep_until(min(now_ms() + self._rest_ms(pace), until_ms))
        if now_ms() < until_ms or self._flying:
            await self._scan(fed)

    def _rest_ms(self, pace: Pace) -> float:
        """Polling takes a core that a real PLC would not, so it is quick only once an answer is due."""
        if not self._flying:
            return _SLOW_POLL_MS
        quickest_ms = min(self._latencies, default=0)
        rest_ms = self._flying[0].triggered_ms + 0.9 * quickest_ms - now_ms() - _QUICK_POLL_MS
        if pace.in_flight > 1 and not pace.interval_ms:
            rest_ms = quickest_ms / 8  # flat out, it is enough to keep the queue filled
        return min(max(rest_ms, _QUICK_POLL_MS), _SLOW_POLL_MS)

    async def _scan(self, fed: list[FedPart]) -> None:
        plc = self._controller.plc
        at_gate = await self._controller.scan()
        for each in list(self._flying):
            if each.part in at_gate or each.part.refusal != PlcRejectCause.NO_RESULT or each.part.run != plc.run:
                self._flying.remove(each)
                fed.append(FedPart(each.specimen, self._answer(each), each.late_ms))

    def _answer(self, flown: _UnansweredPart) -> PlcPartResult:
        """The result and not the gate, which at this pace would stay shut for parts that are too close."""
        part = flown.part
        if part.result is None:
            return PlcPartResult(part.part_id, "", Verdict.REJECT, None, None)
        self._latencies.append(now_ms() - flown.triggered_ms)
        return PlcPartResult(
            part.part_id, "", Verdict(part.result.verdict), Reason(part.result.reason), self._latencies[-1]
        )
