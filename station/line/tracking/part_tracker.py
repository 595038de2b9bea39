"""The state machine that takes each part from its trigger to exactly one verdict."""

from collections import deque
from dataclasses import replace

from station.domain import CameraFrames, Fault, InspectionResult, Reason, Verdict
from station.line.tracking import events
from station.line.tracking.events import Action
from station.line.tracking.part import (
    Finished,
    Part,
    WaitingForCommit,
    WaitingForFrames,
    WaitingForLights,
    WaitingForResult,
)

MAX_PARTS_IN_PROGRESS = 8


class PartTracker:
    """Takes an event and the time, moves the parts to their next states, and returns what must be done.

    It does no I/O and has no clock. Only `_conclude` can give an accept, and it checks the deadline itself.
    """

    def __init__(self) -> None:
        self.parts_started = 0
        self._in_progress: dict[int, Part] = {}
        self._finished_without_result: deque[Part] = deque(maxlen=MAX_PARTS_IN_PROGRESS)

    @property
    def is_empty(self) -> bool:
        return not self._in_progress

    @property
    def next_deadline_ms(self) -> float | None:
        return min((part.deadline_ms for part in self._in_progress.values()), default=None)

    def find(self, number: int) -> Part | None:
        """The part with this number, if it is in progress or its inspection may still answer."""
        finished = (part for part in self._finished_without_result if part.number == number)
        return self._in_progress.get(number) or next(finished, None)

    def handle(self, event: events.TrackerEvent, now_ms: float) -> list[Action]:
        match event:
            case events.PartStarted():
                return self._start(event, now_ms)
            case events.FramesCaptured() if part := self.find(event.part_number):
                return self._add_frames(part, event.capture, now_ms)
            case events.PartInspected() if part := self.find(event.part_number):
                return self._add_result(part, event, now_ms)
            case events.RecordCommitted() if part := self.find(event.part_number):
                return self._note_commit(part, now_ms)
            case events.LightChecked() if part := self.find(event.part_number):
                return self._note_light(part, event, now_ms)
            case events.TimePassed() | events.StoreFailed() | events.RunEnded():
                return [action for part in [*self._in_progress.values()] for action in self._end(part, event, now_ms)]
        return []

    def _start(self, event: events.PartStarted, now_ms: float) -> list[Action]:
        if previous := self._in_progress.get(self.parts_started):
            previous.next_trigger_ms = now_ms
        self.parts_started += 1
        part = Part(self.parts_started, event.identity, event.loaded_recipe, now_ms, event.purpose)
        self._in_progress[part.number] = part
        if event.blocking_fault:
            return self._fail(part, event.blocking_fault)
        if len(self._in_progress) > MAX_PARTS_IN_PROGRESS:
            return self._fail(part, Fault(Reason.OVERLOAD, f"{MAX_PARTS_IN_PROGRESS} parts are already in progress"))
        return [events.TakeFrames(part, camera) for camera in part.loaded_recipe.recipe.cameras]

    def _add_frames(self, part: Part, capture: CameraFrames, now_ms: float) -> list[Action]:
        if not isinstance(part.state, WaitingForFrames):
            return []
        part.state = state = WaitingForFrames((*part.state.captures, capture))
        part.exposed_ms = min(each.first_ms for each in state.captures)
        if fault := capture.fault or _late_frame_fault(part, max(each.last_ms for each in state.captures)):
            return self._fail(part, fault)
        if _missing_camera(part):
            return []
        part.timings["grab"] = now_ms - part.started_ms
        lights = frozenset(light.controller for view in part.loaded_recipe.recipe.views for light in view.lights)
        part.state = WaitingForResult(frames := state.frames, lights)
        checks = [events.CheckLight(part, controller) for controller in lights]
        if part.purpose == "capture":
            not_inspected = events.PartInspected(part.number, InspectionResult(Verdict.REJECT, Reason.CAPTURED), {})
            return [*self._add_result(part, not_inspected, now_ms), *checks]
        return [events.InspectPart(part, frames), *checks]

    def _add_result(self, part: Part, event: events.PartInspected, now_ms: float) -> list[Action]:
        state, result = part.state, event.result
        if not isinstance(state, WaitingForResult | Finished):
            return []
        part.timings.update(event.timings, total=now_ms - part.started_ms)
        if isinstance(state, Finished):
            # The verdict was sent long ago, but the record should also show what the inspection found.
            return [events.WriteRecord(part.record(result, state.verdict, state.reason))]
        part.state = WaitingForCommit(state.frames, state.unchecked_lights, result)
        if _needs_commit(part, result) and not _is_late(part, now_ms):
            return [events.WriteRecord(part.record(result, *part.verdict_for(result)))]
        return self._conclude(part, result, now_ms)

    def _note_commit(self, part: Part, now_ms: float) -> list[Action]:
        if not isinstance(state := part.state, WaitingForCommit):
            return []
        part.state = WaitingForLights(state.frames, state.unchecked_lights, state.result)
        return [] if state.unchecked_lights else self._conclude(part, state.result, now_ms)

    def _note_light(self, part: Part, event: events.LightChecked, now_ms: float) -> list[Action]:
        if isinstance(state := part.state, WaitingForFrames | Finished):
            return []
        if event.fault:
            return self._fail(part, event.fault)
        part.state = state = replace(state, unchecked_lights=state.unchecked_lights - {event.controller})
        if isinstance(state, WaitingForLights) and not state.unchecked_lights:
            return self._conclude(part, state.result, now_ms)
        return []

    def _end(
        self, part: Part, event: events.TimePassed | events.StoreFailed | events.RunEnded, now_ms: float
    ) -> list[Action]:
        """End the part early, if the event concerns it."""
        match event:
            case events.TimePassed() if _is_late(part, now_ms):
                return self._fail(part, _deadline_fault(part))
            case events.StoreFailed() if isinstance(part.state, WaitingForCommit | WaitingForLights):
                return self._fail(part, event.fault)
            case events.RunEnded():
                return self._fail(part, event.fault, Verdict.NONE)
        return []

    def _conclude(self, part: Part, result: InspectionResult, now_ms: float) -> list[Action]:
        """Send the computed verdict, unless the deadline has passed."""
        if _is_late(part, now_ms):
            return self._fail(part, _deadline_fault(part))
        return self._finish(part, result, *part.verdict_for(result))

    def _fail(self, part: Part, fault: Fault, verdict: Verdict = Verdict.REJECT) -> list[Action]:
        if isinstance(part.state, WaitingForCommit | WaitingForLights):
            return self._finish(part, part.state.result, verdict, fault.reason)
        self._finished_without_result.append(part)
        return self._finish(part, InspectionResult.from_fault(fault), verdict, fault.reason)

    def _finish(self, part: Part, result: InspectionResult, verdict: Verdict, reason: Reason) -> list[Action]:
        assert not isinstance(part.state, Finished)
        del self._in_progress[part.number]
        frames, part.state = part.state.frames, Finished(result, verdict, reason)
        record = part.record(result, verdict, reason)
        return [events.FinishPart(part, record, frames), events.WriteRecord(record)]


