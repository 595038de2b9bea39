"""Runs the damage test on labelled images. Each is inspected by models that were not trained on its part."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from station.config import InferenceConfig
from station.datasets import Sample
from station.domain import Verdict
from station.inspection import OfflineRecipe
from station.quality.damage.damage_test import DAMAGE_REPEATS, DamageTestResult, GoodPart, run_damage_test
from station.quality.evaluation.held_out import hold_out
from station.quality.evaluation.sample_inspector import SampleImages
from station.recipe import LoadedRecipe
from station.system import ProgressListener

_PARTS_FOR_A_REPEAT = 10


def run_held_out_damage_tests(
    recipes: Sequence[tuple[LoadedRecipe, InferenceConfig]],
    samples: Sequence[Sample],
    progress: ProgressListener,
    repeats: int = DAMAGE_REPEATS,
    *,
    faint: bool = True,
) -> list[DamageTestResult]:
    """One result for each recipe, on the good images that all of them accept. There is none without such images.

    If all images are good, nothing else shows what the threshold catches, so `faint` damage is tested too.
    """
    first, opened = recipes[0][0], [_recipe_by_sample(*recipe, samples) for recipe in recipes]
    # The order of the digests mixes the folds and the exposures.
    good = sorted((sample for sample in samples if sample.good), key=lambda sample: sample.digest)
    readers = {sample: partial(SampleImages.of(sample, first).read_or_none, first.recipe.views) for sample in good}
    parts = (GoodPart(read, [each[sample].inspect for each in opened]) for sample, read in readers.items())
    accepted = list(islice(filter(_is_accepted, parts), _PARTS_FOR_A_REPEAT * repeats))
    faint = faint and len(good) == len(samples)
    return run_damage_test(first, accepted, progress, repeats, faint=faint) if accepted else []


def _recipe_by_sample(
    loaded_recipe: LoadedRecipe, inference: InferenceConfig, samples: Sequence[Sample]
) -> dict[Sample, OfflineRecipe]:
    recipes: dict[Sample, OfflineRecipe] = {}
    for batch in hold_out(loaded_recipe, samples, include_seen=True).batches:
        recipes |= dict.fromkeys(batch.samples, OfflineRecipe(batch.loaded_recipe, inference))
    return recipes


def _is_accepted(part: GoodPart) -> bool:
    images = part.read()
    return images is not None and all(
        inspect(images).without_empty_nests.verdict == Verdict.ACCEPT for inspect in part.inspections
    )
