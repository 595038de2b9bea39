"""The settings of a training run, the models to make, and the parts that each of them must not see."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from station.config import InferenceConfig
from station.datasets import FOLDS_FOLDER, Sample, write_training_digests
from station.datasets.parts import require_fold, split_by_part
from station.datasets.reading import ImageFolder
from station.datasets.scores import ESCAPE_RATE, FALSE_REJECT_RATE
from station.domain import InputError
from station.quality.evaluation import ModelCandidate
from station.training.anomaly.fitting import ENSEMBLE_SIZE
from station.training.data.example import TrainingExample
from station.training.data.training_set import TrainingSet
from station.training.networks.backbone import Backbone
from station.training.networks.network import TrainableNetwork
from station.training.networks.table import COMPACT_NETWORKS, PUBLISHED_NETWORKS
from station.training.optimise.slim.comparing import teacher_for
from station.training.optimise.slim.networks import slim_network_for
from station.training.proposal.output_paths import OutputPaths
from station.vision import GOOD
from station.vision.models import ModelFiles
from station.vision.tasks import Task

_TOO_FEW_GOOD = f"it needs {ENSEMBLE_SIZE} good images or more"


@dataclass(frozen=True)
class TrainingPlan(OutputPaths):
    """What to train, and how. The fields are the options of `station teach`.

    `check_folds` folds are held out in turn, each for a model of its own. With `hold_out` there is only one model.
    `network` names a published network. The network chooses `steps`, `batch` and `scale` if they are None. `inference`
    says where the exported files are checked. `slim_of` is the model of which to make a slim copy.

    `patches` is the size of the feature model, or 0 for a trained network. If it is None, the time decides: `budget_ms`
    for one part, or else the recipe's deadline.

    `folders` are where the images came from. `start_from` is a compact model from whose weights the training starts.
    `improves` is the version of the recipe that `station improve` will edit. No new recipe is then written.
    """

    task: Task
    backbone: Backbone
    network: str | None = None
    inference: InferenceConfig = field(default_factory=InferenceConfig)
    budget_ms: int | None = None
    patches: int | None = None
    steps: int | None = None
    batch: int | None = None
    scale: float | None = None
    seed: int = 0
    check_folds: int = 4
    hold_out: str | None = None
    escape_rate: float = ESCAPE_RATE
    false_reject_rate: float = FALSE_REJECT_RATE
    beside: bool = False
    slim_of: ModelFiles | None = None
    folders: Sequence[ImageFolder] = ()
    improves: str = ""
    start_from: ModelFiles | None = None

    @property
    def is_large(self) -> bool:
        """Whether the model takes long for each image, so that the checks use fewer images."""
        return bool(self.network or self.patches)

    @property
    def network_type(self) -> type[TrainableNetwork]:
        """The network to train. A task that learns from good parts alone is fitted in another way, and has none."""
        if self.slim_of:
            return slim_network_for(self.slim_of)
        return PUBLISHED_NETWORKS[self.network] if self.network else COMPACT_NETWORKS[self.task]


@dataclass(frozen=True)
class TrainingSplit:
    """One model to be trained: its folder, and the images that it must not see."""

    folder: Path
    held_out: frozenset[Sample]
    members: Sequence[int]
    """The places in the training set of the examples that it learns from."""
    teacher: ModelCandidate | None
    """The model of which it is a slim copy, or from whose weights it starts."""

    def write_digests(self, samples: Sequence[Sample]) -> None:
        inherited = (self.teacher and self.teacher.seen) or ()
        write_training_digests(self.folder, (sample for sample in samples if sample not in self.held_out), inherited)


def choose_splits(
    plan: TrainingPlan, samples: Sequence[Sample], training_set: TrainingSet
) -> tuple[list[TrainingSplit], list[str]]:
    """The splits, with the model to be delivered first, and a note on each fold that cannot be held out."""
    folds = {name: training_set.with_positions(members) for name, members in split_by_part(samples).items()}

    def missing_without(fold: str) -> str | None:
        left = [example for sample, example in training_set.examples.items() if sample not in folds[fold]]
        if plan.patches and sum(example.label == GOOD for example in left) < ENSEMBLE_SIZE:
            return _TOO_FEW_GOOD
        return missing_data(plan.task, left)

    def split(folder: Path, held_out: frozenset[Sample]) -> TrainingSplit:
        members = [n for n, sample in enumerate(training_set.examples) if sample not in held_out]
        original = plan.slim_of or plan.start_from
        return TrainingSplit(folder, held_out, members, teacher_for(original, held_out) if original else None)

    if plan.hold_out is not None:
        require_fold(plan.hold_out, folds, "--hold-out")
        if why := missing_without(plan.hold_out):
            raise InputError(f"cannot teach {plan.task} without fold {plan.hold_out}: {why}")
        return [split(plan.staging_folder, folds[plan.hold_out])], []
    splits, notes = [split(plan.staging_folder, frozenset())], []
    for n, fold in enumerate(list(folds)[: plan.check_folds], 1):
        if why := missing_without(fold):
            notes.append(f"Fold {fold} is not checked, because nothing can be taught without it: {why}.")
        else:
            name = fold if fold.isalnum() else f"fold-{n}"
            splits.append(split(plan.staging_folder / FOLDS_FOLDER / name, folds[fold]))
    return splits, notes


def missing_data(task: Task, examples: Sequence[TrainingExample]) -> str | None:
    """Why this task cannot be learned from these examples, or None if it can."""
    if task.good_parts_only:
        return _TOO_FEW_GOOD if len(examples) < ENSEMBLE_SIZE else None
    if not task.label_shape:
        return "it needs images of two classes or more" if len({e.label for e in examples}) < 2 else None
    marks = [mark for example in examples for mark in example.marks]
    if not marks:
        return "no label marks a defect in the region"
    if task.label_shape == "outline" and all(mark.mask is None for mark in marks):
        return "the labels are boxes, with no outlines to learn from"
    return None
