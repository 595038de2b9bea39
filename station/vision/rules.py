"""From measured defects to a verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from station.core.judgement import Decision, Defect, Judgement, Reading, Verdict
from station.core.reasons import Reason
from station.core.recipe import Anomaly, Region, Rule
from station.core.yamlfile import Section
from station.vision.findings import MAX_FINDINGS
from station.vision.seams import overlaps

_SEVERITY = (Verdict.ACCEPT, Verdict.REWORK, Verdict.REJECT)
_SAME_IOU = 0.5
_LIMITS = ("area_px", "area_mm2", "length_px", "length_mm")


def apply_rules(region: Region, defects: Sequence[Defect]) -> Judgement:
    return worst([Judgement(Verdict.ACCEPT, Reason.OK), *_objections(region, defects)])


def too_many_defects(view: str, region: Region) -> Judgement:
    decision = Decision("defect_count", view, region.name)
    detail = f"over {MAX_FINDINGS}, or a tangle too large to measure, in {region.name}"
    return Judgement(Verdict.REJECT, Reason.TOO_MANY_DEFECTS, detail, decision=decision)


def worst(judgements: Sequence[Judgement]) -> Judgement:
    """Reject outranks rework, and a rule outranks doubt; the result keeps every defect."""
    deciding = max(judgements, key=lambda j: (_SEVERITY.index(j.verdict), j.reason != Reason.DOUBT))
    defects = list(deciding.defects)
    for judgement in judgements:
        if judgement.defects and judgement is not deciding:
            defects += [defect for defect in judgement.defects if not _is_repeat(defect, defects)]
    defects.sort(key=lambda defect: -defect.score)
    score = max((j.score for j in judgements if j.score is not None), default=None)
    return replace(deciding, score=score, defects=tuple(defects))


def _is_repeat(defect: Defect, listed: Sequence[Defect]) -> bool:
    """A region that is inspected in several positions of its part may show one defect in each."""
    alike = (
        each for each in listed if (each.view, each.region, each.kind) == (defect.view, defect.region, defect.kind)
    )
    boxes = np.array([each.box for each in (defect, *alike)]).reshape(-1, 2, 2).cumsum(1)
    return len(boxes) > 1 and bool(overlaps(boxes[:1], boxes[1:]).max() > _SAME_IOU)


def as_second_opinion(judgement: Judgement, anomaly: Anomaly, region: Region) -> Judgement:
    """The anomaly model's judgement, its score moved into the region's band for the same verdict."""
    score, accepted_under = judgement.score or 0.0, region.doubt or region.threshold
    if score < anomaly.threshold:
        return replace(judgement, score=score / anomaly.threshold * accepted_under)
    doubtful = region.doubt is not None and judgement.verdict == Verdict.REWORK
    low, high = (accepted_under, math.nextafter(region.threshold, 0)) if doubtful else (region.threshold, 1)
    moved = min(high, low + (high - low) * (score - anomaly.threshold) / (1 - anomaly.threshold))
    if judgement.reason != Reason.DEFECT or judgement.decision is None:
        return replace(judgement, score=moved)
    detail = f"{anomaly.model} scores {score:.3f} in {region.name} (anomaly threshold {anomaly.threshold:g})"
    readings = (Reading("threshold", score, anomaly.threshold),)
    decision = replace(judgement.decision, by="anomaly", number=None, stated=_stated(anomaly), readings=readings)
    return replace(judgement, reason=Reason.ANOMALY, detail=detail, score=moved, decision=decision)


def _objections(region: Region, defects: Sequence[Defect]) -> Iterator[Judgement]:
    rules: list[tuple[int | None, Rule]] = [*enumerate(region.rules, 1)]
    for kind in sorted({defect.kind for defect in defects} - {rule.kind for rule in region.rules}):
        rules.append((None, Rule.model_validate({"class": kind, "verdict": "reject"})))
    for number, rule in rules:
        within = sorted((defect for defect in defects if _within(rule, defect)), key=lambda defect: -defect.score)
        if len(within) < rule.count:
            continue
        defect = within[rule.count - 1]
        if defect.score >= (limit := rule.score or region.threshold):
            verdict, reason = Verdict[rule.verdict.upper()], Reason.DEFECT if number else Reason.NO_RULE
            score = Reading("score" if rule.score else "threshold", defect.score, limit)
        elif region.doubt is not None and defect.score >= region.doubt:
            verdict, reason, score = Verdict.REWORK, Reason.DOUBT, Reading("doubt", defect.score, region.doubt)
        else:
            continue
        label = f"rule {number}" if number else "no rule"
        detail = f"{rule.kind} scores {defect.score:.3f} in {region.name} ({label}{_terms(rule)})"
        yield Judgement(verdict, reason, detail, decision=_decision(number, rule, within, score))


def _decision(number: int | None, rule: Rule, within: Sequence[Defect], score: Reading) -> Decision:
    """By the weakest of the defects that the rule needs."""
    defect = within[rule.count - 1]
    if number is None:
        return Decision("no_rule", defect.view, defect.region, readings=(score,), box=defect.box)
    sizes = [Reading(name, getattr(defect, name), limit) for name in _LIMITS if (limit := getattr(rule, name))]
    count = [Reading("count", sum(each.score >= score.limit for each in within), rule.count)] if rule.count > 1 else []
    return Decision("rule", defect.view, defect.region, number, _stated(rule), (score, *sizes, *count), defect.box)


def _within(rule: Rule, defect: Defect) -> bool:
    return (
        defect.kind == rule.kind
        and (rule.zone is None or rule.zone in defect.zones)
        and all(getattr(rule, name) is None or getattr(defect, name) >= getattr(rule, name) for name in _LIMITS)
    )


def _terms(rule: Rule) -> str:
    terms = rule.model_dump(exclude_defaults=True, exclude={"kind", "verdict"})
    return "".join(f", {name} {value}" for name, value in terms.items())


def _stated(section: Section) -> str:
    return (
        "{" + ", ".join(f"{name}: {value}" for name, value in section.model_dump(exclude_defaults=True).items()) + "}"
    )
