"""From measured defects to a verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from station.core.judgement import Defect, Judgement, Verdict
from station.core.reasons import Reason
from station.core.recipe import Anomaly, Region, Rule

_SEVERITY = (Verdict.ACCEPT, Verdict.REWORK, Verdict.REJECT)
_LIMITS = ("area_px", "area_mm2", "length_px", "length_mm")


def apply_rules(region: Region, defects: Sequence[Defect]) -> Judgement:
    return worst([Judgement(Verdict.ACCEPT, Reason.OK), *_objections(region, defects)])


def worst(judgements: Sequence[Judgement]) -> Judgement:
    """Reject outranks rework, and a rule outranks doubt; the result keeps every defect."""
    deciding = max(judgements, key=lambda j: (_SEVERITY.index(j.verdict), j.reason != Reason.DOUBT))
    defects = sorted((defect for j in judgements for defect in j.defects), key=lambda defect: -defect.score)
    score = max((j.score for j in judgements if j.score is not None), default=None)
    return replace(deciding, score=score, defects=tuple(defects))


def as_second_opinion(judgement: Judgement, anomaly: Anomaly, region: Region) -> Judgement:
    """The anomaly model's judgement, its score moved into the region's band for the same verdict."""
    score, accepted_under = judgement.score or 0.0, region.doubt or region.threshold
    if score < anomaly.threshold:
        return replace(judgement, score=score / anomaly.threshold * accepted_under)
    doubtful = region.doubt is not None and judgement.verdict == Verdict.REWORK
    low, high = (accepted_under, math.nextafter(region.threshold, 0)) if doubtful else (region.threshold, 1)
    moved = min(high, low + (high - low) * (score - anomaly.threshold) / (1 - anomaly.threshold))
    if judgement.reason != Reason.DEFECT:
        return replace(judgement, score=moved)
    detail = f"{anomaly.model} scores {score:.3f} in {region.name} (anomaly threshold {anomaly.threshold:g})"
    return replace(judgement, reason=Reason.ANOMALY, detail=detail, score=moved)


def _objections(region: Region, defects: Sequence[Defect]) -> Iterator[Judgement]:
    rules = [(rule, Reason.DEFECT, f"rule {n}") for n, rule in enumerate(region.rules, 1)]
    for kind in sorted({defect.kind for defect in defects} - {rule.kind for rule in region.rules}):
        rules.append((Rule.model_validate({"class": kind, "verdict": "reject"}), Reason.NO_RULE, "no rule"))
    for rule, reason, label in rules:
        scores = sorted((defect.score for defect in defects if _within(rule, defect)), reverse=True)
        if len(scores) < rule.count:
            continue
        score = scores[rule.count - 1]
        detail = f"{rule.kind} scores {score:.3f} in {region.name} ({label}{_terms(rule)})"
        if score >= (rule.score or region.threshold):
            yield Judgement(Verdict[rule.verdict.upper()], reason, detail)
        elif region.doubt is not None and score >= region.doubt:
            yield Judgement(Verdict.REWORK, Reason.DOUBT, detail)


def _within(rule: Rule, defect: Defect) -> bool:
    return (
        defect.kind == rule.kind
        and (rule.zone is None or rule.zone in defect.zones)
        and all(getattr(rule, name) is None or getattr(defect, name) >= getattr(rule, name) for name in _LIMITS)
    )


def _terms(rule: Rule) -> str:
    terms = rule.model_dump(exclude_defaults=True, exclude={"kind", "verdict"})
    return "".join(f", {name} {value}" for name, value in terms.items())
