"""Master parts: when a check is due, and whether it passes. It does no I/O, and its clocks are passed in."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import cast

from station.domain import (
    STATION_ACTOR,
    Actor,
    Fault,
    MasterCheckCause,
    MasterCheckOutcome,
    MasterResult,
    MasterStatus,
    Reason,
)
from station.line.tracking.part import Part
from station.line.tracking.retained_memory import RetainedMemory
from station.recipe import LoadedRecipe, MasterPart
from station.system import stored_time

_CLOCK_JUMP_S = 1
_SAVE_EVERY_S = 60
_LONG_AGO_S = 1e9
_SOON_SHARE, _SOON_S = 0.1, 600
_CAUSE_TEXTS: dict[MasterCheckCause, str] = {
    "changeover": "the recipe has changed",
    "calibration": "the camera was calibrated",
    "interval": "the time for the next check has come",
    "interrupted": "the last check was not finished",
    "restore": "the station was restored from a backup",
}


@dataclass
class MasterCheckProgress:
    """One master check. `fed` holds the part numbers in the recipe's order. `reports` counts its reports so far."""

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
    """Knows when the next master check is due, and compares each master part's result with the expected one.

    The age of the last good check follows the faster of the two clocks, so that setting the PC's time cannot delay a
    check. A check is reported when it ends. A failure is reported at once, because the line may stop before the end.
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
        self._last_times = self._clock() / 1000, self._time_of_day()
        stopped_s = self._last_times[1] - memory.state.masters_noted
        self._age_s = memory.state.masters_age_s + (max(0, stopped_s) if stopped_s > -_CLOCK_JUMP_S else _LONG_AGO_S)
        self._results: tuple[MasterResult, ...] = ()
        self.check: MasterCheckProgress | None = None
        self.use_recipe(loaded_recipe, "changeover")

    def use_recipe(self, loaded_recipe: LoadedRecipe, cause: MasterCheckCause) -> None:
        """A check is valid for one recipe version only."""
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
        return Fault(Reason.MASTERS_DUE, _CAUSE_TEXTS[self.due]) if self.due else None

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
        before, self._last_times = self._last_times, (self._clock() / 1000, self._time_of_day())
        passed_s = self._last_times[0] - before[0]
        jump_s = self._last_times[1] - before[1] - passed_s
        # A PC that was suspended looks like a jump forward.
        self._age_s += passed_s + (jump_s if jump_s > _CLOCK_JUMP_S else 0)
        if abs(jump_s) > _CLOCK_JUMP_S or self._age_s - self._memory.state.masters_age_s > _SAVE_EVERY_S:
            self._memory.update(masters_age_s=self._age_s, masters_noted=self._last_times[1])
        if not self.due and self.seconds_left == 0:
            self.require_check("interval")
            self._send_report(MasterCheckProgress(STATION_ACTOR, self._loaded_recipe), "overdue")

    def begin(self, actor: Actor) -> None:
        """From now on a master part may be on the belt, so the line must not be ready after a crash or a cancel."""
        self.tick()
        self.check = MasterCheckProgress(actor, self._loaded_recipe, self.due or "")
        self.require_check(cast(MasterCheckCause, self._memory.state.masters_due) or "interrupted")

    def feed(self, part: int) -> None:
        if self.check and self._next_master():
            self.check.fed.append(part)

    def add(self, part: Part) -> None:
        if not (self.check and self._plan and part.number in self.check.fed):
            return
        self.check.results[part.number] = _master_result(self._plan.parts[self.check.fed.index(part.number)], part)
        if self.check.failure:
            self._save_failure(self.check.failure)
            self._send_report(self.check, "failed")
        if len(self.check.results) == len(self._plan.parts):
            self.end()

    def end(self) -> None:
        """Before the last master part, this cancels the check, and a check stays due. No part may be in progress."""
        assert self.check and self._plan
        self.tick()
        check, self.check = self.check, None
        self._results = check.ordered_results or self._results
        if check.failure:
            return
        if is_complete := len(check.results) == len(self._plan.parts):
            self._age_s, now = 0, self._last_times[1]
            good = stored_time(datetime.fromtimestamp(now, UTC))
            self._save_failure("")
            self._memory.update(masters_due="", masters_good=good, masters_age_s=0, masters_noted=now)
        self._send_report(check, "passed" if is_complete else "cancelled")

    def status(self) -> MasterStatus | None:
        if self._plan is None:
            return None
        return MasterStatus(
            names=tuple(master.name for master in self._plan.parts),
            load=self._next_master(),
            due=cast(MasterCheckCause, self.check.due_before) or None if self.check else self.due,
            seconds_left=self.seconds_left,
            last_good=self._memory.state.masters_good or None,
            failure=self.failure,
            results=self.check.ordered_results if self.check else self._results,
        )

    def _send_report(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        check.reports += 1
        self._report(check, outcome)

    def _save_failure(self, failure: str) -> None:
        self.failure = failure
        failures = json.loads(self._memory.state.masters_failures) | {self._loaded_recipe.name: failure}
        self._memory.update(masters_failures=json.dumps({name: why for name, why in failures.items() if why}))

    def _next_master(self) -> str | None:
        waiting = self._plan.parts[len(self.check.fed) :] if self.check and self._plan else ()
        return waiting[0].name if waiting else None


def _master_result(master: MasterPart, part: Part) -> MasterResult:
    """A bad master part must be rejected for its own defect, because a station that sees nothing rejects it too."""
    # An empty nest must not stand in for a bad master's defect, and a good master may lie alone in its tray.
    result, sent_reason = part.finished.result.without_empty_nests, part.finished.reason
    reason = sent_reason if sent_reason.is_fault else result.reason
    problem = ""
    if reason.is_fault:
        problem = f"it could not be inspected (fault {reason:d}, {reason.slug})"
    elif result.reason == Reason.EMPTY_NEST:
        problem = "the tray was empty"
    elif result.verdict.slug != master.verdict:
        problem = f"it must get {master.verdict}, and got {result.verdict.slug}"
    elif master.kind and master.kind not in {defect.kind for defect in result.defects}:
        problem = f"no {master.kind} was found on it"
    verdict = "reject" if reason.is_fault else result.verdict.slug
    return MasterResult(master.name, master.verdict, verdict, reason.slug, not problem, problem)
