"""Turning what the tools found into a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from station.domain import (
    ACCEPTED,
    Code,
    Decision,
    Defect,
    Fault,
    InspectionResult,
    Measurement,
    ReachedLimit,
    Reason,
    Verdict,
)
from station.vision.findings.joining import box_ious
from station.vision.inspected_region import InspectedRegion
from station.vision.tools.tool import ToolResult

_SAME_DEFECT_IOU = 0.5


def apply_limits(found: ToolResult, region: InspectedRegion) -> InspectionResult:
    """The worst verdict from one tool's rules, from its other defects and from its measurements."""
    measurements = tuple(replace(each, view=region.view.name, region=region.name) for each in found.measurements)
    results = [*_without_rules(found.defects, region), *_out_of_tolerance(measurements, found.remark)]
    if measurements or results or found.codes:
        own = replace(found.by_rules or ACCEPTED, measurements=measurements, codes=found.codes)
        return combine_results([own, *results])
    if not found.by_rules:
        raise Fault(Reason.INTERNAL_ERROR, "A tool gave no result, so the region has not been inspected.")
    return found.by_rules


def combine_results(results: Sequence[InspectionResult]) -> InspectionResult:
    """The result with the worst verdict, together with the defects and measurements of all results."""
    deciding = max(results, key=lambda result: result.severity)
    defects = list(deciding.defects)
    for result in results:
        if result.defects and result is not deciding:
            defects += [defect for defect in result.defects if not _is_listed(defect, defects)]
    # Equal scores keep the order of the regions, so the list is the same however the regions are shared out.
    order = {id(defect): n for n, result in enumerate(results) for defect in result.defects}
    defects.sort(key=lambda defect: (-defect.score, order[id(defect)]))
    score = max((result.score for result in results if result.score is not None), default=None)
    measurements, codes = _worst_measurements(results), _worst_codes(results)
    return replace(deciding, score=score, defects=tuple(defects), measurements=measurements, codes=codes)


def _without_rules(defects: Sequence[Defect], region: InspectedRegion) -> Iterator[InspectionResult]:
    if defects:
        decision = Decision("no_rule", region.view.name, region.name, box=defects[0].box)
        detail = f"{Verdict.REJECT.phrase}: {defects[0].kind} in {region.name}, score {defects[0].score:.2f} (no rule)"
        yield InspectionResult(Verdict.REJECT, Reason.NO_RULE, detail, defects=tuple(defects), decision=decision)


def _out_of_tolerance(measurements: Sequence[Measurement], remark: str) -> Iterator[InspectionResult]:
    for each in (each for each in measurements if not each.ok):
        stated = f"{each.name}: {each.low:g} to {each.high:g} {each.unit}"
        decision = Decision("measurement", each.view, each.region, stated=stated)
        outcome = "could not be measured"
        if (value := each.finite_value) is not None:
            reached = ReachedLimit(each.name, value, each.low if value < each.low else each.high)
            decision = replace(decision, readings=(reached,))
            amount = f"counts {reached.shown}" if each.unit == "count" else f"measures {reached.shown} {each.unit}"
            outcome = f"{amount}, {'lower' if value < each.low else 'upper'} limit {reached.limit:g}"
        verdict = Verdict.REWORK if each.needs_rework else Verdict.REJECT
        detail = f"{verdict.phrase}: {each.name} in {each.region} {outcome}" + (f" ({remark})" if remark else "")
        yield InspectionResult(verdict, Reason.OUT_OF_TOLERANCE, detail, decision=decision)


def _worst_measurements(results: Sequence[InspectionResult]) -> tuple[Measurement, ...]:
    """A symmetric part is measured in each orientation. The first of the worst values stands for all of them."""
    worst: dict[tuple[str, str, str], Measurement] = {}
    for each in (each for result in results for each in result.measurements):
        key = each.view, each.region, each.name
        if key not in worst or (each.ok, each.needs_rework) < (worst[key].ok, worst[key].needs_rework):
            worst[key] = each
    return tuple(worst.values())


def _worst_codes(results: Sequence[InspectionResult]) -> tuple[Code, ...]:
    worst: dict[tuple[str, str, str], Code] = {}
    for each in (each for result in results for each in result.codes):
        key = each.view, each.region, each.name
        if key not in worst or each.ok < worst[key].ok:
            worst[key] = each
    return tuple(worst.values())


def _is_listed(defect: Defect, listed: Sequence[Defect]) -> bool:
    """A region that is inspected in several orientations may show the same defect in each of them."""
    key = defect.view, defect.region, defect.kind
    boxes = [defect.box, *(each.box for each in listed if (each.view, each.region, each.kind) == key)]
    corners = np.array(boxes).reshape(-1, 2, 2).cumsum(1)
    return len(corners) > 1 and bool(box_ious(corners[:1], corners[1:]).max() > _SAME_DEFECT_IOU)
