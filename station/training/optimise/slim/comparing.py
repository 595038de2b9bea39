"""A slim copy against the model that it was made from."""

from collections.abc import Collection

from station.datasets.sample import Sample
from station.domain.errors import InputError
from station.quality.evaluation.evaluating import Evaluation
from station.quality.evaluation.faster_model import require_as_good
from station.vision.tasks.task import Task

REMEDY = "Keep the model that you have, or give more --steps."


def require_comparable(task: Task, held_out: Collection[Sample]) -> None:
    """Before the training, so that none is spent on a copy that cannot be checked."""
    good = sum(sample.good for sample in held_out)
    needs_good_parts = "average_precision" not in task.metrics
    if good == len(held_out) or (needs_good_parts and not good):
        raise InputError(
            f"a slim copy is checked on held-out parts, {'both good and' if needs_good_parts else 'some'} defective; "
            f"the folds that can be held out have {good:,} good and {len(held_out) - good:,} defective images"
        )


def compare(original: Evaluation, slim: Evaluation) -> list[str]:
    """In words. AUROC knows no threshold, so it cannot show that the draft is laxer than a recipe set by hand."""
    figures = require_as_good(original, slim, REMEDY)
    return [figures, f"The draft's thresholds are chosen anew. It {_verdicts(slim)}. The recipe {_verdicts(original)}."]


def _verdicts(evaluation: Evaluation) -> str:
    outcome, region = evaluation.pooled.outcome, evaluation.loaded_recipe.recipe.views[0].regions[0]
    return (
        f"refuses from a score of {region.lowest_score:g}, "
        f"with escapes {outcome.escapes.images.count:,} and false rejects {outcome.false_rejects.images.count:,}"
    )
