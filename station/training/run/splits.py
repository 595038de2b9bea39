"""Which models to make, and which parts each of them must not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from station.datasets.parts.folds import require_fold, split_by_part
from station.datasets.sample import Sample
from station.datasets.training_digests import FOLDS_FOLDER, write_training_digests
from station.domain.errors import InputError
from station.quality.evaluation.held_out import ModelCandidate
from station.training.data.training_set import TrainingSet
from station.training.optimise.slim.teachers import teacher_for
from station.training.run.methods import TrainingSubset, shortage
from station.training.run.plan import TrainingPlan


@dataclass(frozen=True)
class TrainingSplit:
    """One model: its folder, and the images that it does not see."""

    folder: Path
    held_out: frozenset[Sample]
    teacher: ModelCandidate | None = None

    def subset_of(self, training_set: TrainingSet) -> TrainingSubset:
        members = [n for n, sample in enumerate(training_set.examples) if sample not in self.held_out]
        return TrainingSubset(members, self.teacher.files if self.teacher else None)

    def write_seen(self, samples: Sequence[Sample]) -> None:
        inherited = (self.teacher and self.teacher.seen) or ()
        write_training_digests(self.folder, (sample for sample in samples if sample not in self.held_out), inherited)


def choose_splits(plan: TrainingPlan, samples: Sequence[Sample], training_set: TrainingSet) -> list[TrainingSplit]:
    """The model that is delivered comes first. A fold that cannot be spared adds a note to the material."""
    folds = {name: frozenset(members) for name, members in split_by_part(samples).items()}

    def lack(fold: str) -> str | None:
        return shortage(
            plan, [example for sample, example in training_set.examples.items() if sample not in folds[fold]]
        )

    def split(folder: Path, held_out: frozenset[Sample]) -> TrainingSplit:
        return TrainingSplit(folder, held_out, teacher_for(plan.slim_of, held_out) if plan.slim_of else None)

    if plan.hold_out is not None:
        require_fold(plan.hold_out, folds, "--hold-out")
        if why := lack(plan.hold_out):
            raise InputError(f"cannot teach {plan.task} without fold {plan.hold_out}: {why}")
        return [split(plan.staging_folder, folds[plan.hold_out])]
    splits = [split(plan.staging_folder, frozenset())]
    for n, fold in enumerate(list(folds)[: plan.check_folds], 1):
        if why := lack(fold):
            training_set.notes.append(f"Fold {fold} is not checked, as nothing can be taught without it: {why}.")
        else:
            splits.append(
                split(plan.staging_folder / FOLDS_FOLDER / (fold if fold.isalnum() else f"fold-{n}"), folds[fold])
            )
    return splits
