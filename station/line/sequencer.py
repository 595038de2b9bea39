"""The line's state machine: runs, triggers, commands and readiness. It does no I/O and is handed its clock."""

import logging
from collections.abc import Callable
from dataclasses import replace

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
from station.core.product import Product
from station.core.reasons import Reason
from station.core.records import Gap, Memory
from station.line.flight import Flight
from station.line.ports import Ports

log = logging.getLogger(__name__)

CLOCK_MEMORY_MS = 1000
HEARTBEAT_MS = 100


class Sequencer:
    def __init__(self, product: Product, memory: Memory, ports: Ports, clock: Callable[[], float]) -> None:
        self.product = product
        self.flight = Flight(ports, clock)
        self._memory = memory
        self._ports = ports
        self._clock = clock
        self._conditions: dict[str, Fault] = {}
        # The run from before a restart counts as seen, so it cannot arm the station again.
        self._last = PlcBlock(run=memory.run)
        self._last_taken_ms: float | None = None
        self._armed = False
        # Setting the devices up for the first recipe is a change like any other.
        self._changing = True
        self._outcome = Outcome.NONE
        self._change_number: int | None = None
        self._heartbeat = 0

    def take_block(self, block: PlcBlock) -> bool:
        if self._is_stale(block):
            return False
        last, self._last, self._last_taken_ms = self._last, block, self._clock()
        if block.run != last.run:
            self._begin_run(block.run)
        elif self._armed:
            if self._is_new_trigger(block, last):
                self._trigger(block, skipped=(block.trigger - last.trigger - 1) % TRIGGER_RANGE)
            if block.command_number != last.command_number:
                self._command(block)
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
        if not self._is_hung():
            self._heartbeat = int(self._clock() // HEARTBEAT_MS) % 2**16

    def set_condition(self, source: str, fault: Fault | None) -> None:
        """A device reports its trouble, or that it has none."""
        known = self._conditions.get(source)
        if fault is None:
            if self._conditions.pop(source, None):
                log.info("%s: works again", source)
            return
        self._conditions[source] = fault
        if known is None or known.reason != fault.reason:
            log.warning("%s: fault %d, %s. %s", source, fault.reason, fault.detail, fault.reason.remedy)
        if fault.reason in (Reason.STORE_FAILED, Reason.STORE_STALLED):
            self.flight.store_failed(fault)

    def recipe_changed(self, product: Product | None) -> None:
        """The end of a change: the new product, or None if the old one stays."""
        self._changing = False
        if self._change_number == self._last.command_number:
            self._outcome = Outcome.DONE if product else Outcome.FAILED
        if product:
            self.product = product
            self._remember(replace(self._memory, recipe=product.name))

    def disarm(self, fault: Fault) -> None:
        """Withdraw the echo until the PLC arms again."""
        self._armed = False
        self.flight.drop_all(fault)

    def _is_stale(self, block: PlcBlock) -> bool:
        """A delayed or repeated request must not undo a newer one. A restarted PLC's clock is taken after a pause."""
        remembered = self._last_taken_ms is not None and self._clock() - self._last_taken_ms <= CLOCK_MEMORY_MS
        return remembered and elapsed(block.clock, self._last.clock) < 0

    def _is_new_trigger(self, block: PlcBlock, last: PlcBlock) -> bool:
        return block.trigger != last.trigger

    def _is_hung(self) -> bool:
        return any(fault.reason == Reason.HUNG for fault in self._conditions.values())

    def _begin_run(self, run: int) -> None:
        self.disarm(Fault(Reason.RUN_ENDED, f"the PLC went on to run {run}"))
        self._armed, self._outcome, self._change_number = run != 0, Outcome.NONE, None
        self._remember(replace(self._memory, run=run))
        log.info("armed for run %d" if run else "disarmed by run %d", run)

    def _trigger(self, block: PlcBlock, skipped: int) -> None:
        if skipped:
            count = skipped if skipped < TRIGGER_RANGE // 2 else None
            self._ports.record(Gap(count, f"in run {block.run}, the trigger number jumped to {block.trigger}"))
        obstacle = self._fault() or (Fault(Reason.NOT_READY, "the recipe is changing") if self._changing else None)
        if part := self.flight.admit(block, self.product, obstacle):
            for camera in self.product.recipe.cameras:
                self._ports.expose(part, camera)

    def _command(self, block: PlcBlock) -> None:
        if block.command == Command.CHANGE_RECIPE and self._changing:
            self._outcome = Outcome.FAILED
        elif block.command == Command.CHANGE_RECIPE:
            self._changing, self._outcome, self._change_number = True, Outcome.BUSY, block.command_number
            self._ports.change_recipe(block.argument)
        else:
            self._outcome = Outcome.DONE if block.command in (Command.NONE, Command.RESET) else Outcome.UNSUPPORTED

    def _fault(self) -> Fault | None:
        return next(iter(self._conditions.values()), None)

    def _state(self) -> State:
        if self._conditions:
            return State.FAULT
        if not self._armed:
            return State.UNARMED
        return State.CHANGING if self._changing else State.READY

    def _remember(self, memory: Memory) -> None:
        self._memory = memory
        self._ports.record(memory)
