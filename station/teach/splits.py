"""Which models to make, and which parts each of them must not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from station.core.errors import InputError
from station.dataset.folds import split_by_part
from station.dataset.sample import Sample
from station.dataset.seen import FOLDS_FOLDER
from station.teach.learning import shortage
from station.teach.material import Material
from station.teach.plan import Plan


@dataclass(frozen=True)
class Split:
    """One model: its folder, and the images that it does not see."""

    folder: Path
    held_out: frozenset[Sample]


def choose_splits(plan: Plan, samples: Sequence[Sample], material: Material) -> list[Split]:
    """The model that is delivered comes first. A fold that cannot be spared adds a note to the material."""
    folds = {name: frozenset(members) for name, members in split_by_part(samples).items()}

    def lack(fold: str) -> str | None:
        return shortage(plan, [example for sample, example in material.examples.items() if sample not in folds[fold]])

    if plan.hold_out is not None:
        if plan.hold_out not in folds:
            raise InputError(f"--hold-out {plan.hold_out}: the images have the folds {', '.join(folds) or '(none)'}")
        if why := lack(plan.hold_out):
            raise InputError(f"cannot teach {plan.task} without fold {plan.hold_out}: {why}")
        return [Split(plan.staged, folds[plan.hold_out])]
    splits = [Split(plan.staged, frozenset())]
    for n, fold in enumerate(list(folds)[: plan.check_folds], 1):
        if why := lack(fold):
            material.notes.append(f"Fold {fold} is not checked, as nothing can be taught without it: {why}.")
        else:
            splits.append(Split(plan.staged / FOLDS_FOLDER / (fold if fold.isalnum() else f"fold-{n}"), folds[fold]))
    return splits
