"""The station's half of the PLC interface: runs, trigger numbers, commands and results."""

import logging
from collections import deque

from station.domain import (
    CLOCK_RANGE,
    NO_CHECK,
    RESULTS_SHOWN,
    TRIGGER_RANGE,
    CommandOutcome,
    Fault,
    PlcBlock,
    PlcCommand,
    PlcDetails,
    PlcResult,
    Reason,
    StationBlock,
    StationState,
    Verdict,
    clock_difference,
)
from station.line.tracking.events import CommandFinished, PartTriggered, RunChanged, RunCommand, WriteRecord
from station.line.tracking.part import Part, PartIdentity, WaitingForFrames
from station.line.tracking.plc_details import detail_blocks
from station.line.tracking.plc_refusals import PlcRefusalReader
from station.line.tracking.readiness import Readiness
from station.store.records import PartRecord, RecordGap

log = logging.getLogger(__name__)

PLC_SILENCE_MS = 1000
"""After this time without a block, the PLC may have restarted, and its clock may have begun again."""
HEARTBEAT_MS = 100

BlockContent = RunChanged | PartTriggered | RunCommand | WriteRecord


class PlcHandshake:
    """Finds out what is new in each block that the PLC writes, and holds what the PLC reads back. It does no I/O.

    `armed_run` is the run number that the station echoes, and is 0 while the station is unarmed.
    """

    def __init__(self, run_before_restart: int) -> None:
        # The run from before a restart counts as seen, so that it cannot arm the station again.
        self.last_block = PlcBlock(run=run_before_restart)
        self.armed_run = 0
        self._last_block_ms: float | None = None
        self._disarm_fault: Fault | None = None
        self._results: tuple[PlcResult, ...] = ()
        self._details: tuple[PlcDetails, ...] = ()
        self._unexposed: deque[Part] = deque()
        self._last_exposed = 0
        self._command_count = 0
        self._outcome = CommandOutcome.NONE
        self._is_command_refused = False
        self._heartbeat = 0
        self._refusals = PlcRefusalReader()

    def take_block(self, block: PlcBlock, now_ms: float) -> list[BlockContent]:
        """What is new in this block. A stale block is ignored, and does not become `last_block`."""
        if self._is_stale(block, now_ms):
            return []
        # The first block shows what was standing in the registers before the station started.
        is_first = self._last_block_ms is None
        last, self.last_block, self._last_block_ms = self.last_block, block, now_ms
        if block.run == last.run and self.armed_run:
            return [*self._trigger(block, last), *self._command(block, last), *self._refusals.read(block, last)]
        if block.command_number != last.command_number and not is_first:
            self._refuse_command(block)
        if block.run != last.run:
            return [self._begin_run(block.run)]
        if _is_new_trigger(block, last) and not is_first:
            cause = f"trigger {block.trigger} of run {block.run} came while the station was unarmed"
            return [WriteRecord(RecordGap(1, cause))]
        return []

    def add_part(self, part: Part) -> None:
        if self._is_of_armed_run(part):
            self._unexposed.append(part)

    def update_exposed(self) -> None:
        """The register `exposed` passes the parts in order. A part that was rejected without frames may move on too."""
        while self._unexposed and not isinstance(self._unexposed[0].state, WaitingForFrames):
            self._last_exposed = self._unexposed.popleft().identity.trigger

    def send_result(self, part: Part, record: PartRecord) -> list[WriteRecord]:
        """Put a finished part's verdict into the result registers. Returns a refusal that has waited for the part."""
        sent, identity = part.finished, part.identity
        if sent.verdict != Verdict.NONE and self._is_of_armed_run(part):
            exposed = round(part.triggered_ms if part.exposed_ms is None else part.exposed_ms) % CLOCK_RANGE
            recipe = part.loaded_recipe.recipe.number
            result = PlcResult(identity.trigger, sent.verdict, identity.part_id, sent.reason, recipe, exposed)
            self._results = (result, *self._results[: RESULTS_SHOWN - 1])
            kept = (each for each in self._details if (each.trigger - identity.trigger) % RESULTS_SHOWN)
            self._details = (*kept, *detail_blocks(record, result))
        return self._refusals.finish_part(identity)

    def finish_command(self, event: CommandFinished) -> None:
        """The outcome of a command is not shown if a newer command or a new run has followed it."""
        if event.request.number == self._command_count:
            self._outcome = event.outcome

    def disarm(self, fault: Fault | None = None) -> None:
        """Echo run 0 until the PLC arms the station with a new number. `fault` is shown until then."""
        self.armed_run, self._disarm_fault = 0, fault
        self._results, self._details, self._last_exposed = (), (), 0
        self._unexposed.clear()

    def update_heartbeat(self, now_ms: float) -> None:
        self._heartbeat = int(now_ms // HEARTBEAT_MS) % 2**16

    def is_plc_active(self, now_ms: float) -> bool:
        """Whether a PLC runs the station. One that has lost its echo still feeds parts, and is about to arm again."""
        return bool(self.armed_run or (self.last_block.run and not self._is_silent(now_ms)))

    def state(self, readiness: Readiness) -> tuple[StationState, Fault | None]:
        state, fault = readiness.state()
        if state in (StationState.READY, StationState.CHANGING):
            return state if self.armed_run else StationState.UNARMED, self._disarm_fault
        return state, fault or self._disarm_fault

    def station_block(self, readiness: Readiness, now_ms: float) -> StationBlock:
        """What the PLC reads. Calling this changes nothing."""
        (state, fault), seconds_left = self.state(readiness), readiness.masters.seconds_left
        outcome, reason = self._outcome if self.armed_run else CommandOutcome.NONE, Reason.OK
        if self._is_command_refused:
            outcome, reason = CommandOutcome.FAILED, Reason.OK if self.armed_run else Reason.NOT_READY
        return StationBlock(
            run=self.armed_run,
            plc_clock=self.last_block.clock,
            clock=round(now_ms) % CLOCK_RANGE,
            heartbeat=self._heartbeat,
            state=state,
            ready=bool(self.armed_run) and state in (StationState.READY, StationState.CAPTURING),
            fault=fault.reason if fault else reason,
            recipe=readiness.loaded_recipe.recipe.number,
            exposed=self._last_exposed,
            checksum=readiness.loaded_recipe.checksum,
            command_number=self.last_block.command_number,
            outcome=outcome,
            check_in=NO_CHECK if seconds_left is None else min(seconds_left, NO_CHECK - 1),
            notice=readiness.notice()[0],
            results=self._results,
            details=self._details,
        )

    def _is_stale(self, block: PlcBlock, now_ms: float) -> bool:
        """A delayed or repeated block must not undo a newer one. A restarted PLC's clock is taken after a silence."""
        last = self.last_block
        if self._last_block_ms is None or clock_difference(block.clock, last.clock) >= 0:
            return False
        # Even after the silence, a block whose clock and counters have both gone back is an old block of this run.
        steps_back = (last.trigger - block.trigger, last.command_number - block.command_number)
        is_old = block.run == last.run and any(0 < step % TRIGGER_RANGE < TRIGGER_RANGE // 2 for step in steps_back)
        return is_old or not self._is_silent(now_ms)

    def _is_silent(self, now_ms: float) -> bool:
        return self._last_block_ms is None or now_ms - self._last_block_ms > PLC_SILENCE_MS

    def _is_of_armed_run(self, part: Part) -> bool:
        return self.armed_run != 0 and part.identity.run == self.armed_run

    def _begin_run(self, run: int) -> RunChanged:
        self.disarm()
        self.armed_run = run
        self._outcome, self._command_count = CommandOutcome.NONE, self._command_count + 1
        self._refusals.begin_run(run)
        log.info(
            "the PLC has armed the station for run %d" if run else "the PLC has disarmed the station (run %d)", run
        )
        return RunChanged(run)

    def _trigger(self, block: PlcBlock, last: PlcBlock) -> list[BlockContent]:
        if not _is_new_trigger(block, last):
            return []
        triggered = PartTriggered(PartIdentity(block.run, block.trigger, block.part_id, block.serial))
        self._refusals.add_part(triggered.identity)
        if skipped := (block.trigger - last.trigger - 1) % TRIGGER_RANGE:
            cause = f"in run {block.run}, the trigger number jumped to {block.trigger}"
            return [WriteRecord(RecordGap(skipped if skipped < TRIGGER_RANGE // 2 else None, cause)), triggered]
        return [triggered]

    def _command(self, block: PlcBlock, last: PlcBlock) -> list[RunCommand]:
        if block.command_number == last.command_number:
            return []
        self._command_count, self._is_command_refused = self._command_count + 1, False
        if block.command == PlcCommand.NONE or block.command not in list(PlcCommand):
            self._outcome = CommandOutcome.DONE if block.command == PlcCommand.NONE else CommandOutcome.UNSUPPORTED
            return []
        self._outcome = CommandOutcome.BUSY
        return [RunCommand(PlcCommand(block.command), block.argument, self._command_count)]

    def _refuse_command(self, block: PlcBlock) -> None:
        """Command 0 asks for nothing, so it cannot fail. A PLC writes it when it clears its registers."""
        self._is_command_refused = block.command != PlcCommand.NONE
        if self._is_command_refused:
            message = (
                "the PLC's command %d failed, because the station was unarmed. Arm it, then send the command again"
            )
            log.warning(message, block.command)


def _is_new_trigger(block: PlcBlock, last: PlcBlock) -> bool:
    return block.trigger != last.trigger
