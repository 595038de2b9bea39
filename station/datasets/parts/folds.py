"""Splits samples into folds, so that no physical part is in both the training images and the test images."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from station.datasets.sample import Sample
from station.domain import InputError

FOLDS = 4
_Load = Counter[tuple[str, str | None]]


def split_by_part(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """Returns the folds by name: those of `parts.csv`, or else even ones. With fewer than two, it returns none.

    Every sample must have its part, which `assign_parts` gives it.
    """
    by_part: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        if sample.part is None:
            raise ValueError(f"{sample.image} has no part yet")
        by_part[sample.part].append(sample)
    fold_of = given_folds(samples) or _distribute_parts(by_part)
    folds: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        folds[fold_of[str(sample.part)]].append(sample)
    return {name: folds[name] for name in sorted(folds, key=fold_order)} if len(folds) > 1 else {}


def fold_order(name: str) -> tuple[int, str]:
    """Sorts shorter names first, which puts fold 2 before fold 10."""
    return len(name), name


def require_fold(name: str, folds: Collection[str], option: str) -> None:
    if name not in folds:
        raise InputError(
            f"{option} {name}: there is no such fold. The images have the folds {', '.join(folds) or '(none)'}"
        )


def given_folds(samples: Sequence[Sample]) -> dict[str, str]:
    """Returns the fold of each named part, if `parts.csv` gives folds."""
    if not any(sample.fold for sample in samples):
        return {}
    fold_of: dict[str, str] = {}
    for sample in samples:
        if not sample.fold:
            raise InputError(
                f"{sample.image}: parts.csv names no fold for this image. Give every image a fold, or none"
            )
        if sample.part and (first := fold_of.setdefault(sample.part, sample.fold)) != sample.fold:
            raise InputError(
                f"{sample.image}: parts.csv puts part {sample.part} in more than one fold ({first} and {sample.fold})"
            )
    return fold_of


def _distribute_parts(by_part: Mapping[str, Sequence[Sample]]) -> dict[str, str]:
    """Gives each part to the fold that has least of its classes. The parts that are hardest to balance go first."""
    loads = {part: _load(members) for part, members in by_part.items()}
    totals: _Load = Counter()
    for load in loads.values():
        totals.update(load)

    def overlap(one: _Load, other: _Load) -> float:
        # Summed exactly, so that the order of the samples cannot break a tie.
        return math.fsum(count * other[key] / totals[key] ** 2 for key, count in one.items())

    def order(part: str) -> tuple[float, str, str]:
        # By content before name, so that renaming the files moves no part.
        return -overlap(loads[part], loads[part]), min(sample.digest for sample in by_part[part]), part

    held: dict[str, _Load] = {str(n + 1): Counter() for n in range(FOLDS)}
    fold_of = {}
    for part in sorted(loads, key=order):
        fold_of[part] = min(held, key=lambda fold: overlap(loads[part], held[fold]))
        held[fold_of[part]].update(loads[part])
    return fold_of


def _load(members: Sequence[Sample]) -> _Load:
    """Counts what a part adds to a fold: itself and its images, for each class and (under None) in all."""
    images = Counter(kind for sample in members for kind in (None, *sorted(sample.kinds or {sample.label})))
    return Counter({("images", kind): count for kind, count in images.items()} | {("parts", k): 1 for k in images})
