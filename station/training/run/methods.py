"""Choosing the new model's classes and input, and training one network for each split."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from station.datasets import means_defective
from station.domain import GREY_8_BIT, InputError, PixelLayout
from station.system import ProgressListener
from station.training.anomaly.fitting import anomaly_input, fit_anomaly, tiles_of
from station.training.anomaly.suspects import with_suspects
from station.training.batches.whole_regions import needs_montages
from station.training.data.example import TrainingExample
from station.training.data.layouts import input_for_layout
from station.training.data.training_set import TrainingSet
from station.training.features.fitting import fit_feature_models
from station.training.features.sizing import grid_for
from station.training.features.transformer import DINOV2
from station.training.networks.backbone import MOBILENET
from station.training.networks.network import TrainableNetwork
from station.training.optimise.slim.loading import load_compact_network, load_for_training
from station.training.optimise.slim.networks import slim_network_for
from station.training.run.plan import TrainingPlan, TrainingSplit, missing_data
from station.training.run.trainer import Trainer, train_in_parallel, training_device
from station.vision import GOOD
from station.vision.findings import Tiles
from station.vision.models import MAX_CLASSES, Manifest


@dataclass(frozen=True)
class TrainedNetworks:
    """One trained network for each split, the method in words, timm's names for any pretrained weights, and notes."""

    modules: Sequence[nn.Module]
    method: str
    pretrained_names: Sequence[str]
    notes: Sequence[str] = ()


def manifest_for(plan: TrainingPlan, training_set: TrainingSet, layout: PixelLayout = GREY_8_BIT) -> Manifest:
    """The new model's manifest, without the hash and the reference, which the export adds."""
    task, examples = plan.task, list(training_set.examples.values())
    if why := missing_data(task, examples):
        raise InputError(*training_set.notes, f"cannot teach {task}: {why}")
    names = {mark.kind for e in examples for mark in e.marks} if task.label_shape else {e.label for e in examples}
    names |= set() if plan.slim_of else {e.label for e in examples if e.is_only_sorted and not means_defective(e.label)}
    names |= set(plan.start_from.manifest.classes) if plan.start_from else set()
    classes = task.fixed_classes or tuple(sorted(names, key=lambda name: (name != GOOD, name)))
    if len(classes) > MAX_CLASSES:
        raise InputError(f"the labels name {len(classes):,} classes, but a model can have {MAX_CLASSES} at most")
    if plan.slim_of:
        original = plan.slim_of.manifest
        if unknown := sorted(set(classes) - set(original.classes)):
            raise InputError(f"the recipe's model has no class {unknown[0]}. Teach a new model first, and slim that")
        return Manifest(
            task=original.task, classes=original.classes, input=original.input, trained_on=original.trained_on
        )
    if plan.start_from:
        spec = plan.start_from.manifest.input
    elif task.good_parts_only or plan.patches:
        spec = anomaly_input(plan.scale)
    elif plan.scale:
        spec = plan.network_type.input_at(examples, plan.scale)
    else:
        spec = plan.network_type.usual_input(examples)
    spec = input_for_layout(spec, layout)
    rendered = all(sample.rendered for sample in training_set.examples)
    rendered &= not plan.start_from or plan.start_from.manifest.rendered_only
    return Manifest(task=task, classes=classes, input=spec, trained_on="rendered parts" if rendered else "photographs")


def train_networks(
    plan: TrainingPlan,
    manifest: Manifest,
    training_set: TrainingSet,
    splits: Sequence[TrainingSplit],
    tiles: Tiles,
    progress: ProgressListener,
) -> TrainedNetworks:
    """Train one network for each split. `tiles` says how the line will cut a large region."""
    examples, members = list(training_set.examples.values()), [split.members for split in splits]
    backbone = plan.backbone.for_input(manifest.input)
    if plan.patches:
        shape = np.median([tiles_of(each.image, tiles)[0].shape[:2] for each in examples], 0)
        grid = grid_for(plan.patches, shape.tolist())
        kinds = () if plan.task.good_parts_only else manifest.defect_classes
        models, trial = fit_feature_models(examples, members, kinds, grid, backbone, plan.seed, tiles, progress)
        method = f"feature model with {grid.columns}x{grid.rows} patches for each tile, seed {plan.seed}"
        return TrainedNetworks(models, method, (DINOV2, MOBILENET), [trial.as_text()] if trial else ())
    if plan.task.good_parts_only:
        progress.begin("Fitting", 1)
        images, parts = [example.image for example in examples], [example.part for example in examples]
        modules = fit_anomaly(images, parts, members, backbone, plan.seed, tiles)
        progress.advance()
        return TrainedNetworks(modules, f"compact anomaly model, seed {plan.seed}", (MOBILENET,))

    kind, on_gpu = plan.network_type, training_device().type == "cuda"
    steps, batch = plan.steps or kind.steps_for(examples), plan.batch or (kind.batch if on_gpu else kind.cpu_batch)
    try:
        if not plan.task.label_shape and needs_montages(examples):
            subsets = with_suspects(examples, members, backbone, plan.seed, progress)
        else:
            subsets = [[examples[n] for n in own] for own in members]
        trainers = []
        for own, split in zip(subsets, splits, strict=True):
            torch.manual_seed(plan.seed)
            network: TrainableNetwork
            if plan.start_from and split.teacher:
                network = load_for_training(split.teacher.files, manifest.classes)
            elif teacher := split.teacher:
                network = slim_network_for(teacher.files)(load_compact_network(teacher.files), own, plan.seed)
            else:
                network = kind(manifest.classes, backbone)
            settings = (manifest.classes, steps, batch, plan.seed)
            checkpoint = plan.work_folder / f"{_fingerprint(network, own, settings)}.pt"
            trainers.append(Trainer(network, network.sampler(own, batch), steps, plan.seed, checkpoint))
        if sum(trainer.step > 0 for trainer in trainers) < len(list(plan.work_folder.glob("*.pt"))):
            progress.tell("Saved progress that is damaged, or is for other images or settings, is not used.")
        train_in_parallel(trainers, progress, parallel=not kind.large)
        method = f"{network.description}, {steps:,} steps of {batch} images, seed {plan.seed}"
        weights = (network.pretrained_name,) if network.pretrained_name else ()
        return TrainedNetworks([trainer.result() for trainer in trainers], method, weights)
    except torch.OutOfMemoryError as error:
        raise InputError("the GPU has too little memory for this. Give a smaller --batch or --scale") from error


def _fingerprint(network: nn.Module, examples: Sequence[TrainingExample], settings: object) -> str:
    """A name for the checkpoint, so that only a run with the same weights, images and settings resumes from it."""
    digest = hashlib.sha256(repr(settings).encode())
    for weights in network.state_dict().values():
        digest.update(weights.numpy().tobytes())
    for example in examples:
        digest.update(repr((example.label, example.part)).encode() + example.image.tobytes())
        for mark in (*example.marks, *example.ignored):
            digest.update(repr((mark.kind, mark.box)).encode() + (b"" if mark.mask is None else mark.mask.tobytes()))
    return digest.hexdigest()[:24]
