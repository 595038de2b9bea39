"""Says in plain sentences what limits an evaluation. The report, the model's card and the terminal all show these."""

from collections import Counter
from collections.abc import Iterator

from station.datasets.scores import CONFIDENCE
from station.quality.evaluation.conclusion import several
from station.quality.evaluation.evaluating import Evaluation
from station.vision import ANOMALY

VERDICT_TERMS = (
    "An escape is a defective image that was accepted. A false reject is a good image sent to reject or rework. "
    "A fault is an image that could not be inspected. The line rejects it, and it counts as neither.",
    f"The true rate is under its bound with {CONFIDENCE:.0%} confidence. Images of one part are alike, so bounds count "
    "parts. A part counts as a mistake if any one of its images was a mistake.",
)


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
        yield f"IoU and AP leave out {several(unmarked, 'defective image')} with no defect marked."


def _provenance(evaluation: Evaluation) -> Iterator[str]:
    held_out = evaluation.held_out
    for name in held_out.unchecked:
        yield (
            f"Model {name} has no seen.txt, so whether it was trained on these parts cannot be checked. "
            "If it was, every figure here is better than the line will see."
        )
    if evaluation.includes_training_images:
        yield f"The figures include {several(held_out.seen, 'image')} of parts that the model was trained on."
    elif held_out.seen:
        yield f"The figures leave out {several(held_out.seen, 'image')} of parts that every model was trained on."
    if count := evaluation.by_fold_models:
        yield (
            f"The recipe's model was trained on the parts in {several(count, 'image')}. Each of those images was "
            "inspected with the same recipe, but with a model that was trained without its fold."
        )
    if evaluation.loaded_recipe.models and not evaluation.cross_validated and not evaluation.includes_training_images:
        yield "If the thresholds were chosen on these same parts, the line will do a little worse than this."
