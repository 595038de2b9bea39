"""The damage test on labelled images, each judged by models that have not seen its part."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from station.core.config import Inference
from station.core.judgement import Verdict
from station.core.product import Product
from station.core.progress import Watcher
from station.core.stopwatch import Stopwatch
from station.dataset.sample import Sample
from station.quality.damage.trial import REPEATS, DamageTest, Frames, GoodPart, Judge, run_damage_test
from station.quality.heldout import hold_out
from station.vision.pipeline import Pipeline

_PARTS_FOR_A_REPEAT = 10


def damage_tests(
    recipes: Sequence[tuple[Product, Inference]], samples: Sequence[Sample], watcher: Watcher, repeats: int = REPEATS
) -> list[DamageTest]:
    """One for each recipe, on the good images that all of them accept. None is made if there is no such image."""
    product = recipes[0][0]
    judges = [_judges(*recipe, samples) for recipe in recipes]

    def frames(sample: Sample) -> Frames:
        return {product.recipe.views[0].name: sample.read()}

    # The order of the digests mixes the folds and the exposures.
    good = sorted((sample for sample in samples if sample.good), key=lambda sample: sample.digest)
    parts = (GoodPart(partial(frames, sample), [each[sample] for each in judges]) for sample in good)
    accepted = list(islice(filter(_is_accepted, parts), _PARTS_FOR_A_REPEAT * repeats))
    return run_damage_test(product, accepted, watcher, repeats) if accepted else []


def _judges(product: Product, inference: Inference, samples: Sequence[Sample]) -> dict[Sample, Judge]:
    judges: dict[Sample, Judge] = {}
    for batch in hold_out(product, samples, include_seen=True).batches:
        judges |= dict.fromkeys(
            batch.samples, partial(Pipeline(batch.product, inference).inspect, stopwatch=Stopwatch())
        )
    return judges


def _is_accepted(part: GoodPart) -> bool:
    frames = part.frames()
    return frames is not None and all(judge(frames).verdict == Verdict.ACCEPT for judge in part.judges)
