"""Checks that a faster copy of a model is as accurate as its original."""

from collections.abc import Sequence

from station.domain import CheckFailed
from station.quality.damage.damage_test import NO_DAMAGE_PAINTED, DamageTestResult
from station.quality.evaluation.evaluating import Evaluation

MOST_LOST = {"AUROC": 0.003, "mIoU": 0.01, "mAP50": 0.01, "accuracy": 0.01}


def require_as_good(original: Evaluation, faster: Evaluation, remedy: str) -> str:
    """Both are of the same unseen parts. Gives the comparison in words."""
    before, after = _figures(original), _figures(faster)
    if not before.keys() & {"AUROC", "mAP50"}:
        raise CheckFailed("The faster model cannot be compared. That takes good and defective parts that neither saw.")
    changes = "; ".join(f"{name} {after[name]:.4f}, from {figure:.4f}" for name, figure in before.items())
    comparison = (
        f"On {len(faster.cases):,} {describe_images(original)}, against the model that it was made from: {changes}."
    )
    if lost := [name for name, figure in before.items() if figure - after[name] > MOST_LOST[name]]:
        limits = " and ".join(f"{MOST_LOST[name]} of {name}" for name in lost)
        raise CheckFailed(f"{comparison} A faster model may lose at most {limits}, so none was written. {remedy}")
    return comparison


def require_as_much_caught(tests: Sequence[DamageTestResult], remedy: str) -> str:
    """`tests` are the original's and the faster copy's, on the same damage. Gives the comparison in words.

    Holes count down to the smallest size that the original always finds. Under that, a catch is partly chance.
    """
    if not tests:
        return NO_DAMAGE_PAINTED
    original, faster = tests
    sizes = len(original.reliable_holes)
    before, after = (sum(each.tally.caught for each in test.holes[:sizes]) for test in tests)
    comparison = (
        f"{faster.as_text()} The original catches {original.total.caught} of the gross cases. "
        f"Of the {before} holes that are large enough for the original, the copy catches {after}."
    )
    if faster.total.caught < original.total.caught or after < before:
        raise CheckFailed(f"{comparison} A faster copy must catch as much, so no model was written. {remedy}")
    return comparison


def describe_images(evaluation: Evaluation) -> str:
    return "images that training may have seen" if evaluation.held_out.unchecked else "unseen images"


def _figures(evaluation: Evaluation) -> dict[str, float]:
    ranking = evaluation.pooled.ranking
    figures = {"AUROC": ranking.auroc if ranking else None, "mIoU": evaluation.miou}
    metrics = evaluation.task.metrics if evaluation.task else ()
    figures["mAP50"] = evaluation.map50 if "average_precision" in metrics and "pixel_iou" not in metrics else None
    # AUROC does not see a scrap class that is taken for one to rework.
    figures["accuracy"] = evaluation.correct.rate if "accuracy" in metrics else None
    return {name: figure for name, figure in figures.items() if figure is not None}
