"""The line's logic as a whole. It connects the PLC handshake, the part tracker and the line's readiness."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from station.domain import CameraFrames, Fault, PlcCommand, Reason, StationBlock, StationState, Verdict
from station.line.tracking import events
from station.line.tracking.events import Action, FinishPart, LineEvent, RunCommand, TakeFrames, WriteRecord
from station.line.tracking.part import PartIdentity
from station.line.tracking.part_tracker import PartTracker
from station.line.tracking.plc_handshake import PlcHandshake
from station.line.tracking.readiness import Readiness, ReadinessListener, ReleaseStatus
from station.line.tracking.stops import ReworkCounter
from station.line.tracking.wired_triggers import AnnouncedTrigger, WiredTriggerMatcher
from station.recipe import LoadedRecipe
from station.store.records import PartName, RecordGap, RetainedState

log = logging.getLogger(__name__)

_STORE_FAULTS = (Reason.STORE_FAILED, Reason.STORE_STALLED, Reason.RECORDS_DAMAGED, Reason.STORE_LOCKED)


@dataclass(frozen=True)
class LineSetup:
    """What the line's logic starts from.

    `verdicts` are the last verdicts that were sent, with their parts' names. `counted` are the last verdicts that count
    towards a stop. Both begin with the oldest.
    """

    memory: RetainedState
    window_ms: float
    wired_cameras: Sequence[str] = ()
    verdicts: Sequence[tuple[PartName, Verdict]] = ()
    release_status: ReleaseStatus = field(default_factory=ReleaseStatus)
    time_of_day: Callable[[], float] = time.time
    counted: Sequence[tuple[Verdict, Reason]] = ()


class LineController:
    """Takes every event of the running line, and returns the actions that follow from it. It does no I/O."""

    def __init__(
        self, loaded_recipe: LoadedRecipe, setup: LineSetup, listener: ReadinessListener, clock: Callable[[], float]
    ) -> None:
        self.clock = clock
        self.readiness = Readiness(
            loaded_recipe, setup.release_status, setup.memory, listener, clock, setup.time_of_day
        )
        self.readiness.resume_counts(setup.counted)
        self.handshake = PlcHandshake(setup.memory.run)
        self.tracker = PartTracker()
        self.wired_cameras = {camera: WiredTriggerMatcher(setup.window_ms) for camera in setup.wired_cameras}
        self._reworks = ReworkCounter(setup.verdicts)

    def handle(self, event: LineEvent) -> list[Action]:
        match event:
            case events.BlockReceived():
                return self._take_block(event)
            case events.PartTriggered():
                return self._start_part(event.identity)
            case events.WiredFramesCaptured():
                return self._match_wired(event.capture.camera, event.capture)
            case events.FramesCaptured() | events.LightChecked() | events.RecordCommitted():
                return self._track(event)
            case events.PartInspected():
                return self._track(self._apply_line_limits(event))
            case events.TimePassed():
                return self._check_time()
            case _:
                return self._handle_line_change(event)

    def _handle_line_change(self, event: events.LineChange) -> list[Action]:
        match event:
            case events.RunChanged():
                self.readiness.memory.update(run=event.run)
                return self._end_parts(Fault(Reason.RUN_ENDED, f"the PLC changed to run {event.run}"))
            case events.RunEnded():
                self.handshake.disarm()
                return self._end_parts(event.fault)
            case events.FaultChanged():
                return self._set_fault(event.source, event.fault)
            case events.DiskWarningChanged():
                self.readiness.disk_warning = event.warning
            case events.CommandFinished():
                if event.request.command != PlcCommand.RESET:
                    self.readiness.end_pause()
                self.handshake.finish_command(event)
        return []

    def status(self) -> StationBlock:
        return self.handshake.station_block(self.readiness, self.clock())

    def state(self) -> tuple[StationState, Fault | None]:
        return self.handshake.state(self.readiness)

    def note_devices_set_up(self) -> None:
        """A camera that was opened or set up again may have restarted its trigger counter."""
        self.readiness.invalidate_earlier_frames()
        for matcher in self.wired_cameras.values():
            matcher.restart()

    def _take_block(self, event: events.BlockReceived) -> list[Action]:
        actions = self._check_time()
        for content in self.handshake.take_block(event.block, self.clock()):
            if isinstance(content, RunCommand) and content.command != PlcCommand.RESET:
                # The PLC's very next trigger may be the new product, a calibration target or a master part.
                self.readiness.begin_pause()
            actions += [content] if isinstance(content, RunCommand | WriteRecord) else self.handle(content)
        return actions

    def _start_part(self, identity: PartIdentity) -> list[Action]:
        readiness, wired = self.readiness, self.wired_cameras
        actions = self._track(
            events.PartStarted(identity, readiness.camera_recipe, readiness.purpose, readiness.state()[1])
        )
        part = self.tracker.find(self.tracker.parts_started)
        assert part is not None
        self.handshake.add_part(part)
        if not part.is_finished:
            readiness.masters.feed(part.number)
        # The wire fires these cameras, also for a rejected part, so their frames must be matched in every case.
        actions = [action for action in actions if not (isinstance(action, TakeFrames) and action.camera in wired)]
        for camera in part.loaded_recipe.recipe.cameras:
            if camera in wired:
                actions += self._match_wired(camera, AnnouncedTrigger(identity.trigger, part.triggered_ms, part.number))
        self.handshake.update_exposed()
        return actions

    def _track(self, event: events.TrackerEvent) -> list[Action]:
        """Pass an event to the tracker. The verdict of each part that it finishes is sent and counted here."""
        actions = self.tracker.handle(event, self.clock())
        for finished in [action for action in actions if isinstance(action, FinishPart)]:
            actions += self.handshake.send_result(finished.part, finished.record)
            self._reworks.add_record(finished.record)
            self.readiness.count_part(finished.part, finished.record)
        self.handshake.update_exposed()
        return actions

    def _apply_line_limits(self, event: events.PartInspected) -> events.PartInspected:
        """The drift limits and the rework limit can turn a result into a reject. The pipeline knows neither."""
        part = self.tracker.find(event.part_number)
        if part is None or part.purpose != "production":
            return event
        result = self.readiness.drift.review(event.result)
        result = self._reworks.review(part.identity.part_id, result, part.loaded_recipe.recipe)
        return events.PartInspected(part.number, result, event.timings)

    def _match_wired(self, camera: str, arrival: AnnouncedTrigger | CameraFrames) -> list[Action]:
        if not self.handshake.armed_run:
            return []
        try:
            matches = self.wired_cameras[camera].add(arrival)
        except Fault as fault:
            log.warning("the station is disarmed: %s. %s", fault.detail, fault.reason.remedy, extra={"fault": fault})
            self.handshake.disarm(fault)
            return self._end_parts(fault)
        actions = []
        for number, capture in matches:
            # The wire fires the camera whether or not the station is ready, and before the PLC's block arrives.
            if capture.first_ms < self.readiness.frames_valid_from_ms:
                too_early = Fault(Reason.NOT_READY, "the camera was triggered before the station was ready")
                capture = replace(capture, fault=too_early)
            actions += self._track(events.FramesCaptured(number, capture))
        return actions

    def _check_time(self) -> list[Action]:
        actions = self._track(events.TimePassed())
        self.readiness.masters.tick()
        for camera, matcher in self.wired_cameras.items():
            if count := matcher.drop_unmatched_frames(self.clock()):
                cause = f"camera {camera} got a trigger pulse that the PLC did not announce in time"
                actions.append(WriteRecord(RecordGap(count, cause)))
        if not self._is_hung():
            self.handshake.update_heartbeat(self.clock())
        return actions

    def _is_hung(self) -> bool:
        return any(fault.reason == Reason.HUNG for fault in self.readiness.faults.values())

    def _end_parts(self, fault: Fault) -> list[Action]:
        for matcher in self.wired_cameras.values():
            matcher.clear()
        return self._track(events.RunEnded(fault))

    def _set_fault(self, source: str, fault: Fault | None) -> list[Action]:
        faults = self.readiness.faults
        if fault is None:
            if faults.pop(source, None):
                log.info("%s: works again", source)
                self.note_devices_set_up()
            return []
        if source not in faults or faults[source].reason != fault.reason:
            log.warning("%s: fault %d, %s. %s", source, fault.reason, fault.detail, fault.reason.remedy)
        faults[source] = fault
        return self._track(events.StoreFailed(fault)) if fault.reason in _STORE_FAULTS else []
