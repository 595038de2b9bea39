"""Feeds parts to a station one at a time, through the simulated PLC and its Modbus connection."""

import asyncio
from collections import deque
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import TypeVar

from station.config import TcpServerConfig
from station.domain import (
    NOT_MEASURED,
    RESULTS_SHOWN,
    CodeStatus,
    Notice,
    PlcDetails,
    PositionVerdict,
    Reason,
    StationBlock,
    Verdict,
    detail_offset,
)
from station.sim.plc.function_block import PlcPart, PlcRejectCause, SimulatedPlc
from station.sim.plc.modbus_client import PlcModbusClient
from station.system import now_ms

T = TypeVar("T")

POLL_S = 0.01
_QUICK_POLL_S = 0.0005
_WINDOW_MS = 400


@dataclass(frozen=True)
class PlcPartResult:
    """Holds what the PLC learned about one part. Without a valid result, `reason` and `latency_ms` are None.

    `details` has the detail blocks from position 0 on, if the recipe sends any.
    """

    part_id: int
    name: str
    verdict: Verdict
    reason: Reason | None
    latency_ms: float | None
    master: bool = False
    notice: Notice = Notice.NONE
    details: tuple[PlcDetails, ...] = ()

    @property
    def is_fault(self) -> bool:
        return self.reason is None or self.reason.is_fault

    def as_json(self) -> dict[str, object]:
        return {
            "part_id": self.part_id,
            "file": self.name,
            "verdict": self.verdict.slug,
            "reason": None if self.reason is None else self.reason.slug,
            "fault": self.is_fault,
            "latency_ms": self.latency_ms and round(self.latency_ms, 2),
            "notice": self.notice.name.lower() if self.notice else None,
            "details": [_details_as_json(block) for block in self.details],
        }


def _details_as_json(block: PlcDetails) -> dict[str, object]:
    """The values are the whole numbers in the registers, up to the last one that was measured."""
    values = [None if value == NOT_MEASURED else value for value in block.values]
    while values and values[-1] is None:
        values.pop()
    return {
        "position": block.position,
        "verdict": PositionVerdict(block.verdict).name.lower(),
        "reason": Reason(block.reason).slug,
        "class": block.defect_class,
        "values": values,
        "code_status": CodeStatus(block.code_status).name.lower(),
        "code": block.code.decode(errors="replace"),
    }


class _PlcWithoutBelt(SimulatedPlc):
    """Here a part leaves with its answer. So a valid result stands, however soon the next part follows."""

    def _is_reported(self, part: PlcPart) -> bool:
        return super()._is_reported(part) and (part.result is None or part.master)


class PlcFeeder:
    """Triggers parts and waits for their results. Create it on the running event loop."""

    def __init__(self, link: TcpServerConfig, deadline_ms: int) -> None:
        self.plc = _PlcWithoutBelt(_WINDOW_MS, travel_ms=deadline_ms + _WINDOW_MS)
        self.status = StationBlock()
        self._client = PlcModbusClient(link)
        self._latencies: deque[float] = deque(maxlen=10)

    def close(self) -> None:
        self._client.close()

    def has_taken_all_shots(self) -> bool:
        block = self.plc.block(round(now_ms()))
        return (self.status.run, self.status.exposed) == (block.run, block.trigger)

    async def feed(self, part_id: int, name: str, recipe: int, *, master: bool = False) -> PlcPartResult:
        started_ms = now_ms()
        part = self.plc.feed(round(started_ms), part_id, recipe, master=master)
        while part not in await self.scan() and part.refusal == PlcRejectCause.NO_RESULT and part.run == self.plc.run:
            # Polling takes a core that a real PLC would not, so it is quick only once the answer is due.
            due_s = (started_ms + min(self._latencies, default=0) - now_ms()) / 1000 - 0.002
            await asyncio.sleep(min(max(due_s, _QUICK_POLL_S), POLL_S))
        if part.result is None:
            return PlcPartResult(part_id, name, part.gate, None, None, master)
        self._latencies.append(now_ms() - started_ms)
        reason, notice = Reason(part.result.reason), Notice(self.status.notice)
        gate, details = part.gate, await self._read_details(part)
        return PlcPartResult(part_id, name, gate, reason, self._latencies[-1], master, notice, details)

    async def _read_details(self, part: PlcPart) -> tuple[PlcDetails, ...]:
        """This PLC does not know which recipes send details. A server has them ready together with the result."""
        while block := await self._client.read_details(detail_offset(RESULTS_SHOWN, part.trigger, len(part.details))):
            if not self.plc.take_details(part, block) or len(part.details) > block.positions:
                break
        return tuple(part.details)

    async def scan(self) -> list[PlcPart]:
        self.status = await self._client.exchange(self.plc.block(round(now_ms()))) or self.status
        return self.plc.scan(round(now_ms()), self.status)

    async def poll_during(self, work: Coroutine[None, None, T]) -> T:
        task = asyncio.create_task(work)
        while not (await asyncio.wait([task], timeout=POLL_S))[0]:
            await self.scan()
        return task.result()
