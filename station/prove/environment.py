"""Simulates everything around one station in a proof: the belt, the PLC, its link and the trigger wires."""

import asyncio
import json
import random
import socket
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from station.app.supervision import Supervisor
from station.config import StationContext, TcpServerConfig
from station.domain import (
    CLOCK_RANGE,
    TRIGGER_RANGE,
    CommandOutcome,
    PlcBlock,
    PlcCommand,
    PlcDetails,
    Reason,
    StationBlock,
)
from station.line.workers import WATCHDOG_STUCK_MS
from station.prove.belt import LENIENT, ProofBelt
from station.prove.setups import DEADLINE_PARTS
from station.sim.lights import SimulatedLight
from station.sim.plc import PlcModbusClient, PlcPart, PlcRejectCause, SimulatedPlc
from station.system import now_ms

_REPORT_TIMEOUT_MS = 4000
_MASTER_SHARE = 0.01
_SCANS_PER_WINDOW = 4
_LASTING_FAULTS = {
    *(Reason.CAMERA_LOST, Reason.CAMERA_FROZEN, Reason.LIGHT_LOST, Reason.LIGHT_SETTING, Reason.HUNG),
    *(Reason.CLOCK_STEP, Reason.COUNT_IN_DOUBT, Reason.STORE_FAILED, Reason.STORE_STALLED),
}
"""These count as shown only in the fault register, with ready at 0."""


class _PlcNearWrap(SimulatedPlc):
    """Counts on from just under the wrap, as any PLC will after 65,000 parts of one run."""

    def _arm(self, now_ms: int) -> None:
        super()._arm(now_ms)
        self._trigger = TRIGGER_RANGE - 8


