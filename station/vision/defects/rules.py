"""From measured defects to a verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from station.config.yaml_file import Section
from station.domain.reasons import Reason
from station.domain.result import Decision, Defect, InspectionResult, ReachedLimit, Verdict
from station.recipe.schema import AnomalySettings, Region, Rule
from station.vision.defects.measuring import MeasuredDefects
from station.vision.findings.finding import MAX_FINDINGS
from station.vision.findings.seams import box_ious
from station.vision.models.manifest import Manifest

_SEVERITY = (Verdict.ACCEPT, Verdict.REWORK, Verdict.REJECT)
_SAME_IOU = 0.5


def apply_rules(view: str, region: Region, measured: MeasuredDefects, manifest: Manifest) -> InspectionResult:
    """Where joined pieces decide the verdict, the result lists the whole defect in their place."""
    deciding = max([InspectionResult(Verdict.ACCEPT, Reason.OK), *_objections(region, measured, manifest)], key=_rank)
    defects = dict(enumerate(measured.defects))
    for group in measured.groups:
        if any(defect is group.whole for defect in deciding.defects):
            defects = {n: each for n, each in defects.items() if n not in group.pieces} | {-1: group.whole}
    if measured.overflowed and deciding.verdict != Verdict.REJECT:
        deciding = _too_many_defects(view, region)
    return replace(deciding, defects=tuple(defects.values()))


def _too_many_defects(view: str, region: Region) -> InspectionResult:
    decision = Decision("defect_count", view, region.name)
    detail = f"over {MAX_FINDINGS}, or a tangle too large to measure, in {region.name}"
    return InspectionResult(Verdict.REJECT, Reason.TOO_MANY_DEFECTS, detail, decision=decision)


def combine_results(results: Sequence[InspectionResult]) -> InspectionResult:
    """Reject outranks rework, and a rule outranks doubt; the result keeps every defect."""
    deciding = max(results, key=_rank)
    defects = list(deciding.defects)
    for result in results:
        if result.defects and result is not deciding:
            defects += [defect for defect in result.defects if not _is_repeat(defect, defects)]
    # Equal scores keep the order of the regions, so that two lanes give the same list as one.
    order = {id(defect): n for n, result in enumerate(results) for defect in result.defects}
    defects.sort(key=lambda defect: (-defect.score, order[id(defect)]))
    score = max((j.score for j in results if j.score is not None), default=None)
    return replace(deciding, score=score, defects=tuple(defects))


def _rank(result: InspectionResult) -> tuple[int, bool]:
    return _SEVERITY.index(result.verdict), result.reason != Reason.DOUBT


def _is_repeat(defect: Defect, listed: Sequence[Defect]) -> bool:
    """A region that is inspected in several positions of its part may show one defect in each."""
    alike = (
        each for each in listed if (each.view, each.region, each.kind) == (defect.view, defect.region, defect.kind)
    )
    boxes = np.array([each.box for each in (defect, *alike)]).reshape(-1, 2, 2).cumsum(1)
    return len(boxes) > 1 and bool(box_ious(boxes[:1], boxes[1:]).max() > _SAME_IOU)


def as_second_opinion(result: InspectionResult, anomaly: AnomalySettings, region: Region) -> InspectionResult:
    """The anomaly model's judgement, its score moved into the region's band for the same verdict."""
    score, accepted_under = result.score or 0.0, region.doubt or region.threshold
    if score < anomaly.threshold:
        return replace(result, score=score / anomaly.threshold * accepted_under)
    doubtful = region.doubt is not None and result.verdict == Verdict.REWORK
    low, high = (accepted_under, math.nextafter(region.threshold, 0)) if doubtful else (region.threshold, 1)
    moved = min(high, low + (high - low) * (score - anomaly.threshold) / (1 - anomaly.threshold))
    if result.reason != Reason.DEFECT or result.decision is None:
        return replace(result, score=moved)
    detail = f"{anomaly.model} scores {score:.3f} in {region.name} (anomaly threshold {anomaly.threshold:g})"
    readings = (ReachedLimit("threshold", score, anomaly.threshold),)
    decision = replace(result.decision, by="anomaly", number=None, stated=_stated(anomaly), readings=readings)
    return replace(result, reason=Reason.ANOMALY, detail=detail, score=moved, decision=decision)


def _objections(region: Region, measured: MeasuredDefects, manifest: Manifest) -> Iterator[InspectionResult]:
    for number, rule in enumerate(region.rules, 1):
        if rule.verdict != "accept":
            limits = _guarded(rule, manifest)
            yield from _objection(region, number, rule, limits, _described(rule, limits, measured))
    for kind in sorted({defect.kind for defect in measured.unruled}):
        rule = Rule.model_validate({"class": kind, "verdict": "reject"})
        yield from _objection(region, None, rule, {}, [defect for defect in measured.unruled if defect.kind == kind])


def _guarded(rule: Rule, manifest: Manifest) -> dict[str, float]:
    """The least that the model may measure of a defect at each of the rule's limits on size."""
    return {name: limit * manifest.size_ratio_of(rule.kind, area="area" in name) for name, limit in rule.sizes.items()}


