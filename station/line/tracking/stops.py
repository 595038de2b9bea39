"""Counting verdicts: when the line must stop for a person, and when a part has been reworked enough."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from station.domain import InspectionResult, ReachedLimit, Reason, Verdict
from station.recipe import StopLimits

REMEMBERED_IDS = 100_000


def parts_needed_for_stops(stops: StopLimits) -> int:
    """How many of the last parts can matter for a stop."""
    return max(stops.rejects_in_a_row or 0, stops.reject_rate.parts if stops.reject_rate else 0)


class RejectCounter:
    """Counts the rejects among the inspected parts. A device's fault clears by itself, so it does not count."""

    def __init__(self) -> None:
        self._in_a_row = 0
        self._window: deque[bool] = deque()
        self._in_window = 0

    def add(self, verdict: Verdict, reason: Reason, stops: StopLimits) -> Reason | None:
        if reason >= Reason.GRAB_FAILED:
            return None
        rejected = verdict == Verdict.REJECT
        self._in_a_row = self._in_a_row + 1 if rejected else 0
        if stops.rejects_in_a_row and self._in_a_row >= stops.rejects_in_a_row:
            return Reason.REJECTS_IN_A_ROW
        if rate := stops.reject_rate:
            self._window.append(rejected)
            self._in_window += rejected
            while len(self._window) > rate.parts:
                self._in_window -= self._window.popleft()
            if 100 * self._in_window > rate.percent * rate.parts:
                return Reason.REJECT_RATE
        return None


class ReworkCounter:
    """Counts how often each part ID has gone to rework since it was last accepted. ID 0 means that there is no ID."""

    def __init__(self, history: Iterable[tuple[int, Verdict]] = ()) -> None:
        self._counts: dict[int, int] = {}
        for part_id, verdict in history:
            self.add(part_id, verdict)

    def add(self, part_id: int, verdict: Verdict) -> None:
        if verdict == Verdict.ACCEPT:
            self._counts.pop(part_id, None)
        elif verdict == Verdict.REWORK and part_id:
            self._counts[part_id] = self._counts.pop(part_id, 0) + 1
            if len(self._counts) > REMEMBERED_IDS:
                del self._counts[next(iter(self._counts))]

    def review(self, part_id: int, result: InspectionResult, stops: StopLimits) -> InspectionResult:
        count = self._counts.get(part_id, 0)
        if result.verdict != Verdict.REWORK or stops.max_reworks is None or count < stops.max_reworks:
            return result
        detail = f"The part was already sent to rework {count} times. {result.detail}"
        if decision := result.decision:
            decision = replace(
                decision, readings=(*decision.readings, ReachedLimit("max_reworks", count, stops.max_reworks))
            )
        return replace(result, verdict=Verdict.REJECT, reason=Reason.REWORK_LIMIT, detail=detail, decision=decision)