class StationEnvironment:
    """Feeds one station with parts, and gives a fault access to its wiring, its process and its light controller.

    A part's ID is its place on the belt, so every verdict can be checked.
    """

    def __init__(
        self, context: StationContext, belt: ProofBelt, supervisor: Supervisor, light: SimulatedLight | None
    ) -> None:
        assert isinstance(context.config.plc, TcpServerConfig)
        self.context, self.belt, self.supervisor, self.light = context, belt, supervisor, light
        self.rng = random.Random(belt.seed)
        self.is_link_cut = False
        self.request_delay_ms = self.reply_delay_ms = 0.0
        self.edges_to_miss = 0
        self.mixes_details = False
        self.status = StationBlock()
        self.wanted_recipe = LENIENT
        self.fed = 0
        self.gated: list[PlcPart] = []
        self.faults_shown: set[int] = set()
        self.sent: deque[PlcBlock] = deque(maxlen=50)
        self.feeding = True
        self._link = context.config.plc
        self._orders = socket.socket(type=socket.SOCK_DGRAM)
        self._scanned = asyncio.Event()
        self._details_read: deque[PlcDetails] = deque(maxlen=12)
        self._next_part = 0
        self._clock_offset = 0
        self.plc = self.restart_plc(run=2**16 - 3, near_wrap=True)

    @property
    def travel_ms(self) -> int:
        return (DEADLINE_PARTS + 1) * self.belt.interval_ms

    @property
    def stuck_ms(self) -> float:
        """A time that is long enough for the watchdog to report a hang."""
        return self.travel_ms + WATCHDOG_STUCK_MS + 400

    @property
    def is_producing(self) -> bool:
        return self.plc.ready and self.status.recipe == self.wanted_recipe

    def random_camera(self) -> str:
        return self.rng.choice(list(self.context.config.cameras))

    def parts_ms(self, least: float, most: float) -> float:
        """Gives the time that a random number of parts take to pass."""
        return self.rng.uniform(least, most) * self.belt.interval_ms

    def restart_plc(self, run: int, *, near_wrap: bool) -> SimulatedPlc:
        """Starts a new PLC, which knows none of the parts. With `near_wrap`, its clock and counter will soon wrap."""
        clock = CLOCK_RANGE - 600 if near_wrap else self.rng.randrange(10_000)
        self._clock_offset = clock - round(now_ms())
        self.plc = (_PlcNearWrap if near_wrap else SimulatedPlc)(self.belt.window_ms, self.travel_ms, run)
        self.status = StationBlock()
        self.sent.clear()
        return self.plc

    def order(self, target: str, method: str, *arguments: object) -> None:
        """Calls a method in the line's process: of a simulated camera, or of `PcFaults` if the target is "pc"."""
        self._orders.sendto(json.dumps([target, method, *arguments]).encode(), ("127.0.0.1", self._link.port))

    def edge(self, at_ms: float) -> None:
        for name, camera in self.context.config.cameras.items():
            if camera.trigger:
                self.order(name, "edge", at_ms)

    async def resend(self, block: PlcBlock) -> None:
        """Sends an old request again, as a gateway or a retry may do."""
        with closing(PlcModbusClient(self._link)) as client:
            await client.exchange(block)

    async def until(self, condition: Callable[[], object], limit_ms: float = _REPORT_TIMEOUT_MS) -> bool:
        end_ms = now_ms() + limit_ms
        while not condition() and now_ms() < end_ms:
            await asyncio.sleep(0.01)
        return bool(condition())

    async def until_shown(self, *reasons: Reason) -> None:
        await self.until(lambda: self.faults_shown.intersection(reasons))

    async def run_plc(self) -> None:
        with self._orders:
            while True:
                self._scan()
                self._feed()
                self._choose_recipe()
                self._scanned.set()
                wait_ms = min(self.belt.arrival_ms(self._next_part) - now_ms(), self.belt.window_ms / _SCANS_PER_WINDOW)
                await asyncio.sleep(max(wait_ms, 0) / 1000)

    async def run_link(self) -> None:
        with closing(PlcModbusClient(self._link)) as client:
            while True:
                await self._scanned.wait()
                self._scanned.clear()
                if self.is_link_cut:
                    client.close()
                else:
                    await self._exchange(client)
                    await self._read_details(client)

    async def _exchange(self, client: PlcModbusClient) -> None:
        plc, block = self.plc, self.plc.block(self._plc_clock(now_ms()))
        if not self.sent or self.sent[-1].trigger != block.trigger:
            self.sent.append(block)
        if self.request_delay_ms:
            await asyncio.sleep(self.request_delay_ms / 1000)
        status = await client.exchange(block)
        if status is None:
            await asyncio.sleep(0.05)
            return
        if self.reply_delay_ms:
            await asyncio.sleep(self.reply_delay_ms / 1000)
        if plc is self.plc:
            self.status = status
            if not status.ready:
                self.faults_shown.add(status.fault)
            self.faults_shown.update({result.reason for result in status.results[:2]} - _LASTING_FAULTS)
            self._scan()

    async def _read_details(self, client: PlcModbusClient) -> None:
        if self.plc.detail_offset is not None and (block := await client.read_details(self.plc.detail_offset)):
            await asyncio.sleep(self.reply_delay_ms / 1000)
            self._details_read.append(block)
            self._scan(self._mixed_up(block) if self.mixes_details else block)

    def _mixed_up(self, block: PlcDetails) -> PlcDetails:
        """Returns the block, or an old reply, or the block's first registers with the rest of an old reply."""
        old = self.rng.choice(self._details_read)
        if old.exposure_clock == block.exposure_clock:
            return old
        return self.rng.choice(
            [block, block, old, replace(block, values=old.values, code=old.code, end_clock=old.end_clock)]
        )

    def _scan(self, details: PlcDetails | None = None) -> None:
        self.gated += self.plc.scan(self._plc_clock(now_ms()), self.status, details)

    def _feed(self) -> None:
        at_ms = now_ms()
        if at_ms < self.belt.arrival_ms(self._next_part):
            return
        index = max(self._next_part, self.belt.in_view(at_ms))
        self._next_part = index + 1
        # If this process was held up, the part has gone by unseen, as it would past a stopped PLC.
        if not (self.feeding and at_ms >= self.belt.arrival_ms(index) and self.belt.can_trigger(index, at_ms)):
            return
        self.fed += 1
        master = self.rng.random() < _MASTER_SHARE
        part = self.plc.feed(
            self._plc_clock(at_ms),
            index,
            self.wanted_recipe,
            f"S{index}",
            master=master,
            use_details=self.belt.has_trays,
        )
        if part.refusal != PlcRejectCause.UNARMED and self.edges_to_miss:
            self.edges_to_miss -= 1
        elif part.refusal != PlcRejectCause.UNARMED:
            self.edge(at_ms)

    def _choose_recipe(self) -> None:
        if self.plc.armed and self.status.recipe != self.wanted_recipe and self.plc.outcome != CommandOutcome.BUSY:
            self.plc.command(PlcCommand.CHANGE_RECIPE, self.wanted_recipe)

    def _plc_clock(self, at_ms: float) -> int:
        return (round(at_ms) + self._clock_offset) % CLOCK_RANGE
