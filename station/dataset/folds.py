"""Splitting samples so that no physical part is on both sides."""

from collections import defaultdict
from collections.abc import Sequence

from station.core.errors import InputError
from station.dataset.masks import Sample

FOLDS = 4


def split_by_part(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """The folds by name: the folder's own, or parts dealt out evenly. Empty where parts are not known."""
    if not any(sample.part for sample in samples):
        return {}
    by_part: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        if sample.part is None:
            raise InputError(f"{sample.image}: parts.csv names no part for it, though it does for others")
        by_part[sample.part].append(sample)
    given = any(sample.fold for sample in samples)
    if given and (blank := [sample.image for sample in samples if not sample.fold]):
        raise InputError(f"{blank[0]}: parts.csv names no fold for it, though it does for others")
    folds: dict[str, list[Sample]] = defaultdict(list)
    in_order = sorted(by_part.items(), key=lambda item: (sorted({sample.label for sample in item[1]}), item[0]))
    for n, (part, members) in enumerate(in_order):
        if given and len({sample.fold for sample in members}) > 1:
            raise InputError(f"parts.csv puts part {part} in more than one fold")
        folds[str(members[0].fold if given else n % FOLDS + 1)] += members
    return dict(sorted(folds.items())) if len(folds) > 1 else {}
