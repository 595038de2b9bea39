"""Decides what an evaluation means, and says it in plain sentences. They open the report, the card and the summary."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from station.datasets.scores import CONFIDENCE, Proportion, VerdictErrors, parts_needed, trade_off
from station.quality.reports.document import Percentage, format_percent

if TYPE_CHECKING:
    from station.quality.evaluation.evaluating import Evaluation

ConclusionKind = Literal["meets_aims", "not_proven", "misses_aims", "model_not_good_enough", "not_measured"]


@dataclass(frozen=True)
class Conclusion:
    """`summary` is the first line that people read. `details` are the sentences that follow it."""

    result: ConclusionKind
    summary: str
    details: Sequence[str]

    def heading(self, title: str) -> str:
        return f"{title}: the model is not good enough" if self.result == "model_not_good_enough" else title

    def as_json(self) -> dict[str, object]:
        return {"result": self.result, "summary": self.summary, "details": list(self.details)}


def conclude(evaluation: "Evaluation") -> Conclusion:
    outcome, aims = evaluation.pooled.outcome, (evaluation.escape_rate, evaluation.false_reject_rate)
    escapes, false_rejects, counts = outcome.escapes.images, outcome.false_rejects.images, _counts(evaluation)
    if evaluation.includes_training_images:
        return Conclusion("not_measured", f"These figures include training images and prove nothing: {counts}.", [])
    if not escapes.total and not evaluation.rejects_everything:
        return _without_defective_parts(evaluation)
    measured = list(_measured_rates(evaluation))
    within = escapes.is_within(aims[0]) and false_rejects.is_within(aims[1])
    if within and evaluation.meets_aim:
        proviso = ", if it was not taught on these parts" if evaluation.held_out.unchecked else ""
        return Conclusion("meets_aims", f"The recipe meets {_aims(evaluation)}{proviso}: {counts}.", measured)
    if within and not evaluation.rejects_everything:
        summary = f"The recipe is within {_aims(evaluation)} on these parts, but that is not yet proven: {counts}."
        return Conclusion("not_proven", summary, [*measured, _why_not_proven(outcome.escapes.parts, aims[0])])
    suitable = [point for point in evaluation.trade_off if point.meets(*aims)]
    if evaluation.trade_off and not suitable:
        details = [f"With the recipe's thresholds, {counts}.", *_what_to_do(evaluation), *measured]
        return Conclusion("model_not_good_enough", _why_not_good_enough(evaluation), details)
    missed = "accepts no part at all" if evaluation.rejects_everything else f"misses {_aims(evaluation)}"
    remedies = [
        f"The model can meet both aims on these parts, if the recipe accepts scores under {point.threshold}. "
        + (
            "Change its threshold, or its doubt if it has one."
            if evaluation.accept_below
            else "Check its rules and tools."
        )
        for point in suitable[:1]
    ]
    return Conclusion("misses_aims", f"The recipe {missed}: {counts}.", [*remedies, *measured])


def upper_bound(share: Proportion) -> Percentage:
    """Rounded up, so that it never looks better than it is."""
    return Percentage(math.ceil(share.bound * 1000) / 1000, 1)


def several(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _without_defective_parts(evaluation: "Evaluation") -> Conclusion:
    damage, counts = evaluation.damage, _counts(evaluation)
    details = [*(damage.what_is_caught() if damage else ()), "To measure the escapes, evaluate it on defective parts."]
    if damage and damage.total.painted and damage.misses_too_much:
        missed = Proportion(damage.total.painted - damage.total.caught, damage.total.painted)
        summary = (
            f"The model is not good enough: it accepts {missed} good images on which large damage was painted, "
            "so it will accept real defects too."
        )
        remedy = "Make the good images more alike, with a locator and steady light, or add defective parts."
        return Conclusion("model_not_good_enough", summary, [f"Without damage, {counts}.", remedy, *details])
    if not evaluation.pooled.outcome.false_rejects.images.is_within(evaluation.false_reject_rate):
        return Conclusion("misses_aims", f"The recipe misses {_aims(evaluation)}: {counts}.", details)
    return Conclusion("not_measured", f"Escapes could not be measured: {counts}.", details)


def _why_not_good_enough(evaluation: "Evaluation") -> str:
    points, escape_rate, false_reject_rate = evaluation.trade_off, evaluation.escape_rate, evaluation.false_reject_rate
    strict = [point.false_rejects for point in points if point.escapes.is_within(escape_rate)]
    lenient = [point.escapes for point in points if point.false_rejects.is_within(false_reject_rate)]
    for_escapes = (
        f"To keep to {_percent(escape_rate)} escapes, it must stop {_counted(strict[-1], 'good images')}."
        if strict
        else f"Even at the lowest threshold, {_counted(points[0].escapes, 'defective images escape')}."
    )
    for_false_rejects = (
        f"At {_percent(false_reject_rate)} false rejects, {_counted(lenient[0], 'defective images escape')}."
        if lenient
        else f"Even at the highest threshold, it stops {_counted(points[-1].false_rejects, 'good images')}."
    )
    return f"The model is not good enough: no threshold meets {_aims(evaluation)}. {for_escapes} {for_false_rejects}"


def _what_to_do(evaluation: "Evaluation") -> Iterator[str]:
    rising = sorted((item for item in evaluation.scored if not item.fault), key=lambda item: item.deciding_score)
    for worst in (next(item for item in rising if not item.good), next(item for item in rising[::-1] if item.good)):
        others = trade_off([item for item in rising if item.part != worst.part or item.good != worst.good])
        if any(point.meets(evaluation.escape_rate, evaluation.false_reject_rate) for point in others):
            yield (
                f"Without the {'good' if worst.good else 'defective'} part in {worst.sample.image.name}, a threshold "
                "would meet both aims. Check that part's label first."
            )
            break
    yield (
        "Look at the mistakes in the report. If you cannot see a defect in its image, improve the light or the "
        "resolution. Otherwise correct the wrong labels, add parts like the mistakes, and teach again."
    )


def _measured_rates(evaluation: "Evaluation") -> Iterator[str]:
    if (parts := evaluation.pooled.outcome.escapes.parts).total:
        yield (
            f"Of {several(parts.total, 'defective part')}, {parts.count:,} escaped in at least one image. With "
            f"{CONFIDENCE:.0%} confidence, the escape rate is at most {format_percent(upper_bound(parts).value)}."
        )
    if errors := evaluation.cross_validated:
        yield f"If each fold uses thresholds that were chosen on the other folds, {', and '.join(_mistakes(errors))}."


def _why_not_proven(parts: Proportion, rate: float) -> str:
    if rate <= 0:
        return "No number of parts can show that there will be no escapes at all."
    if parts.count >= rate * parts.total:
        return (
            f"Counted by parts, the escapes are not under {_percent(rate)}, so more parts are unlikely to prove the "
            "aim. Use a stricter threshold or a better model."
        )
    misses = f"no more than {several(parts.count, 'miss', 'misses')}" if parts.count else "no miss"
    needed = parts_needed(rate, parts.count)
    return f"There are too few parts for the claim: {_percent(rate)} takes {needed:,} defective parts with {misses}."


def _aims(evaluation: "Evaluation") -> str:
    """Names only the aims that these images can test."""
    outcome = evaluation.pooled.outcome
    aims = [
        f"{_percent(rate)} {name}"
        for rate, name, errors in (
            (evaluation.escape_rate, "escapes", outcome.escapes),
            (evaluation.false_reject_rate, "false rejects", outcome.false_rejects),
        )
        if errors.images.total
    ]
    return f"the {'aims' if len(aims) > 1 else 'aim'} of at most {' and '.join(aims)}"


def _counts(evaluation: "Evaluation") -> str:
    pooled = evaluation.pooled
    faults = [f"{pooled.faults:,} of {pooled.images:,} images could not be inspected"] if pooled.faults else []
    return ", and ".join([*_mistakes(pooled.outcome), *faults])


def _mistakes(errors: VerdictErrors) -> list[str]:
    named = (errors.escapes, "defective images escaped"), (errors.false_rejects, "good images were falsely rejected")
    return [_counted(each.images, what) for each, what in named if each.images.total]


def _counted(share: Proportion, what: str) -> str:
    return f"{share.count:,} of {share.total:,} {what} ({share.rate:.1%})"


def _percent(rate: float) -> str:
    return f"{100 * rate:g}%"
