"""The parts in flight: from a trigger, through frames, judgement and record, to one result each."""

from collections import deque
from collections.abc import Callable, Mapping

from station.domain.errors import Fault
from station.domain.frame import CameraFrames, Frame
from station.domain.plc_interface import CLOCK_RANGE, RESULTS_SHOWN, PlcBlock, PlcResult
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.line.tracking.events import Ports
from station.line.tracking.part import Part
from station.line.tracking.stops import ReworkCounter
from station.recipe.loading import LoadedRecipe
from station.store.records.entries import PartPurpose

MAX_IN_FLIGHT = 8

Ended = Callable[[Part, Mapping[str, Frame]], None]
Review = Callable[[InspectionResult], InspectionResult]


class PartTracker:
    """Parts go by the station's own numbers, which never repeat, so a late event cannot meet another part."""

    def __init__(
        self, ports: Ports, clock: Callable[[], float], reworks: ReworkCounter, review_drift: Review, ended: Ended
    ) -> None:
        self._review_drift = review_drift
        self._reworks = reworks
        self._ended = ended
        self._ports = ports
        self._clock = clock
        self._parts: dict[int, Part] = {}
        self._overdue: deque[Part] = deque(maxlen=MAX_IN_FLIGHT)
        self._unexposed: deque[Part] = deque()
        self._count = 0
        self.results: tuple[PlcResult, ...] = ()
        self.last_exposed = 0

    @property
    def is_empty(self) -> bool:
        return not self._parts

    def admit(self, block: PlcBlock, loaded_recipe: LoadedRecipe, obstacle: Fault | None, purpose: PartPurpose) -> Part:
        """The new part, which may have been rejected on the spot."""
        if ahead := self._parts.get(self._count):
            ahead.followed_ms = self._clock()
        self._count += 1
        part = self._parts[self._count] = Part(self._count, block, loaded_recipe, self._clock(), purpose)
        if not part.is_job:
            self._unexposed.append(part)
        if obstacle is None and len(self._parts) > MAX_IN_FLIGHT:
            obstacle = Fault(Reason.OVERLOAD, f"{MAX_IN_FLIGHT} parts are in flight already")
        if obstacle:
            self._close(part, obstacle)
        return part

    def captured(self, number: int, capture: CameraFrames) -> None:
        if (part := self._parts.get(number)) is None:
            return
        part.captures[capture.camera] = capture
        part.exposed_ms = min(shot.first_ms for shot in part.captures.values())
        if fault := capture.fault or self._span_fault(part):
            self._close(part, fault)
        elif part.is_exposed:
            self._note_exposures()
            part.timings["grab"] = self._clock() - part.started_ms
            if part.purpose == "capture":
                self.judged(number, InspectionResult(Verdict.REJECT, Reason.CAPTURED), {})
            else:
                self._ports.inspect(part, part.frames)
            part.lights_unconfirmed = {
                light.controller for view in part.loaded_recipe.recipe.views for light in view.lights
            }
            for controller in part.lights_unconfirmed:
                self._ports.confirm_light(part, controller)

    def lit(self, number: int, controller: str, fault: Fault | None) -> None:
        """A light controller was read back after the part's shots."""
        if (part := self._parts.get(number)) is None:
            return
        part.lights_unconfirmed.discard(controller)
        if fault:
            self._close(part, fault)
        else:
            self._release(part)

    def judged(self, number: int, result: InspectionResult, timings: Mapping[str, float]) -> None:
        part = self._parts.get(number) or next((part for part in self._overdue if part.number == number), None)
        if part is None:
            return
        if part.purpose == "production":
            result = self._review_drift(result)
            result = self._reworks.review(part.announced.part_id, result, part.loaded_recipe.recipe.stops)
        part.judged = result
        part.timings.update(timings, total=self._clock() - part.started_ms)
        # A reject needs no proof, so it does not wait for the disk. A master and a capture prove something.
        waits = part.purpose != "production" or self._needs_record(result)
        if part.offered is None and (not waits or self._is_late(part)):
            self._conclude(part)
        self._ports.record(part.record())

    def recorded(self, number: int) -> None:
        if part := self._parts.get(number):
            part.is_recorded = True
            self._release(part)

    def store_failed(self, fault: Fault) -> None:
        for part in [part for part in self._parts.values() if part.judged]:
            self._close(part, fault)

    def expire(self) -> None:
        for part in [part for part in self._parts.values() if self._is_late(part)]:
            self._close(part, self._lateness(part))

    def drop_all(self, fault: Fault) -> None:
        """The run is over: its parts get a record, and the PLC nothing more."""
        for part in list(self._parts.values()):
            self._close(part, fault, Verdict.NONE)
        self.results, self.last_exposed = (), 0
        self._unexposed.clear()

    def _release(self, part: Part) -> None:
        if part.judged and part.is_recorded and not part.lights_unconfirmed:
            self._conclude(part)

    def _conclude(self, part: Part) -> None:
        if self._is_late(part):
            self._close(part, self._lateness(part))
        else:
            self._offer(part, *part.earned)

    def _note_exposures(self) -> None:
        """In order only. A part that was rejected without its shots may move on too."""
        while self._unexposed and self._unexposed[0].is_exposed:
            self.last_exposed = self._unexposed.popleft().announced.trigger

    def _needs_record(self, result: InspectionResult) -> bool:
        return result.verdict != Verdict.REJECT

    def _is_late(self, part: Part) -> bool:
        return self._clock() > part.deadline_ms

    def _lateness(self, part: Part) -> Fault:
        recipe = part.loaded_recipe.recipe
        if missing := [camera for camera in recipe.cameras if camera not in part.captures]:
            return Fault(Reason.FRAME_MISSING, f"camera {missing[0]} gave no frame in {recipe.deadline_ms} ms")
        return Fault(Reason.DEADLINE, f"no verdict in {recipe.deadline_ms} ms")

    def _span_fault(self, part: Part) -> Fault | None:
        """A later shot may show the next part."""
        last_ms = max(shot.last_ms for shot in part.captures.values())
        # The PLC checks the time of the first shot only.
        if len(part.loaded_recipe.recipe.views) > 1 and part.followed_ms is not None and last_ms >= part.followed_ms:
            return Fault(Reason.SHOT_TOO_LATE, "a shot came after the next part's trigger")
        span = last_ms - part.started_ms
        if span <= part.loaded_recipe.recipe.span_ms:
            return None
        return Fault(
            Reason.SHOT_TOO_LATE, f"a shot came after {span:.0f} ms; span_ms is {part.loaded_recipe.recipe.span_ms}"
        )

    def _close(self, part: Part, fault: Fault, verdict: Verdict = Verdict.REJECT) -> None:
        if part.judged is None:
            part.judged = InspectionResult.from_fault(fault)
            # If inspection still answers, the record gets its judgement beside what was offered.
            self._overdue.append(part)
        self._offer(part, verdict, fault.reason)
        self._ports.record(part.record())

    def _offer(self, part: Part, verdict: Verdict, reason: Reason) -> None:
        del self._parts[part.number]
        frames, part.offered, part.captures = part.frames, (verdict, reason), {}
        self._reworks.add(part.announced.part_id, verdict)
        if verdict != Verdict.NONE and not part.is_job:
            exposed = round(part.triggered_ms if part.exposed_ms is None else part.exposed_ms) % CLOCK_RANGE
            block, recipe = part.announced, part.loaded_recipe.recipe.number
            result = PlcResult(block.trigger, verdict, block.part_id, reason, recipe, exposed)
            self.results = (result, *self.results[: RESULTS_SHOWN - 1])
            self._note_exposures()
        self._ended(part, frames)
