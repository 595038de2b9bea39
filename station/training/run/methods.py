"""Making one network for each subset of the examples, whatever the task."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import nn

from station.domain.errors import InputError
from station.system.progress import ProgressListener
from station.training.anomaly.fitting import ENSEMBLE_SIZE, anomaly_input, fit_anomaly
from station.training.anomaly.suspects import with_suspects
from station.training.batches.montages import needs_montages
from station.training.data.example import TrainingExample
from station.training.data.training_set import TrainingSet
from station.training.networks.backbone import MOBILENET
from station.training.optimise.slim.loading import load_compact_network
from station.training.optimise.slim.table import slim_network_for
from station.training.run.plan import TrainingPlan
from station.training.trainers.parallel_trainer import train_in_parallel
from station.training.trainers.trainer import Trainer, training_device
from station.vision.findings.settings import Tiles
from station.vision.model_spec import GOOD, ModelInput
from station.vision.models.manifest import MAX_CLASSES, Manifest
from station.vision.models.model_files import ModelFiles


@dataclass(frozen=True)
class TrainedNetworks:
    """`start` is timm's name for the pretrained weights, where the method has any."""

    modules: Sequence[nn.Module]
    method: str
    start: str | None


@dataclass(frozen=True)
class TrainingSubset:
    """The examples that one network learns from, by index, and the model that it is a slim copy of."""

    members: Sequence[int]
    teacher: ModelFiles | None = None


def shortage(plan: TrainingPlan, examples: Sequence[TrainingExample]) -> str | None:
    """Why nothing can be learned from these examples, if that is so."""
    if plan.task.good_parts_only:
        return f"it takes {ENSEMBLE_SIZE} good images or more" if len(examples) < ENSEMBLE_SIZE else None
    if not plan.task.label_shape:
        return "it takes images of two classes or more" if len({e.label for e in examples}) < 2 else None
    marks = [mark for example in examples for mark in example.marks]
    if not marks:
        return "no label marks a defect in the region"
    if plan.task.label_shape == "outline" and all(mark.mask is None for mark in marks):
        return "the labels are boxes, with no outlines to learn from"
    return None


def manifest_for(plan: TrainingPlan, training_set: TrainingSet) -> Manifest:
    """Without the hash and the reference, which the export adds."""
    examples = list(training_set.examples.values())
    if len(classes := _classes(plan, examples)) > MAX_CLASSES:
        raise InputError(f"the labels name {len(classes):,} classes, and a model holds {MAX_CLASSES} at most")
    if plan.slim_of:
        taught = plan.slim_of.manifest
        if unknown := sorted(set(classes) - set(taught.classes)):
            raise InputError(f"the model to be slimmed was not taught the class {unknown[0]}; teach it anew first")
        return Manifest(task=taught.task, classes=taught.classes, input=taught.input, trained_on=taught.trained_on)
    return Manifest(
        task=plan.task,
        classes=classes,
        input=_input(plan, examples),
        trained_on="rendered parts" if all(sample.rendered for sample in training_set.examples) else "photographs",
    )


def _classes(plan: TrainingPlan, examples: Sequence[TrainingExample]) -> tuple[str, ...]:
    if plan.task.good_parts_only:
        return plan.task.fixed_classes
    if not plan.task.label_shape:
        return tuple(sorted({example.label for example in examples}, key=lambda label: (label != GOOD, label)))
    return tuple(sorted({mark.kind for example in examples for mark in example.marks}))


def _input(plan: TrainingPlan, examples: Sequence[TrainingExample]) -> ModelInput:
    if plan.task.good_parts_only:
        return anomaly_input(plan.scale)
    return plan.kind.input_at(examples, plan.scale) if plan.scale else plan.kind.usual_input(examples)


def train_networks(
    plan: TrainingPlan,
    examples: Sequence[TrainingExample],
    subsets: Sequence[TrainingSubset],
    tiles: Tiles,
    progress: ProgressListener,
) -> TrainedNetworks:
    """`tiles` says how the line will cut a large region."""
    if plan.task.good_parts_only:
        progress.begin("Fitting", 1)
        images, parts = [example.image for example in examples], [example.part for example in examples]
        modules = fit_anomaly(images, parts, [subset.members for subset in subsets], plan.backbone, plan.seed, tiles)
        progress.advance()
        return TrainedNetworks(modules, f"a model of good parts' features, seed {plan.seed}", MOBILENET)
    try:
        return _trained(plan, examples, subsets, progress)
    except torch.OutOfMemoryError as error:
        raise InputError("the GPU has too little memory for this; give a smaller --batch or --scale") from error


def _trained(
    plan: TrainingPlan,
    examples: Sequence[TrainingExample],
    subsets: Sequence[TrainingSubset],
    progress: ProgressListener,
) -> TrainedNetworks:
    kind, classes, on_gpu = plan.kind, _classes(plan, examples), training_device().type == "cuda"
    steps, batch = plan.steps or kind.steps_for(examples), plan.batch or (kind.batch if on_gpu else kind.cpu_batch)
    members = [subset.members for subset in subsets]
    if not plan.task.label_shape and needs_montages(examples):
        sets = with_suspects(examples, members, plan.backbone, plan.seed, progress)
    else:
        sets = [[examples[n] for n in own] for own in members]
    trainers = []
    for own, teacher in zip(sets, (subset.teacher for subset in subsets), strict=True):
        torch.manual_seed(plan.seed)
        network = (
            slim_network_for(teacher)(load_compact_network(teacher), own, plan.seed)
            if teacher
            else kind(classes, plan.backbone)
        )
        checkpoint = plan.work_folder / f"{_fingerprint(network, own, (classes, steps, batch, plan.seed))}.pt"
        trainers.append(Trainer(network, network.sampler(own, batch), steps, plan.seed, checkpoint))
    done = sum(trainer.step for trainer in trainers)
    if sum(trainer.step > 0 for trainer in trainers) < len(list(plan.work_folder.glob("*.pt"))):
        progress.tell("Saved progress that is damaged, or is for other images or settings, is not used.")
    models = "1 model" if len(trainers) == 1 else f"{len(trainers)} models"
    stage = f"{'Resuming' if done else 'Training'} {models} on the {'GPU' if on_gpu else 'CPU'}"
    progress.begin(stage, steps * len(trainers), done)
    train_in_parallel(trainers, progress.advance, parallel=not kind.large)
    method = f"{network.description}, {steps:,} steps of {batch} images, seed {plan.seed}"
    return TrainedNetworks([trainer.result() for trainer in trainers], method, network.start)


def _fingerprint(network: nn.Module, examples: Sequence[TrainingExample], settings: object) -> str:
    """A checkpoint is only ever taken up by a run with the same start, pixels, labels and settings."""
    digest = hashlib.sha256(repr(settings).encode())
    for weights in network.state_dict().values():
        digest.update(weights.numpy().tobytes())
    for example in examples:
        digest.update(repr((example.label, example.part)).encode() + example.image.tobytes())
        for mark in (*example.marks, *example.ignored):
            digest.update(repr((mark.kind, mark.box)).encode() + (b"" if mark.mask is None else mark.mask.tobytes()))
    return digest.hexdigest()[:24]
