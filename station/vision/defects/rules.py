"""Applying a region's rules to its measured defects."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from station.config import Section
from station.domain import Decision, Defect, InspectionResult, ReachedLimit, Reason, Verdict
from station.vision.defects.measuring import MeasuredDefects
from station.vision.defects.rule_set import Rule, RuleSet
from station.vision.findings.finding import MAX_FINDINGS
from station.vision.models.manifest import Manifest


def apply_rules(measured: MeasuredDefects, rule_set: RuleSet, manifest: Manifest) -> InspectionResult:
    """If pieces that were joined decide the verdict, the result lists the whole defect in place of its pieces."""
    accepted = InspectionResult(Verdict.ACCEPT, Reason.OK, score=measured.score)
    if not (measured.defects or measured.overflowed):
        return accepted
    deciding = max([accepted, *_broken_rules(measured, rule_set, manifest)], key=lambda result: result.severity)
    defects = dict(enumerate(measured.defects))
    for group in measured.groups:
        if any(defect is group.whole for defect in deciding.defects):
            defects = {n: each for n, each in defects.items() if n not in group.pieces} | {-1: group.whole}
    if measured.overflowed and deciding.verdict != Verdict.REJECT:
        detail = f"Rejected: {measured.region} has over {MAX_FINDINGS} defects, or too many long ones to measure"
        decision = Decision("defect_count", measured.view, measured.region)
        deciding = InspectionResult(Verdict.REJECT, Reason.TOO_MANY_DEFECTS, detail, decision=decision)
    return replace(deciding, score=measured.score, defects=tuple(defects.values()))


def matches(rule: Rule, size_limits: Mapping[str, float], defect: Defect) -> bool:
    """Whether the defect has the rule's class and zone, and reaches these limits on size."""
    in_zone = rule.zone is None or rule.zone in defect.zones
    return defect.kind == rule.kind and in_zone and _reaches(defect, size_limits)


def describe_score(verdict: Verdict, kind: str, region: str, score: ReachedLimit) -> str:
    """For example "Rejected: dent in nest2, score 0.86, limit 0.50"."""
    limit = replace(score, measured=score.limit).shown_as_score
    return f"{verdict.phrase}: {kind} in {region}, score {score.shown_as_score}, limit {limit}"


def as_stated(section: Section) -> str:
    """A rule or another entry on one line, as the recipe states it."""
    keys = section.model_dump(exclude_defaults=True)
    return "{" + ", ".join(f"{name}: {value}" for name, value in keys.items()) + "}"


def _broken_rules(measured: MeasuredDefects, rule_set: RuleSet, manifest: Manifest) -> Iterator[InspectionResult]:
    for number, rule in enumerate(rule_set.rules, 1):
        if rule.verdict != "accept":
            # A model may measure a defect too small, so each limit is lowered by the model's known error.
            limits = {key: at * manifest.size_ratio_of(rule.kind, area="area" in key) for key, at in rule.sizes.items()}
            yield from _apply_rule(rule_set, number, rule, limits, _matching_defects(rule, limits, measured))
    for kind in sorted({defect.kind for defect in measured.without_rule}):
        rule = Rule.model_validate({"class": kind, "verdict": "reject"})
        yield from _apply_rule(rule_set, None, rule, {}, [each for each in measured.without_rule if each.kind == kind])


def _reaches(defect: Defect, size_limits: Mapping[str, float]) -> bool:
    return all(getattr(defect, name) >= limit for name, limit in size_limits.items())


def _matching_defects(rule: Rule, size_limits: Mapping[str, float], measured: MeasuredDefects) -> list[Defect]:
    """The defects in the rule's zone that reach its sizes, or that may reach them beyond the region's edge.

    A group counts as one defect, unless several of its pieces count by themselves. So joining never lowers a count.
    """

    def counts(defect: Defect) -> bool:
        return matches(rule, {} if defect in measured.cut_off else size_limits, defect)

    found = {n: defect for n, defect in enumerate(measured.defects) if counts(defect)}
    for group in measured.groups if size_limits else ():
        if counts(group.whole):
            strongest = max(group.pieces, key=lambda n: (n in found, measured.defects[n].score))
            if strongest not in found or found[strongest].score < group.whole.score:
                found[strongest] = group.whole
    return list(found.values())


def _apply_rule(
    rule_set: RuleSet, number: int | None, rule: Rule, size_limits: Mapping[str, float], matching: list[Defect]
) -> Iterator[InspectionResult]:
    """Yield a result if the rule is broken. Of the defects that the rule needs, the one with the lowest score decides.

    `number` is None for the reject that applies where the recipe has no rule.
    """
    if len(matching) < rule.count:
        return
    defect = sorted(matching, key=lambda defect: -defect.score)[rule.count - 1]
    if defect.score >= (limit := rule.score or rule_set.threshold):
        verdict, reason = Verdict[rule.verdict.upper()], Reason.DEFECT if number else Reason.NO_RULE
        score = ReachedLimit("score" if rule.score else "threshold", defect.score, limit)
    elif rule_set.doubt is not None and defect.score >= rule_set.doubt:
        verdict, reason, score = Verdict.REWORK, Reason.DOUBT, ReachedLimit("doubt", defect.score, rule_set.doubt)
    else:
        return
    reached = [score]
    for name, limit in rule.sizes.items():
        if (size := getattr(defect, name)) >= size_limits[name]:
            reached.append(ReachedLimit(name, size, limit if size >= limit else round(size_limits[name], 6)))
    if rule.count > 1:
        reached.append(ReachedLimit("count", sum(each.score >= score.limit for each in matching), rule.count))
    decision = Decision("no_rule", defect.view, defect.region, readings=tuple(reached), box=defect.box)
    if number:
        decision = replace(decision, by="rule", number=number, stated=as_stated(rule))
        keys = rule.model_dump(exclude_defaults=True, exclude={"kind", "verdict"})
        note = ", ".join([f"rule {number}", *(f"{name} {value}" for name, value in keys.items())])
        if not _reaches(defect, size_limits):
            note += ", size unknown because it reaches the region's edge"
        elif not _reaches(defect, rule.sizes):
            note += ", within the model's measuring error"
    else:
        note = "no rule outside its zones" if any(each.kind == rule.kind for each in rule_set.rules) else "no rule"
    detail = f"{describe_score(verdict, rule.kind, defect.region, score)} ({note})"
    yield InspectionResult(verdict, reason, detail, defects=(defect,), decision=decision)
