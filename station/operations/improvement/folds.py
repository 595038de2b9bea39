"""Divides a grown training set into folds on which the present model and a new one can both be tested."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from station.datasets import Sample
from station.datasets.parts import split_by_part
from station.datasets.scores import part_key
from station.domain import InputError
from station.quality.evaluation import model_candidates
from station.vision.models import ModelFiles

SEEN_BY_ALL = "seen by all models"
"""A fold's name. It is longer than the numbers of the other folds, so it comes last and is not held out."""
_LEAST_GOOD_IMAGES = 4


def with_folds_of(model: ModelFiles, samples: Sequence[Sample], *, inherits: bool) -> tuple[list[Sample], int]:
    """The samples with their folds, and the number of folds that can be held out.

    A part stays in the fold whose model did not see it. New parts are divided evenly. If the new model `inherits` the
    weights, a part that all models have seen can never be held out again.
    """
    parts = _unseen_by(model, samples)
    known = {part: str(n) if n else SEEN_BY_ALL for part, n in parts.items() if n or (n is None and inherits)}
    free = split_by_part([replace(sample, fold=None) for sample in samples if part_key(sample) not in known])
    fold_of = known | {part_key(sample): name for name, members in free.items() for sample in members}
    folded = [replace(sample, fold=fold_of.get(part_key(sample), "1")) for sample in samples]
    return folded, len({sample.fold for sample in folded} - {SEEN_BY_ALL})


def unseen_samples(model: ModelFiles, samples: Sequence[Sample]) -> list[Sample]:
    """The samples of the parts that the model, or one of its fold models, was not trained on."""
    parts = _unseen_by(model, samples)
    return [sample for sample in samples if parts[part_key(sample)] is not None]


def require_parts_to_compare(model: ModelFiles, samples: Sequence[Sample], marked: Collection[str]) -> None:
    """`marked` has the digests of the marked parts. They are not enough, because the model is wrong on all of them."""
    usual = [sample for sample in samples if sample.digest not in marked]
    unseen = [sample for sample in unseen_samples(model, samples) if sample.digest not in marked]
    good = sum(sample.good for sample in unseen)
    lacks_good = good < _LEAST_GOOD_IMAGES and any(sample.good for sample in samples)
    lacks_defective = good == len(unseen) and not all(sample.good for sample in usual)
    if lacks_good or lacks_defective or not unseen:
        raise InputError(
            "A new model cannot be compared with the present one. That takes parts which the present model has not "
            f"seen, and which are not marked. There are only {good:,} good and {len(unseen) - good:,} defective images "
            "of such parts. Capture and sort some new parts, and give the capture with --add.",
        )


def _unseen_by(model: ModelFiles, samples: Sequence[Sample]) -> dict[str, int | None]:
    """For each part, the first model that has not seen it: 0 for the model itself, and from 1 on its fold models."""
    digests = defaultdict(set)
    for sample in samples:
        digests[part_key(sample)].add(sample.digest)
    candidates = list(enumerate(model_candidates(model)))
    return {
        part: next((n for n, each in candidates if own.isdisjoint(each.seen or ())), None)
        for part, own in digests.items()
    }
