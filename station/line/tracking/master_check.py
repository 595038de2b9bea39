"""Master parts: when a check is due, and whether it passes. No I/O, and both clocks are handed in."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import cast

from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.domain.status import STATION_ACTOR, Actor, MasterCheckCause, MasterCheckOutcome, MasterResult, MasterStatus
from station.line.tracking.part import Part
from station.line.tracking.retained_memory import RetainedMemory
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import MasterPart
from station.system.timestamps import stored_time

_STEP_S = 1
_NOTE_EVERY_S = 60
_LONG_AGO_S = 1e9
_SOON_SHARE, _SOON_S = 0.1, 600
_WHY: dict[MasterCheckCause, str] = {
    "changeover": "the recipe has changed",
    "calibration": "the camera was calibrated",
    "interval": "the time for the next check has come",
    "interrupted": "the last check was not finished",
    "restore": "the station was restored from a backup",
}


@dataclass
class MasterCheckProgress:
    """`fed` holds the station's number for each master's part, in the recipe's order. `reports` counts its tellings."""

    actor: Actor
    loaded_recipe: LoadedRecipe
    due_before: str = ""
    fed: list[int] = field(default_factory=list)
    results: dict[int, MasterResult] = field(default_factory=dict)
    reports: int = 0

    @property
    def ordered_results(self) -> tuple[MasterResult, ...]:
        return tuple(self.results[number] for number in self.fed if number in self.results)

    @property
    def failure(self) -> str:
        return "; ".join(f"{each.name}: {each.detail}" for each in self.ordered_results if not each.passed)


