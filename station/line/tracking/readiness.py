"""Whether the line may inspect parts, and if not, why. It does no I/O, and its clocks are passed in."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from station.domain import (
    CalibrationStatus,
    Fault,
    MasterCheckCause,
    MasterCheckOutcome,
    Notice,
    Reason,
    StationState,
    Verdict,
)
from station.line.tracking.drift import DriftMonitor
from station.line.tracking.master_check import MasterChecker, MasterCheckProgress
from station.line.tracking.part import Part
from station.line.tracking.retained_memory import RetainedMemory
from station.line.tracking.stops import RejectCounter
from station.recipe import DriftLimit, LoadedRecipe
from station.store.records import PartPurpose, PartRecord, RetainedState

log = logging.getLogger(__name__)

_SAVE_DRIFT_EVERY_MS = 60_000


@dataclass(frozen=True)
class ReleaseStatus:
    """What the audit database says about a recipe. A `blocking_fault` keeps the recipe from running on this station."""

    released: bool = False
    blocking_fault: Fault | None = None
    limits: tuple[DriftLimit, ...] = ()


class ReadinessListener(Protocol):
    """Receives what must be stored when the line's readiness changes. `Line` implements it."""

    def save_state(self, state: RetainedState) -> None: ...

    def save_master_check(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None: ...


class Readiness:
    """Decides whether the line may inspect parts, from its faults, stops, hold, release and master check.

    A frame from before `frames_valid_from_ms` was taken while the line was not ready, or for another purpose.
    """

    def __init__(
        self,
        loaded_recipe: LoadedRecipe,
        release_status: ReleaseStatus,
        retained: RetainedState,
        listener: ReadinessListener,
        clock: Callable[[], float],
        time_of_day: Callable[[], float],
    ) -> None:
        self.loaded_recipe, self.release_status = loaded_recipe, release_status
        self.memory = memory = RetainedMemory(retained, listener.save_state)
        self.faults: dict[str, Fault] = {}
        self.disk_warning = ""
        self.calibrating: CalibrationStatus | None = None
        self.capture: LoadedRecipe | None = None
        self.masters = MasterChecker(loaded_recipe, memory, (clock, time_of_day), self._report_master_check)
        self.drift = DriftMonitor(release_status.limits)
        self._rejects = RejectCounter()
        self._listener, self._clock = listener, clock
        self.frames_valid_from_ms = self._clock()
        # Setting the devices up for the first recipe is a change like any other.
        self._pauses = 1
        self._drift_saved_ms = self.frames_valid_from_ms
        before = memory.state
        version_before = before.version or before.stopped_version
        self._is_same_version = (before.recipe, version_before) == (loaded_recipe.name, loaded_recipe.version)
        memory.update(recipe=loaded_recipe.name, version=loaded_recipe.version)
        if before.capture:
            self.end_capture()
        if before.restored:
            self.masters.require_check("restore")

    def resume_counts(self, counted: Sequence[tuple[Verdict, Reason]]) -> None:
        """Continue the counts from before a restart, unless the line starts with another recipe version."""
        if not self._is_same_version:
            self._restart_counts()
            self.save_drift()
            return
        self.drift.restore(self.memory.state.drift)
        for verdict, reason in counted:
            self._count_verdict(verdict, reason, self.loaded_recipe)

    def save_drift(self) -> None:
        """The records do not hold the drift values. Saving them with every part would delay the next part's record."""
        self._drift_saved_ms = self._clock()
        if (saved := self.drift.saved()) != self.memory.state.drift:
            self.memory.update(drift=saved)

    @property
    def purpose(self) -> PartPurpose:
        return "master" if self.masters.check else "capture" if self.capture else "production"

    @property
    def camera_recipe(self) -> LoadedRecipe:
        """The recipe for which the cameras and lights are set up."""
        return self.capture or self.loaded_recipe

    def state(self) -> tuple[StationState, Fault | None]:
        """The state, and the fault that would reject a part at once. If several apply, the first one is shown."""
        memory = self.memory.state
        if self.faults:
            return StationState.FAULT, next(iter(self.faults.values()))
        if self.calibrating:
            return StationState.CALIBRATING, Fault(Reason.HELD, "a camera is being calibrated")
        if memory.held_by:
            return StationState.HELD, Fault(Reason.HELD, f"the line is held by {memory.held_by}")
        if self.purpose == "production" and (blocked := self._production_block()):
            return blocked
        if self._pauses:
            return StationState.CHANGING, Fault(Reason.NOT_READY, "the recipe is changing")
        return (
            StationState.CHECKING_MASTERS
            if self.masters.check
            else StationState.CAPTURING
            if self.capture
            else StationState.READY,
            None,
        )

    def notice(self) -> tuple[Notice, str]:
        if (drift := self.drift.drift) and not drift.stop:
            return Notice.DRIFT, drift.detail
        if self.masters.is_soon:
            return Notice.CHECK_SOON, "the master check is due soon"
        return Notice.DISK_LOW if self.disk_warning else Notice.NONE, self.disk_warning

    def begin_pause(self) -> None:
        self._pauses += 1

    def end_pause(self) -> None:
        self._pauses -= 1
        self.invalidate_earlier_frames()

    def invalidate_earlier_frames(self) -> None:
        self.frames_valid_from_ms = self._clock()

    def activate_recipe(
        self, loaded_recipe: LoadedRecipe, release_status: ReleaseStatus, cause: MasterCheckCause
    ) -> None:
        """Call this after the devices have been set up for the recipe."""
        is_new = (loaded_recipe.name, loaded_recipe.version) != (self.loaded_recipe.name, self.loaded_recipe.version)
        if is_new:
            self._restart_counts()
        if is_new or release_status.limits != self.release_status.limits:
            self.drift = DriftMonitor(release_status.limits)
            self.save_drift()
        if self.release_status.blocking_fault:
            self.invalidate_earlier_frames()
        self.loaded_recipe, self.release_status = loaded_recipe, release_status
        self.masters.use_recipe(loaded_recipe, cause)
        self.memory.update(recipe=loaded_recipe.name, version=loaded_recipe.version)

    def stop(self, reason: Reason, detail: str) -> None:
        if not self.memory.state.stop:
            log.warning("stopped: fault %d, %s. %s", reason, detail, reason.remedy)
            self.memory.update(stop=int(reason), stop_detail=detail)

    def reset(self) -> None:
        """End a stop. A hold, a due or failed master check and a missing release all remain."""
        self._restart_counts()
        if self.memory.state.stop == Reason.DRIFT or (self.drift.drift and self.drift.drift.stop):
            self.drift.reset()
            self.save_drift()
        if self.memory.state.stop:
            self.invalidate_earlier_frames()
        self.memory.update(stop=0, stop_detail="", restored="")

    def hold(self, by: str) -> None:
        self.memory.update(held_by=by or "unknown")

    def resume(self) -> None:
        self.memory.update(held_by="")
        self.invalidate_earlier_frames()

    def begin_capture(self, name: str, loaded_recipe: LoadedRecipe) -> None:
        self.capture = loaded_recipe
        self.memory.update(capture=name)

    def end_capture(self) -> None:
        """The line stops, because the captured product is still coming and must not meet the active recipe."""
        self.stop(Reason.CAPTURE_ENDED, f"capture {self.memory.state.capture} has ended")
        self.capture = None
        self.memory.update(capture="")

    def count_part(self, part: Part, record: PartRecord) -> None:
        """Count a finished part towards the master check, or towards the drift limits and the stops."""
        finished = part.finished
        if part.purpose == "master":
            self.masters.add(part)
        elif part.purpose == "production" and finished.verdict != Verdict.NONE:
            if (drift := self.drift.add(finished.result)) and drift.stop:
                self.stop(Reason.DRIFT, drift.detail)
            # Each position counts as a part. An empty nest does not, or a tray that is half full would stop the line.
            for each in record.parts:
                if each.result.reason != Reason.EMPTY_NEST:
                    self._count_verdict(each.sent, each.sent_reason, part.loaded_recipe)
            if self._clock() - self._drift_saved_ms > _SAVE_DRIFT_EVERY_MS:
                self.save_drift()

    def _count_verdict(self, verdict: Verdict, reason: Reason, loaded_recipe: LoadedRecipe) -> None:
        if stop := self._rejects.add(verdict, reason, loaded_recipe.recipe.stops):
            self.stop(stop, stop.meaning.lower())

    def _restart_counts(self) -> None:
        self._rejects = RejectCounter()
        self.memory.update(count_number=self.memory.state.count_number + 1)

    def _production_block(self) -> tuple[StationState, Fault] | None:
        memory, blocking_fault = self.memory.state, self.release_status.blocking_fault
        if memory.stop:
            return StationState.STOPPED, Fault(
                Reason(memory.stop), memory.stop_detail or "the line is stopped until a reset"
            )
        if blocking_fault and blocking_fault.reason != Reason.MASTERS_DUE:
            return StationState.UNRELEASED, blocking_fault
        due = self.masters.fault or blocking_fault
        return (StationState.MASTERS_DUE, due) if due else None

    def _report_master_check(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        if outcome == "passed":
            self.invalidate_earlier_frames()
            if restored := self.memory.state.restored:
                # A stop that was already in the backup still needs its reset.
                cleared = {"stop": 0, "stop_detail": ""} if self.memory.state.stop_detail == restored else {}
                self.memory.update(restored="", **cleared)
            # The audit database confirms the release a moment later. A PLC would take that delay for a failed check.
            if self.release_status.blocking_fault and self.release_status.blocking_fault.reason == Reason.MASTERS_DUE:
                self.release_status = replace(self.release_status, blocking_fault=None)
        self._listener.save_master_check(check, outcome)
