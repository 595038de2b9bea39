"""The damage test on labelled images, each judged by models that have not seen its part."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from station.config.station_file import InferenceConfig
from station.datasets.sample import Sample
from station.domain.frame import frames_from_pixels
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.quality.damage.damage_test import (
    DAMAGE_REPEATS,
    DamageTestResult,
    Frames,
    GoodPart,
    Judge,
    run_damage_test,
)
from station.quality.evaluation.held_out import hold_out
from station.recipe.loading import LoadedRecipe
from station.system.progress import ProgressListener
from station.system.stopwatch import Stopwatch

_PARTS_FOR_A_REPEAT = 10


def run_held_out_damage_tests(
    recipes: Sequence[tuple[LoadedRecipe, InferenceConfig]],
    samples: Sequence[Sample],
    progress: ProgressListener,
    repeats: int = DAMAGE_REPEATS,
) -> list[DamageTestResult]:
    """One for each recipe, on the good images that all of them accept. None is made if there is no such image."""
    loaded_recipe = recipes[0][0]
    judges = [_judges(*recipe, samples) for recipe in recipes]

    def frames(sample: Sample) -> Frames:
        return {loaded_recipe.recipe.views[0].name: sample.read()}

    # The order of the digests mixes the folds and the exposures.
    good = sorted((sample for sample in samples if sample.good), key=lambda sample: sample.digest)
    parts = (GoodPart(partial(frames, sample), [each[sample] for each in judges]) for sample in good)
    accepted = list(islice(filter(_is_accepted, parts), _PARTS_FOR_A_REPEAT * repeats))
    return run_damage_test(loaded_recipe, accepted, progress, repeats) if accepted else []


def _judges(loaded_recipe: LoadedRecipe, inference: InferenceConfig, samples: Sequence[Sample]) -> dict[Sample, Judge]:
    judges: dict[Sample, Judge] = {}
    for batch in hold_out(loaded_recipe, samples, include_seen=True).batches:
        judges |= dict.fromkeys(batch.samples, _judge_with(Pipeline(batch.loaded_recipe, inference)))
    return judges


def _judge_with(pipeline: Pipeline) -> Judge:
    return lambda images: pipeline.inspect(frames_from_pixels(images), Stopwatch())


def _is_accepted(part: GoodPart) -> bool:
    frames = part.frames()
    return frames is not None and all(judge(frames).verdict == Verdict.ACCEPT for judge in part.judges)
