"""From the frames of a trigger to its positions, and from the results of their regions back to one result."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from station.domain import Fault, Frame, InspectionResult, Position, Reason, Verdict
from station.inspection.region_plan import RegionPlan, RegionTask
from station.inspection.view_comparison import ViewComparison
from station.vision.positions import WHOLE_FRAME, FoundPosition
from station.vision.tools import combine_results

_NOT_FOUND = (Reason.NO_PART, Reason.PART_CUT_OFF, Reason.EXTRA_PART)


class TriggerPositions:
    """The positions that the frames of one trigger show. A recipe without positions has one: the whole frame."""

    def __init__(self, plans: Sequence[RegionPlan], frames: Mapping[str, Frame]) -> None:
        self._plans = plans
        self._views = {plan.view.name: plan for plan in plans}
        if missing := [view for view in self._views if view not in frames]:
            raise Fault(Reason.FRAME_MISSING, f"There is no frame for view {missing[0]}.")
        self._frames, self._found = {}, {}
        for name, plan in self._views.items():
            self._frames[name] = Frame(pixels := plan.view.pixels_of(frames[name].pixels))
            self._found[name] = plan.view.find_positions(pixels, plan.shading)

    def tasks(self, plc_serial: str | None) -> list[RegionTask]:
        """Each region of each position that holds something to inspect."""
        return [
            RegionTask(plan, position, self._frames[plan.view.name], plc_serial)
            for plan in self._plans
            for position in self._found[plan.view.name]
            if position.result is None
        ]

    def combine(
        self, inspected: Iterable[tuple[RegionTask, InspectionResult]], views: ViewComparison
    ) -> InspectionResult:
        """The trigger's result. It raises a fault if a bad picture is the reason why a tray shows no part."""
        by_name: dict[str, list[InspectionResult]] = defaultdict(list)
        for task, result in inspected:
            by_name[task.position.name].append(_in_nest(task, result) if task.plan.view.nests else result)
        if WHOLE_FRAME.name in by_name:
            return views.reject_repeated(_combine_regions(by_name[WHOLE_FRAME.name]))

        shown: dict[str, dict[str, FoundPosition]] = defaultdict(dict)
        for view, position in ((view, each) for view, found in self._found.items() for each in found):
            shown[position.name][view] = position
        positions = []
        for number, (name, by_view) in enumerate(shown.items(), 1):
            result = _combine_regions([*_not_inspected(by_view), *by_name[name]])
            first = next(iter(by_view.values()))
            result = views.reject_repeated(result)
            boxes = {view: position.box for view, position in by_view.items()}
            positions.append(Position(number, name, first.box, result, first.centre, first.angle, boxes))
        tray = InspectionResult.of_positions(self._unless_object_outside(positions))
        for name in self._views.keys() - {metrics.view for metrics in tray.image_metrics}:
            if nests := self._views[name].view.nests:
                nests.require_clear_frame(self._frames[name].pixels)
        return tray

    def _unless_object_outside(self, positions: list[Position]) -> list[Position]:
        """A part outside the nests is not inspected, so nothing in that tray may pass. The findings are kept."""
        try:
            for name, plan in self._views.items():
                if plan.view.nests and not any(each.result.reason.is_fault for each in positions):
                    plan.view.nests.require_nothing_outside(self._frames[name].pixels)
        except Fault as fault:
            failed = InspectionResult.from_fault(fault)
            return [
                replace(each, result=_combine_regions([failed, each.result]))
                if each.result.verdict != Verdict.REJECT
                else each
                for each in positions
            ]
        return positions


def _in_nest(task: RegionTask, result: InspectionResult) -> InspectionResult:
    """The nest is not empty. So if the picture is good and the locator finds no part, the nest holds a wrong one."""
    if result.reason not in _NOT_FOUND:
        return result
    if fault := task.position.fault_if_not_found:
        return replace(fault, decision=result.decision)
    problem = f"nest {task.position.name} holds something that is not the part, or the part does not lie as it should"
    return InspectionResult(Verdict.REJECT, Reason.WRONG_PART, f"Rejected: {problem}. {result.detail}")


def _not_inspected(by_view: Mapping[str, FoundPosition]) -> list[InspectionResult]:
    """The results of the views in which there was nothing to inspect. A nest is empty only if all its views agree."""
    results = {view: position.result for view, position in by_view.items() if position.result}
    empty = [view for view, result in results.items() if result.reason == Reason.EMPTY_NEST]
    if not empty or len(results) == len(by_view):
        return list(results.values())
    other = next(view for view in by_view if view not in results)
    detail = f"Rejected: nest {by_view[other].name} looks empty in view {empty[0]}, but not in view {other}"
    return [InspectionResult(Verdict.REJECT, Reason.WRONG_PART, detail), *results.values()]


def _combine_regions(results: Sequence[InspectionResult]) -> InspectionResult:
    """The first fault decides, or else the worst verdict. What the other regions found is kept in both cases."""
    if len(results) == 1:
        return results[0]
    combined = combine_results(results)
    metrics = tuple(each for result in results for each in result.image_metrics)
    return replace(combined, score=None if combined.reason.is_fault else combined.score, image_metrics=metrics)