def _reaches(defect: Defect, limits: Mapping[str, float]) -> bool:
    return all(getattr(defect, name) >= limit for name, limit in limits.items())


def describes(rule: Rule, limits: Mapping[str, float], defect: Defect) -> bool:
    """Whether the defect has the rule's class and zone, and reaches these limits on size."""
    return defect.kind == rule.kind and (rule.zone is None or rule.zone in defect.zones) and _reaches(defect, limits)


def _described(rule: Rule, limits: Mapping[str, float], measured: MeasuredDefects) -> list[Defect]:
    """The defects that reach the rule's sizes in its zone, or may reach them beyond the region's edge.

    A group counts as one, unless more of its pieces count by themselves. So joining never lowers a count.
    """

    def fits(defect: Defect) -> bool:
        return describes(rule, {} if defect in measured.cut_off else limits, defect)

    found = {n: defect for n, defect in enumerate(measured.defects) if fits(defect)}
    for group in measured.groups if limits else ():
        if fits(group.whole):
            strongest = max(group.pieces, key=lambda n: (n in found, measured.defects[n].score))
            if strongest not in found or found[strongest].score < group.whole.score:
                found[strongest] = group.whole
    return list(found.values())


def _objection(
    region: Region, number: int | None, rule: Rule, limits: Mapping[str, float], within: list[Defect]
) -> Iterator[InspectionResult]:
    """The weakest of the defects that the rule needs decides, and is the judgement's only defect."""
    if len(within) < rule.count:
        return
    defect = sorted(within, key=lambda defect: -defect.score)[rule.count - 1]
    if defect.score >= (limit := rule.score or region.threshold):
        verdict, reason = Verdict[rule.verdict.upper()], Reason.DEFECT if number else Reason.NO_RULE
        score = ReachedLimit("score" if rule.score else "threshold", defect.score, limit)
    elif region.doubt is not None and defect.score >= region.doubt:
        verdict, reason, score = Verdict.REWORK, Reason.DOUBT, ReachedLimit("doubt", defect.score, region.doubt)
    else:
        return
    readings = [score]
    for name, limit in rule.sizes.items():
        if (size := getattr(defect, name)) >= limits[name]:
            readings.append(ReachedLimit(name, size, limit if size >= limit else round(limits[name], 6)))
    if rule.count > 1:
        readings.append(ReachedLimit("count", sum(each.score >= score.limit for each in within), rule.count))
    decision = Decision("no_rule", defect.view, defect.region, readings=tuple(readings), box=defect.box)
    if number:
        label = f"rule {number}{_terms(rule)}"
        decision = replace(decision, by="rule", number=number, stated=_stated(rule))
        if not _reaches(defect, limits):
            label += ", size unknown because it reaches the region's edge"
        elif not _reaches(defect, rule.sizes):
            label += ", within the model's measuring error"
    else:
        label = "no rule outside its zones" if any(each.kind == rule.kind for each in region.rules) else "no rule"
    detail = f"{rule.kind} scores {defect.score:.3f} in {region.name} ({label})"
    yield InspectionResult(verdict, reason, detail, defects=(defect,), decision=decision)


def _terms(rule: Rule) -> str:
    terms = rule.model_dump(exclude_defaults=True, exclude={"kind", "verdict"})
    return "".join(f", {name} {value}" for name, value in terms.items())


def _stated(section: Section) -> str:
    return (
        "{" + ", ".join(f"{name}: {value}" for name, value in section.model_dump(exclude_defaults=True).items()) + "}"
    )