def _needs_commit(part: Part, result: InspectionResult) -> bool:
    """A reject in production need not wait for the disk, unless one of its positions is not a plain reject.

    The records of master parts and captures serve as proof, so they always wait.
    """
    has_other_positions = any(each.is_empty or each.result.verdict != Verdict.REJECT for each in result.positions)
    return result.verdict != Verdict.REJECT or has_other_positions or part.purpose != "production"


def _is_late(part: Part, now_ms: float) -> bool:
    return now_ms > part.deadline_ms


def _missing_camera(part: Part) -> str | None:
    if not isinstance(part.state, WaitingForFrames):
        return None
    delivered = {capture.camera for capture in part.state.captures}
    return next((camera for camera in part.loaded_recipe.recipe.cameras if camera not in delivered), None)


def _deadline_fault(part: Part) -> Fault:
    limit_ms = part.loaded_recipe.recipe.deadline_ms
    if camera := _missing_camera(part):
        return Fault(Reason.FRAME_MISSING, f"camera {camera} gave no frame in {limit_ms} ms")
    return Fault(Reason.DEADLINE, f"the verdict was not ready in {limit_ms} ms")


def _late_frame_fault(part: Part, last_frame_ms: float) -> Fault | None:
    """A late frame may show the next part. The PLC cannot notice that, as it checks only the first frame's time."""
    recipe, span_ms = part.loaded_recipe.recipe, last_frame_ms - part.started_ms
    if len(recipe.views) > 1 and part.next_trigger_ms is not None and last_frame_ms >= part.next_trigger_ms:
        return Fault(Reason.SHOT_TOO_LATE, "a frame was taken after the next part's trigger")
    if span_ms > recipe.span_ms:
        return Fault(Reason.SHOT_TOO_LATE, f"a frame was taken after {span_ms:.0f} ms, but span_ms is {recipe.span_ms}")
    return None
