"""Whether the line may judge parts, and if not, why. It does no I/O and is handed its clocks."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from station.domain.errors import Fault, OperationError
from station.domain.plc_interface import Notice, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.domain.status import CalibrationStatus, MasterCheckCause, MasterCheckOutcome
from station.line.commands.jobs import StartJob
from station.line.tracking.drift import DriftMonitor
from station.line.tracking.master_check import MasterChecker, MasterCheckProgress
from station.line.tracking.part import Part
from station.line.tracking.retained_memory import RetainedMemory
from station.line.tracking.stops import RejectCounter
from station.recipe.drift_limits import DriftLimit
from station.recipe.loading import LoadedRecipe
from station.store.records.entries import PartPurpose

log = logging.getLogger(__name__)

_SAVE_DRIFT_EVERY_MS = 60_000


@dataclass(frozen=True)
class ReleaseStatus:
    """What the ledger says of a product. `bar` is what keeps it from running on this station's cameras."""

    released: bool = False
    blocking_fault: Fault | None = None
    limits: tuple[DriftLimit, ...] = ()


class Readiness:
    """`since_ms` is when an obstacle last went, or the purpose of parts changed: no earlier shot can be trusted."""

    def __init__(
        self,
        loaded_recipe: LoadedRecipe,
        release_status: ReleaseStatus,
        memory: RetainedMemory,
        clocks: tuple[Callable[[], float], Callable[[], float]],
        checked: Callable[[MasterCheckProgress, MasterCheckOutcome], None],
    ) -> None:
        self.loaded_recipe, self.release_status, self.memory = loaded_recipe, release_status, memory
        self.faults: dict[str, Fault] = {}
        self.disk_warning = ""
        self.calibrating: CalibrationStatus | None = None
        self.capture: LoadedRecipe | None = None
        self.masters = MasterChecker(loaded_recipe, memory, clocks, self._check_reported)
        self.drift = DriftMonitor(release_status.limits)
        self._streaks = RejectCounter()
        self._checked = checked
        self._clock = clocks[0]
        self.since_ms = self._clock()
        # Setting the devices up for the first recipe is a change like any other.
        self._pauses = 1
        self._drift_saved_ms = self.since_ms
        found = memory.state
        self._is_resumed = (found.recipe, found.version or found.stopped_version) == (
            loaded_recipe.name,
            loaded_recipe.version,
        )
        memory.update(recipe=loaded_recipe.name, version=loaded_recipe.version)
        if found.capture:
            self.end_capture()
        if found.restored:
            self.masters.require_check("restore")

    def resume_counts(self, counted: Sequence[tuple[Verdict, Reason]]) -> None:
        """At the start, go on with the counts from before. A start with another version is a change of recipe."""
        if not self._is_resumed:
            self._count_anew()
            self.save_drift()
            return
        self.drift.restore(self.memory.state.drift)
        for offered in counted:
            self._count_verdict(*offered, self.loaded_recipe)

    def save_drift(self) -> None:
        """Records lack these measures. Saving them with every part would delay the next part's record."""
        self._drift_saved_ms = self._clock()
        if (saved := self.drift.saved()) != self.memory.state.drift:
            self.memory.update(drift=saved)

    @property
    def purpose(self) -> PartPurpose:
        return "master" if self.masters.check else "capture" if self.capture else "production"

    @property
    def camera_recipe(self) -> LoadedRecipe:
        """What the cameras and lights are set up for."""
        return self.capture or self.loaded_recipe

    def state(self) -> tuple[StationState, Fault | None]:
        """With what rejects a trigger on the spot. The first that applies is the one to show."""
        memory = self.memory.state
        if self.faults:
            return StationState.FAULT, next(iter(self.faults.values()))
        if self.calibrating:
            return StationState.CALIBRATING, Fault(Reason.HELD, "a camera is being calibrated")
        if memory.held_by:
            return StationState.HELD, Fault(Reason.HELD, f"held by {memory.held_by}")
        if self.purpose == "production" and (barred := self._production_bar()):
            return barred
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

    def require_fit(self, job: StartJob) -> None:
        """A PLC does these checks on its side: it reads the state and the recipe's number."""
        if obstacle := self.state()[1]:
            raise OperationError("not_ready", f"{obstacle.detail}. {obstacle.reason.remedy}")
        if job.master != (self.purpose == "master"):
            raise OperationError(
                "not_ready", "no master check is running" if job.master else "a master check is running"
            )
        name, version = self.loaded_recipe.name, self.loaded_recipe.version
        if job.recipe not in (None, name) or job.recipe_version not in (None, version):
            raise OperationError("other_recipe", f"the active recipe is {name}, version {version}")

    def notice(self) -> tuple[Notice, str]:
        if (drift := self.drift.drift) and not drift.stop:
            return Notice.DRIFT, drift.detail
        if self.masters.is_soon:
            return Notice.CHECK_SOON, "the master check is due soon"
        return Notice.DISK_LOW if self.disk_warning else Notice.NONE, self.disk_warning

    def warn_of_disk(self, warning: str) -> None:
        self.disk_warning = warning

    def begin_pause(self) -> None:
        self._pauses += 1

    def end_pause(self) -> None:
        self._pauses -= 1
        self.invalidate_earlier_frames()

    def invalidate_earlier_frames(self) -> None:
        self.since_ms = self._clock()

    def activate_recipe(
        self, loaded_recipe: LoadedRecipe, release_status: ReleaseStatus, cause: MasterCheckCause
    ) -> None:
        """The devices are set up for it already."""
        is_new = (loaded_recipe.name, loaded_recipe.version) != (self.loaded_recipe.name, self.loaded_recipe.version)
        if is_new:
            self._count_anew()
        if is_new or release_status.limits != self.release_status.limits:
            self.drift = DriftMonitor(release_status.limits)
            self.save_drift()
        if self.release_status.blocking_fault:
            self.invalidate_earlier_frames()
        self.loaded_recipe, self.release_status = loaded_recipe, release_status
        self.masters.take(loaded_recipe, cause)
        self.memory.update(recipe=loaded_recipe.name, version=loaded_recipe.version)

    def stop(self, reason: Reason, detail: str) -> None:
        if not self.memory.state.stop:
            log.warning("stopped: fault %d, %s. %s", reason, detail, reason.remedy)
            self.memory.update(stop=int(reason), stop_detail=detail)

    def reset(self) -> None:
        """It lifts neither a hold, nor a due or failed check, nor the want of a release."""
        self._count_anew()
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
        """However it ends, the captured product is still coming, and must not meet the active recipe."""
        self.stop(Reason.CAPTURE_ENDED, f"capture {self.memory.state.capture} has ended")
        self.capture = None
        self.memory.update(capture="")

    def count(self, part: Part) -> None:
        """A part has ended, with a result or with its run."""
        assert part.offered and part.judged
        if part.purpose == "master":
            self.masters.add(part)
        elif part.purpose == "production" and part.offered[0] != Verdict.NONE:
            if (drift := self.drift.add(part.judged)) and drift.stop:
                self.stop(Reason.DRIFT, drift.detail)
            self._count_verdict(*part.offered, part.loaded_recipe)
            if self._clock() - self._drift_saved_ms > _SAVE_DRIFT_EVERY_MS:
                self.save_drift()

    def _count_verdict(self, verdict: Verdict, reason: Reason, loaded_recipe: LoadedRecipe) -> None:
        if stop := self._streaks.add(verdict, reason, loaded_recipe.recipe.stops):
            self.stop(stop, stop.meaning.lower())

    def _count_anew(self) -> None:
        self._streaks = RejectCounter()
        self.memory.update(count_number=self.memory.state.count_number + 1)

    def _production_bar(self) -> tuple[StationState, Fault] | None:
        memory, blocking_fault = self.memory.state, self.release_status.blocking_fault
        if memory.stop:
            return StationState.STOPPED, Fault(Reason(memory.stop), memory.stop_detail or "stopped until a reset")
        if blocking_fault and blocking_fault.reason != Reason.MASTERS_DUE:
            return StationState.UNRELEASED, blocking_fault
        due = self.masters.fault or blocking_fault
        return (StationState.MASTERS_DUE, due) if due else None

    def _check_reported(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        if outcome == "passed":
            self.invalidate_earlier_frames()
            if restored := self.memory.state.restored:
                # A stop that the backup itself held still needs its reset.
                lifted = {"stop": 0, "stop_detail": ""} if self.memory.state.stop_detail == restored else {}
                self.memory.update(restored="", **lifted)
            # The ledger confirms the release a moment later, and a PLC would take that moment for a failed check.
            if self.release_status.blocking_fault and self.release_status.blocking_fault.reason == Reason.MASTERS_DUE:
                self.release_status = replace(self.release_status, blocking_fault=None)
        self._checked(check, outcome)
