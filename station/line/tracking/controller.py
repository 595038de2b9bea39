"""The line's side of the PLC interface: runs, triggers and commands. It does no I/O and is handed its clocks."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from station.domain.errors import Fault, OperationError
from station.domain.frame import CameraFrames, Frame
from station.domain.plc_interface import (
    CLOCK_RANGE,
    NO_CHECK,
    TRIGGER_RANGE,
    CommandOutcome,
    PlcBlock,
    PlcCommand,
    StationBlock,
    StationState,
    clock_difference,
)
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.line.commands.jobs import StartJob
from station.line.tracking.events import Ports
from station.line.tracking.part import Part
from station.line.tracking.part_tracker import PartTracker
from station.line.tracking.plc_refusals import PlcRefusalReader
from station.line.tracking.readiness import Readiness, ReleaseStatus
from station.line.tracking.retained_memory import RetainedMemory
from station.line.tracking.stops import ReworkCounter
from station.line.tracking.wired_triggers import AnnouncedTrigger, WiredTriggerMatcher
from station.recipe.loading import LoadedRecipe
from station.store.records.entries import RecordGap, RetainedState

log = logging.getLogger(__name__)

CLOCK_MEMORY_MS = 1000
HEARTBEAT_MS = 100


@dataclass(frozen=True)
class LineSetup:
    """What the line starts from. `verdicts` are the last ones offered, by part ID and oldest first.

    `counted` are the last parts that count towards a stop, oldest first.
    """

    memory: RetainedState
    window_ms: float
    wired_cameras: Sequence[str] = ()
    verdicts: Sequence[tuple[int, Verdict]] = ()
    release_status: ReleaseStatus = field(default_factory=ReleaseStatus)
    time_of_day: Callable[[], float] = time.time
    counted: Sequence[tuple[Verdict, Reason]] = ()


class LineController:
    def __init__(
        self, loaded_recipe: LoadedRecipe, setting: LineSetup, ports: Ports, clock: Callable[[], float]
    ) -> None:
        self._memory = RetainedMemory(setting.memory, ports.record)
        self.readiness = Readiness(
            loaded_recipe, setting.release_status, self._memory, (clock, setting.time_of_day), ports.checked
        )
        self.readiness.resume_counts(setting.counted)
        self.tracker = PartTracker(ports, clock, ReworkCounter(setting.verdicts), self._review_drift, self._part_ended)
        self._edges = {camera: WiredTriggerMatcher(setting.window_ms) for camera in setting.wired_cameras}
        self._refusals = PlcRefusalReader(ports.record)
        self._ports = ports
        self._clock = clock
        # The run from before a restart counts as seen, so it cannot arm the station again.
        self._last = PlcBlock(run=setting.memory.run)
        self._last_taken_ms: float | None = None
        self._armed = False
        self._doubt: Fault | None = None
        self._outcome = CommandOutcome.NONE
        self._commands = 0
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
            if block.refusal != last.refusal:
                self._refusals.take(block.refusal)
        elif self._is_new_trigger(block, last) and not is_first:
            self._ports.record(
                RecordGap(1, f"trigger {block.trigger} of run {block.run} came while the station was unarmed")
            )
        return True

    def status(self) -> StationBlock:
        self.tick()
        (state, fault), loaded_recipe = self.state(), self.readiness.loaded_recipe
        seconds_left = self.readiness.masters.seconds_left
        return StationBlock(
            run=self._last.run if self._armed else 0,
            plc_clock=self._last.clock,
            clock=round(self._clock()) % CLOCK_RANGE,
            heartbeat=self._heartbeat,
            state=state,
            ready=self._armed and state in (StationState.READY, StationState.CAPTURING),
            fault=fault.reason if fault else 0,
            recipe=loaded_recipe.recipe.number,
            exposed=self.tracker.last_exposed,
            checksum=loaded_recipe.checksum,
            command_number=self._last.command_number,
            outcome=self._outcome if self._armed else CommandOutcome.NONE,
            check_in=NO_CHECK if seconds_left is None else min(seconds_left, NO_CHECK - 1),
            notice=self.readiness.notice()[0],
            results=self.tracker.results,
        )

    def state(self) -> tuple[StationState, Fault | None]:
        state, fault = self.readiness.state()
        if state in (StationState.READY, StationState.CHANGING):
            return state if self._armed else StationState.UNARMED, self._doubt
        return state, fault or self._doubt

    @property
    def job_running(self) -> bool:
        return not self._armed and not self.tracker.is_empty

    def start_job(self, job: StartJob) -> int:
        """The part's number. A PLC that arms meanwhile ends the job, as it does any part in flight."""
        self.tick()
        self._require_free()
        self.readiness.require_fit(job)
        part = self._admit(PlcBlock(part_id=job.part_id, serial=job.part))
        part.meas_id = job.meas_id
        return part.number

    def end_job(self, *, abort: bool) -> bool:
        """Whether one was running. A PLC's parts are never a client's to end."""
        self._require_no_plc()
        was_running = self.job_running
        if abort:
            self.tracker.drop_all(Fault(Reason.RUN_ENDED, "the job was aborted"))
        return was_running

    def tick(self) -> None:
        self.tracker.expire()
        self.readiness.masters.tick()
        for camera, edges in self._edges.items():
            if strays := edges.drop_strays(self._clock()):
                self._ports.record(
                    RecordGap(strays, f"camera {camera} saw an edge that the PLC did not announce in time")
                )
        if not self._is_hung():
            self._heartbeat = int(self._clock() // HEARTBEAT_MS) % 2**16

    def edge(self, capture: CameraFrames) -> None:
        """A wired camera's shots, which belong to no part yet."""
        if self._armed:
            self._pair(capture.camera, capture)

    def set_condition(self, source: str, fault: Fault | None) -> None:
        """A device reports its trouble, or that it has none."""
        faults = self.readiness.faults
        known = faults.get(source)
        if fault is None:
            if faults.pop(source, None):
                log.info("%s: works again", source)
                self.note_devices_set_up()
            return
        faults[source] = fault
        if known is None or known.reason != fault.reason:
            log.warning("%s: fault %d, %s. %s", source, fault.reason, fault.detail, fault.reason.remedy)
        if fault.reason in (Reason.STORE_FAILED, Reason.STORE_STALLED, Reason.RECORDS_DAMAGED, Reason.STORE_LOCKED):
            self.tracker.store_failed(fault)

    def note_devices_set_up(self) -> None:
        """A camera that was opened or set up anew may have started its counter again."""
        self.readiness.invalidate_earlier_frames()
        for edges in self._edges.values():
            edges.restart()

    def disarm(self, fault: Fault) -> None:
        """Withdraw the echo until the PLC arms again."""
        self._armed = False
        self.tracker.drop_all(fault)
        for edges in self._edges.values():
            edges.clear()

    def _require_no_plc(self) -> None:
        is_heard = self._last_taken_ms is not None and self._clock() - self._last_taken_ms <= CLOCK_MEMORY_MS
        # A PLC that has lost its echo still feeds parts, and is about to arm again.
        if self._armed or (self._last.run and is_heard):
            raise OperationError("armed", "a PLC is running the station; it gives way by writing run 0")

    def _require_free(self) -> None:
        self._require_no_plc()
        if wired := [camera for camera in self.readiness.camera_recipe.recipe.cameras if camera in self._edges]:
            raise OperationError("wired", f"camera {wired[0]} is triggered by wire")
        if self.job_running:
            raise OperationError("busy", "the last job is still running")

    def _is_stale(self, block: PlcBlock) -> bool:
        """A delayed or repeated request must not undo a newer one. A restarted PLC's clock is taken after a pause."""
        last = self._last
        if self._last_taken_ms is None or clock_difference(block.clock, last.clock) >= 0:
            return False
        # Even after the pause, a block whose clock and counters both went back is from this run's past.
        steps_back = (last.trigger - block.trigger, last.command_number - block.command_number)
        is_past = block.run == last.run and any(0 < step % TRIGGER_RANGE < TRIGGER_RANGE // 2 for step in steps_back)
        return is_past or self._clock() - self._last_taken_ms <= CLOCK_MEMORY_MS

    def _is_new_trigger(self, block: PlcBlock, last: PlcBlock) -> bool:
        return block.trigger != last.trigger

    def _is_hung(self) -> bool:
        return any(fault.reason == Reason.HUNG for fault in self.readiness.faults.values())

    def _begin_run(self, run: int) -> None:
        self.disarm(Fault(Reason.RUN_ENDED, f"the PLC went on to run {run}"))
        self._armed, self._doubt = run != 0, None
        self._outcome, self._commands = CommandOutcome.NONE, self._commands + 1
        self._memory.update(run=run)
        self._refusals.begin_run(run)
        log.info("armed for run %d" if run else "disarmed by run %d", run)

    def _trigger(self, block: PlcBlock, skipped: int) -> None:
        if skipped:
            count = skipped if skipped < TRIGGER_RANGE // 2 else None
            self._ports.record(RecordGap(count, f"in run {block.run}, the trigger number jumped to {block.trigger}"))
        self.readiness.masters.tick()
        self._admit(block)

    def _admit(self, block: PlcBlock) -> Part:
        readiness = self.readiness
        part = self.tracker.admit(block, readiness.camera_recipe, readiness.state()[1], readiness.purpose)
        if not part.offered:
            readiness.masters.feed(part.number)
            self._refusals.admitted(part)
        for camera in part.loaded_recipe.recipe.cameras:
            if camera in self._edges and self._armed:
                self._pair(camera, AnnouncedTrigger(block.trigger, part.triggered_ms, part.number))
            elif not part.offered:
                self._ports.expose(part, camera)
        return part

    def _pair(self, camera: str, event: AnnouncedTrigger | CameraFrames) -> None:
        try:
            paired = self._edges[camera].add(event)
        except Fault as doubt:
            log.warning("disarmed: %s. %s", doubt.detail, doubt.reason.remedy, extra={"fault": doubt})
            self._doubt = doubt
            self.disarm(doubt)
            return
        for number, capture in paired:
            # The wire fires the camera whether or not the station is ready, and before the PLC's word arrives.
            early = Fault(Reason.NOT_READY, "the edge came before the station was ready")
            is_early = capture.first_ms < self.readiness.since_ms
            self.tracker.captured(number, replace(capture, fault=early) if is_early else capture)

    def _review_drift(self, result: InspectionResult) -> InspectionResult:
        return self.readiness.drift.review(result)

    def _part_ended(self, part: Part, frames: Mapping[str, Frame]) -> None:
        self.readiness.count(part)
        self._ports.ended(part, frames)
        self._refusals.ended(part)

    def _command(self, block: PlcBlock) -> None:
        self._commands += 1
        if block.command == PlcCommand.NONE or block.command not in list(PlcCommand):
            self._outcome = CommandOutcome.DONE if block.command == PlcCommand.NONE else CommandOutcome.UNSUPPORTED
            return
        # The PLC's very next trigger may be the new product, a target or a master.
        if pauses := block.command != PlcCommand.RESET:
            self.readiness.begin_pause()
        self._outcome = CommandOutcome.BUSY
        self._ports.obey(PlcCommand(block.command), block.argument, partial(self._obeyed, self._commands, pauses))

    def _obeyed(self, command: int, paused: bool, outcome: CommandOutcome) -> None:
        if paused:
            self.readiness.end_pause()
        if command == self._commands:
            self._outcome = outcome