class MasterChecker:
    """The age of the last good check grows with whichever clock has gone further, so no step can put a check off.

    A check is reported as it ends, but a failed one at once and with each later result: the line may not see its end.
    """

    def __init__(
        self,
        loaded_recipe: LoadedRecipe,
        memory: RetainedMemory,
        clocks: tuple[Callable[[], float], Callable[[], float]],
        report: Callable[[MasterCheckProgress, MasterCheckOutcome], None],
    ) -> None:
        self._memory = memory
        self._clock, self._time_of_day = clocks
        self._report = report
        self._looked = self._clock() / 1000, self._time_of_day()
        away_s = self._looked[1] - memory.state.masters_noted
        self._age_s = memory.state.masters_age_s + (max(0, away_s) if away_s > -_STEP_S else _LONG_AGO_S)
        self._results: tuple[MasterResult, ...] = ()
        self.check: MasterCheckProgress | None = None
        self.take(loaded_recipe, "changeover")

    def take(self, loaded_recipe: LoadedRecipe, cause: MasterCheckCause) -> None:
        """A check vouches for one version only."""
        self._loaded_recipe, self._plan = loaded_recipe, loaded_recipe.recipe.masters
        self.failure: str = json.loads(self._memory.state.masters_failures).get(loaded_recipe.name, "")
        before = self._memory.state.masters_for
        if before.rpartition(" ")[0] != loaded_recipe.name:
            self._results = ()
            self._memory.update(masters_due=cause, masters_good="")
        if before != (now := f"{loaded_recipe.name} {loaded_recipe.version}"):
            self._memory.update(masters_for=now)
            self.require_check(cause)

    def require_check(self, cause: MasterCheckCause) -> None:
        self._memory.update(masters_due=cause)

    @property
    def due(self) -> MasterCheckCause | None:
        if self._plan is None:
            return None
        return "failed" if self.failure else cast(MasterCheckCause, self._memory.state.masters_due) or None

    @property
    def fault(self) -> Fault | None:
        if self.due == "failed":
            return Fault(Reason.MASTERS_FAILED, self.failure)
        return Fault(Reason.MASTERS_DUE, _WHY[self.due]) if self.due else None

    @property
    def seconds_left(self) -> int | None:
        if self._plan is None:
            return None
        return 0 if self.due else math.ceil(max(0, 60 * self._plan.interval_minutes - self._age_s))

    @property
    def is_soon(self) -> bool:
        soon_s = min(_SOON_S, _SOON_SHARE * 60 * self._plan.interval_minutes) if self._plan else 0
        return 0 < (self.seconds_left or 0) <= soon_s

    def tick(self) -> None:
        if self._plan is None:
            return
        before, self._looked = self._looked, (self._clock() / 1000, self._time_of_day())
        passed_s = self._looked[0] - before[0]
        step_s = self._looked[1] - before[1] - passed_s
        # A PC that was suspended looks like a step forward.
        self._age_s += passed_s + (step_s if step_s > _STEP_S else 0)
        if abs(step_s) > _STEP_S or self._age_s - self._memory.state.masters_age_s > _NOTE_EVERY_S:
            self._memory.update(masters_age_s=self._age_s, masters_noted=self._looked[1])
        if not self.due and self.seconds_left == 0:
            self.require_check("interval")
            self._tell(MasterCheckProgress(STATION_ACTOR, self._loaded_recipe), "overdue")

    def begin(self, actor: Actor) -> None:
        """From here on a master may be on the belt, so neither a crash nor a cancel may leave the line ready."""
        self.tick()
        self.check = MasterCheckProgress(actor, self._loaded_recipe, self.due or "")
        self.require_check(cast(MasterCheckCause, self._memory.state.masters_due) or "interrupted")

    def feed(self, part: int) -> None:
        if self.check and self._next():
            self.check.fed.append(part)

    def add(self, part: Part) -> None:
        if not (self.check and self._plan and part.number in self.check.fed):
            return
        self.check.results[part.number] = _result(self._plan.parts[self.check.fed.index(part.number)], part)
        if self.check.failure:
            self._note_failure(self.check.failure)
            self._tell(self.check, "failed")
        if len(self.check.results) == len(self._plan.parts):
            self.end()

    def end(self) -> None:
        """Before its last master this cancels the check, and one stays due. No master may be in flight."""
        assert self.check and self._plan
        self.tick()
        check, self.check = self.check, None
        self._results = check.ordered_results or self._results
        if check.failure:
            return
        if is_whole := len(check.results) == len(self._plan.parts):
            self._age_s, now = 0, self._looked[1]
            good = stored_time(datetime.fromtimestamp(now, UTC))
            self._note_failure("")
            self._memory.update(masters_due="", masters_good=good, masters_age_s=0, masters_noted=now)
        self._tell(check, "passed" if is_whole else "cancelled")

    def status(self) -> MasterStatus | None:
        if self._plan is None:
            return None
        return MasterStatus(
            names=tuple(master.name for master in self._plan.parts),
            load=self._next(),
            due=cast(MasterCheckCause, self.check.due_before) or None if self.check else self.due,
            seconds_left=self.seconds_left,
            last_good=self._memory.state.masters_good or None,
            failure=self.failure,
            results=self.check.ordered_results if self.check else self._results,
        )

    def _tell(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        check.reports += 1
        self._report(check, outcome)

    def _note_failure(self, failure: str) -> None:
        self.failure = failure
        failures = json.loads(self._memory.state.masters_failures) | {self._loaded_recipe.name: failure}
        self._memory.update(masters_failures=json.dumps({name: why for name, why in failures.items() if why}))

    def _next(self) -> str | None:
        waiting = self._plan.parts[len(self.check.fed) :] if self.check and self._plan else ()
        return waiting[0].name if waiting else None


def _result(master: MasterPart, part: Part) -> MasterResult:
    """A bad master must be rejected for its defect: a station that sees nothing rejects it too."""
    assert part.judged and part.offered
    judged, offered_reason = part.judged, part.offered[1]
    reason = offered_reason if offered_reason.is_fault else judged.reason
    problem = ""
    if reason.is_fault:
        problem = f"it could not be judged (fault {reason:d}, {reason.slug})"
    elif judged.verdict.slug != master.verdict:
        problem = f"it must get {master.verdict}, and got {judged.verdict.slug}"
    elif master.kind and master.kind not in {defect.kind for defect in judged.defects}:
        problem = f"no {master.kind} was found on it"
    verdict = "reject" if reason.is_fault else judged.verdict.slug
    return MasterResult(master.name, master.verdict, verdict, reason.slug, not problem, problem)
