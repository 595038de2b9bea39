"""Counting verdicts: when the line must stop for a person, and when a part has been reworked enough."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from station.domain import InspectionResult, ReachedLimit, Reason, Verdict
from station.recipe import Recipe, StopLimits
from station.store.records import PartName, PartRecord, part_name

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
    """Counts how often each part has gone to rework since it was last accepted. A part with the name 0 is left out."""

    def __init__(self, history: Iterable[tuple[PartName, Verdict]] = ()) -> None:
        self._counts: dict[PartName, int] = {}
        for name, verdict in history:
            self._add(name, verdict)

    def add_record(self, record: PartRecord) -> None:
        for number, part in enumerate(record.parts, 1):
            nest = number if record.result.positions else 0
            self._add(part_name(record.part_id, nest, part.result.serial), part.sent)

    def review(self, part_id: int, result: InspectionResult, recipe: Recipe) -> InspectionResult:
        """The result, with a reject in the place of each rework that would be one too many."""
        if (limit := recipe.stops.max_reworks) is None:
            return result
        if not result.positions:
            return self._limited(part_name(part_id, 0, result.serial), result, limit)
        # Loose parts have no fixed places, so only a serial can name them.
        tray_id = part_id if recipe.nest_names else 0
        positions = [
            replace(each, result=self._limited(part_name(tray_id, each.number, each.result.serial), each.result, limit))
            for each in result.positions
        ]
        is_changed = any(position.result.reason == Reason.REWORK_LIMIT for position in positions)
        return InspectionResult.of_positions(positions) if is_changed else result

    def _add(self, name: PartName, verdict: Verdict) -> None:
        if verdict == Verdict.ACCEPT:
            self._counts.pop(name, None)
        elif verdict == Verdict.REWORK and name:
            self._counts[name] = self._counts.pop(name, 0) + 1
            if len(self._counts) > REMEMBERED_IDS:
                del self._counts[next(iter(self._counts))]

    def _limited(self, name: PartName, result: InspectionResult, limit: int) -> InspectionResult:
        count = self._counts.get(name, 0)
        if result.verdict != Verdict.REWORK or count < limit:
            return result
        detail = f"The part was already sent to rework {count} times. {result.detail}"
        if decision := result.decision:
            decision = replace(decision, readings=(*decision.readings, ReachedLimit("max_reworks", count, limit)))
        return replace(result, verdict=Verdict.REJECT, reason=Reason.REWORK_LIMIT, detail=detail, decision=decision)
