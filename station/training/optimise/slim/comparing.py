"""Making sure that a slim copy can be compared fairly with its original, and comparing them."""

from collections.abc import Collection, Iterable

from station.datasets import Sample
from station.domain import InputError
from station.quality.evaluation import Evaluation, ModelCandidate, model_candidates, require_as_good
from station.vision.models import ModelFiles
from station.vision.tasks import Task

SLIM_REMEDY = "Keep the model that you have, or give more --steps."


def teacher_for(original: ModelFiles, held_out: Iterable[Sample]) -> ModelCandidate:
    """The original, or one of its fold models, that saw no held-out part. A copy learns what its teacher saw."""
    digests = {sample.digest for sample in held_out}
    for candidate in (candidates := model_candidates(original)):
        if candidate.seen is not None and digests.isdisjoint(candidate.seen):
            return candidate
    folds = ", ".join(each.fold for each in candidates if each.fold)
    options = f"--check-folds (it has folds {folds})" if folds else "--hold-out (it has no fold models)"
    raise InputError(
        f"{original.onnx.parent}: each of its models may have seen the parts that are to be held out. "
        f"Give the images, --part-pattern and {options} that it was taught with, or only images of new parts"
    )


def require_comparable(task: Task, held_out: Collection[Sample]) -> None:
    """Check before training that the held-out parts are enough to compare the copy with its original."""
    good = sum(sample.good for sample in held_out)
    needs_good_parts = "average_precision" not in task.metrics
    if good == len(held_out) or (needs_good_parts and not good):
        raise InputError(
            f"a slim copy is checked on held-out parts, {'both good and' if needs_good_parts else 'some'} defective. "
            f"The folds that can be held out have {good:,} good and {len(held_out) - good:,} defective images"
        )


def compare_with_original(original: Evaluation, slim: Evaluation) -> list[str]:
    """The comparison in words. It also gives the verdicts, because AUROC cannot show that a threshold is laxer."""
    figures = require_as_good(original, slim, SLIM_REMEDY)
    verdicts = f"The new recipe {_verdicts(slim)}. The old recipe {_verdicts(original)}."
    return [figures, f"The thresholds were chosen again. {verdicts}"]


def _verdicts(evaluation: Evaluation) -> str:
    outcome, region = evaluation.pooled.outcome, evaluation.loaded_recipe.recipe.views[0].regions[0]
    return (
        f"stops parts from a score of {region.lowest_score:g}, "
        f"with escapes {outcome.escapes.images.count:,} and false rejects {outcome.false_rejects.images.count:,}"
    )
