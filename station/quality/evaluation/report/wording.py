"""Says in plain sentences what an evaluation means. The report, the model's card and the terminal all show these."""

import math
from collections import Counter
from collections.abc import Iterator

from station.datasets.scores import CONFIDENCE, Proportion, parts_needed
from station.quality.evaluation.evaluating import Evaluation
from station.quality.reports.document import Percentage, format_percent
from station.vision import ANOMALY

VERDICT_TERMS = (
    "An escape is a defective image that was accepted. A false reject is a good image sent to reject or rework. "
    "A fault is an image that could not be inspected. The line rejects it, and it counts as neither.",
    f"The true rate is under its bound with {CONFIDENCE:.0%} confidence. Images of one part are alike, so bounds count "
    "parts. A part counts as a mistake if any one of its images was a mistake.",
)
_STRICT_RATE = 0.01


def evaluation_conclusion(evaluation: Evaluation) -> str:
    outcome, aim = evaluation.pooled.outcome, f"the aim of at most {_percent(evaluation.escape_rate)} escapes"
    escapes, false_rejects = outcome.escapes.images, outcome.false_rejects.images
    counts = [
        _counted(escapes, "defective images escaped"),
        _counted(false_rejects, "good images were falsely rejected"),
    ]
    if faults := evaluation.pooled.faults:
        counts.append(f"{faults:,} of {evaluation.pooled.images:,} images could not be inspected")
    if evaluation.includes_training_images:
        conclusion = "These figures include training images and prove nothing"
    elif evaluation.rejects_everything:
        conclusion = "The recipe accepts no part at all"
    elif escapes.rate is None:
        conclusion = "Escapes could not be measured"
    elif evaluation.meets_aim:
        proviso = ", if it was not taught on these parts" if evaluation.held_out.unchecked else ""
        conclusion = f"The recipe meets {aim}{proviso}"
    elif escapes.rate > evaluation.escape_rate:
        conclusion = f"The recipe misses {aim}"
    else:
        conclusion = f"These parts do not prove {aim}"
    return f"{conclusion}: {', and '.join(filter(None, counts))}."


def evaluation_evidence(evaluation: Evaluation) -> Iterator[str]:
    """What the defective parts show, and how many it would take."""
    parts, rate = evaluation.pooled.outcome.escapes.parts, evaluation.escape_rate
    if parts.total and not evaluation.includes_training_images:
        yield (
            f"Of {_several(parts.total, 'defective part')}, {parts.count:,} escaped in at least one image. With "
            f"{CONFIDENCE:.0%} confidence, the escape rate is at most {format_percent(upper_bound(parts).value)}."
        )
    if evaluation.meets_aim or evaluation.rejects_everything:
        return
    if rate <= 0:
        yield "No number of parts can show that there will be no escapes at all."
    elif parts.count >= rate * parts.total and Proportion(0, parts.total).bound <= rate:
        yield f"More parts are unlikely to show {_percent(rate)}. Use a stricter threshold or a better model."
    elif not evaluation.includes_training_images:
        misses = f"no more than {_several(parts.count, 'miss', 'misses')}" if parts.count else "no miss"
        needed = parts_needed(rate, parts.count)
        yield f"There are too few parts for the claim: {_percent(rate)} takes {needed:,} defective parts with {misses}."
    if rate > _STRICT_RATE:
        yield f"To show under 1% takes {parts_needed(_STRICT_RATE)} defective parts without a miss."


def evaluation_caveats(evaluation: Evaluation) -> Iterator[str]:
    yield from _provenance(evaluation)
    figures = evaluation.pooled
    if not figures.good:
        yield "There are no good images, so false rejects and AUROC cannot be measured."
    if not figures.defective:
        yield "There are no defective images, so escapes and AUROC cannot be measured."
    if figures.faults:
        reasons = Counter(item.result.reason.slug for item in evaluation.scored if item.fault)
        listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        yield f"Faults: {listed}. The line would reject these too; {figures.good_faults:,} of them are good images."
    has_model = bool(evaluation.loaded_recipe.models)
    if has_model and evaluation.accept_below is None:
        yield (
            "This recipe decides by more than one score limit. Escapes and false rejects at its thresholds count its "
            "real verdicts; AUROC and the figures at other thresholds describe the score alone."
        )
    unknown = sorted(evaluation.classes.keys() - evaluation.known_classes)
    if has_model and unknown and evaluation.known_classes != {ANOMALY}:
        yield f"The model has no class named {', '.join(unknown)}, so it cannot name those defects rightly."
    unmarked = sum(not item.good and not item.sample.marks for item in evaluation.scored)
    if unmarked and (evaluation.iou or evaluation.ap50):
        yield f"IoU and AP leave out {_several(unmarked, 'defective image')} with no defect marked."


def upper_bound(share: Proportion) -> Percentage:
    """Rounded up, so that it never looks better than it is."""
    return Percentage(math.ceil(share.bound * 1000) / 1000, 1)


def _provenance(evaluation: Evaluation) -> Iterator[str]:
    held_out = evaluation.held_out
    for name in held_out.unchecked:
        yield (
            f"Model {name} has no seen.txt, so whether it was trained on these parts cannot be checked. "
            "If it was, every figure here is better than the line will see."
        )
    if evaluation.includes_training_images:
        yield f"The figures include {_several(held_out.seen, 'image')} of parts that the model was trained on."
    elif held_out.seen:
        yield f"The figures leave out {_several(held_out.seen, 'image')} of parts that every model was trained on."
    if count := evaluation.by_fold_models:
        yield (
            f"The recipe's model was trained on the parts in {_several(count, 'image')}. Each of those images was "
            "inspected with the same recipe, but with a model that was trained without its fold."
        )
    if evaluation.loaded_recipe.models and not evaluation.cross_validated and not evaluation.includes_training_images:
        yield "If the thresholds were chosen on these same parts, the line will do a little worse than this."


def _counted(share: Proportion, what: str) -> str:
    return f"{share.count:,} of {share.total:,} {what} ({share.rate:.1%})" if share.total else ""


def _several(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _percent(rate: float) -> str:
    return f"{100 * rate:g}%"
