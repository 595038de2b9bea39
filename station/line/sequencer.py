"""The line's state machine: runs, triggers, commands and readiness. It does no I/O and is handed its clock."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from station.core.capture import Capture
from station.core.errors import Fault
from station.core.exchange import (
    CLOCK_RANGE,
    TRIGGER_RANGE,
    Command,
    Outcome,
    PlcBlock,
    State,
    StationBlock,
    elapsed,
)
from station.core.judgement import Verdict
from station.core.product import Product
from station.core.reasons import Reason
from station.core.records import Gap, Memory
from station.line.edges import Announcement, EdgeCount
from station.line.flight import Flight
from station.line.part import Part
from station.line.ports import Ports
from station.line.stops import Reworks, Streaks

log = logging.getLogger(__name__)

CLOCK_MEMORY_MS = 1000
HEARTBEAT_MS = 100


@dataclass(frozen=True)
class Setting:
    """What the line starts from. `verdicts` are the last ones offered, by part ID and oldest first."""

    memory: Memory
    window_ms: float
    wired_cameras: Sequence[str] = ()
    verdicts: Sequence[tuple[int, Verdict]] = ()


class Sequencer:
    def __init__(self, product: Product, setting: Setting, ports: Ports, clock: Callable[[], float]) -> None:
        memory = setting.memory
        self.product = product
        self.flight = Flight(ports, clock, Reworks(setting.verdicts), self._count_verdict)
        self._edges = {camera: EdgeCount(setting.window_ms) for camera in setting.wired_cameras}
        self._streaks = Streaks()
        self._sound_since_ms = clock()
        self._memory = memory
        self._ports = ports
        self._clock = clock
        self._conditions: dict[str, Fault] = {}
        # The run from before a restart counts as seen, so it cannot arm the station again.
        self._last = PlcBlock(run=memory.run)
        self._last_taken_ms: float | None = None
        self._armed = False
        self._doubt: Fault | None = None
        # Setting the devices up for the first recipe is a change like any other.
        self._changing = True
        self._outcome = Outcome.NONE
        self._change_number: int | None = None
        self._heartbeat = 0

    def take_block(self, block: PlcBlock) -> bool:
        if self._is_stale(block):
            return False
        is_first = self._last_taken_ms is None
        last, self._last, self._last_taken_ms = self._last, block, self._clock()
        if block.run != last.run:
            self._begin_run(block.run)
        elif self._armed:
            if self._is_new_trigger(block, last):
                self._trigger(block, skipped=(block.trigger - last.trigger - 1) % TRIGGER_RANGE)
            if block.command_number != last.command_number:
                self._command(block)
        elif self._is_new_trigger(block, last) and not is_first:
            self._ports.record(Gap(1, f"trigger {block.trigger} of run {block.run} came while the station was unarmed"))
        return True

    def status(self) -> StationBlock:
        self.tick()
        state, fault = self._state(), self._fault()
        return StationBlock(
            run=self._last.run if self._armed else 0,
            plc_clock=self._last.clock,
            clock=round(self._clock()) % CLOCK_RANGE,
            heartbeat=self._heartbeat,
            state=state,
            ready=state == State.READY,
            fault=fault.reason if fault else 0,
            recipe=self.product.recipe.number,
            exposed=self.flight.last_exposed,
            checksum=self.product.checksum,
            command_number=self._last.command_number,
            outcome=self._outcome if self._armed else Outcome.NONE,
            results=self.flight.results,
        )

    def tick(self) -> None:
        self.flight.expire()
        for camera, edges in self._edges.items():
            if strays := edges.drop_strays(self._clock()):
                self._ports.record(Gap(strays, f"camera {camera} saw an edge that the PLC did not announce in time"))
        if not self._is_hung():
            self._heartbeat = int(self._clock() // HEARTBEAT_MS) % 2**16

    def edge(self, capture: Capture) -> None:
        """A wired camera's shots, which belong to no part yet."""
        if self._armed:
            self._pair(capture.camera, capture)

    def set_condition(self, source: str, fault: Fault | None) -> None:
        """A device reports its trouble, or that it has none."""
        known = self._conditions.get(source)
        if fault is None:
            if self._conditions.pop(source, None):
                log.info("%s: works again", source)
                self._become_sound()
            return
        self._conditions[source] = fault
        if known is None or known.reason != fault.reason:
            log.warning("%s: fault %d, %s. %s", source, fault.reason, fault.detail, fault.reason.remedy)
        if fault.reason in (Reason.STORE_FAILED, Reason.STORE_STALLED):
            self.flight.store_failed(fault)

    def recipe_changed(self, product: Product | None) -> None:
        """The end of a change: the new product, or None if the old one stays."""
        self._changing = False
        self._become_sound()
        if self._change_number == self._last.command_number:
            self._outcome = Outcome.DONE if product else Outcome.FAILED
        if product:
            self.product, self._streaks = product, Streaks()
            self._remember(replace(self._memory, recipe=product.name))

    def disarm(self, fault: Fault) -> None:
        """Withdraw the echo until the PLC arms again."""
        self._armed = False
        self.flight.drop_all(fault)
        for edges in self._edges.values():
            edges.clear()

    def _is_stale(self, block: PlcBlock) -> bool:
        """A delayed or repeated request must not undo a newer one. A restarted PLC's clock is taken after a pause."""
        last = self._last
        if self._last_taken_ms is None or elapsed(block.clock, last.clock) >= 0:
            return False
        # Even after the pause, a block whose clock and counters both went back is from this run's past.
        steps_back = (last.trigger - block.trigger, last.command_number - block.command_number)
        is_past = block.run == last.run and any(0 < step % TRIGGER_RANGE < TRIGGER_RANGE // 2 for step in steps_back)
        return is_past or self._clock() - self._last_taken_ms <= CLOCK_MEMORY_MS

    def _is_new_trigger(self, block: PlcBlock, last: PlcBlock) -> bool:
        return block.trigger != last.trigger

    def _is_hung(self) -> bool:
        return any(fault.reason == Reason.HUNG for fault in self._conditions.values())

    def _begin_run(self, run: int) -> None:
        self.disarm(Fault(Reason.RUN_ENDED, f"the PLC went on to run {run}"))
        self._armed, self._doubt = run != 0, None
        self._outcome, self._change_number = Outcome.NONE, None
        self._remember(replace(self._memory, run=run))
        log.info("armed for run %d" if run else "disarmed by run %d", run)

    def _trigger(self, block: PlcBlock, skipped: int) -> None:
        if skipped:
            count = skipped if skipped < TRIGGER_RANGE // 2 else None
            self._ports.record(Gap(count, f"in run {block.run}, the trigger number jumped to {block.trigger}"))
        obstacle = self._fault() or (Fault(Reason.NOT_READY, "the recipe is changing") if self._changing else None)
        part = self.flight.admit(block, self.product, obstacle)
        for camera in self.product.recipe.cameras:
            if camera in self._edges and self._armed:
                self._pair(camera, Announcement(block.trigger, part.triggered_ms, part.number))
            elif not part.offered:
                self._ports.expose(part, camera)

    def _pair(self, camera: str, event: Announcement | Capture) -> None:
        try:
            paired = self._edges[camera].add(event)
        except Fault as doubt:
            log.warning("disarmed: %s. %s", doubt.detail, doubt.reason.remedy)
            self._doubt = doubt
            self.disarm(doubt)
            return
        for number, capture in paired:
            # The wire fires the camera whether or not the station is ready, and before the PLC's word arrives.
            early = Fault(Reason.NOT_READY, "the edge came before the station was ready")
            self.flight.captured(
                number, replace(capture, fault=early) if capture.first_ms < self._sound_since_ms else capture
            )

    def _become_sound(self) -> None:
        """A camera that was opened or set up anew may have started its counter again."""
        self._sound_since_ms = self._clock()
        for edges in self._edges.values():
            edges.restart()

    def _count_verdict(self, part: Part) -> None:
        assert part.offered
        if not self._memory.stop and (stop := self._streaks.add(*part.offered, part.product.recipe.stops)):
            log.warning("stopped: fault %d, %s. %s", stop, stop.meaning, stop.remedy)
            self._remember(replace(self._memory, stop=int(stop)))

    def _command(self, block: PlcBlock) -> None:
        if block.command == Command.CHANGE_RECIPE and self._changing:
            self._outcome = Outcome.FAILED
        elif block.command == Command.CHANGE_RECIPE:
            self._changing, self._outcome, self._change_number = True, Outcome.BUSY, block.command_number
            self._ports.change_recipe(block.argument)
        elif block.command == Command.RESET:
            self._streaks, self._outcome = Streaks(), Outcome.DONE
            self._remember(replace(self._memory, stop=0))
        else:
            self._outcome = Outcome.DONE if block.command == Command.NONE else Outcome.UNSUPPORTED

    def _fault(self) -> Fault | None:
        stop = Reason(self._memory.stop)
        return next(iter(self._conditions.values()), Fault(stop, "stopped until a reset") if stop else self._doubt)

    def _state(self) -> State:
        if self._conditions:
            return State.FAULT
        if self._memory.stop:
            return State.STOPPED
        if not self._armed:
            return State.UNARMED
        return State.CHANGING if self._changing else State.READY

    def _remember(self, memory: Memory) -> None:
        self._memory = memory
        self._ports.record(memory)
