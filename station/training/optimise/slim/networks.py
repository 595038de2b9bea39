"""The slim forms of the compact networks. Each is pruned from its original, and then learns from it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from station.domain import InputError
from station.training.batches.crops import CropSampler
from station.training.batches.sampler import BatchSampler
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.networks.classifier import Classifier
from station.training.networks.detector import BoxPredictions, Detector, box_loss
from station.training.networks.network import CompactNetwork
from station.training.networks.segmenter import LOGIT_OFFSET, Segmenter
from station.training.optimise.slim.cuts import AT8, AT16, AT32, ChannelCut, short_trunk, whole_trunk
from station.training.optimise.slim.pruning import prune
from station.vision.models import ModelFiles

_PRUNING_IMAGES = 64
_PRUNING_CROPS, _PRUNING_SIDE = 96, 160
_PEAKS = 8
_MATCHING_BATCHES = 24
_MIRRORS = ((), (2,), (3,), (2, 3))
_EDGES = 8
"""An edge that moves by its box's whole size counts as much as this many logits."""


class SlimNetwork(CompactNetwork):
    """A pruned copy of a compact network, which learns from that teacher. List it first among a subclass's bases."""

    steps = 1000
    learning_rates = (6e-4, 1.4e-3)
    original: ClassVar[type[CompactNetwork]]
    cuts: ClassVar[Sequence[ChannelCut]]
    features: ClassVar[Sequence[str]]
    """A layer that writes each of the trunk's features, from stride 8 on."""

    def __init__(self, teacher: Any, examples: Sequence[TrainingExample], seed: int) -> None:
        super().__init__(teacher.classes, Backbone(pretrained=False, channels=teacher.channels))
        images = teacher.images(self.pruning_sampler(examples).batch(np.random.default_rng(seed)))
        pruned, self._kept = prune(teacher, self.cuts, images, self.importance)
        for name, child in pruned.named_children():
            self.add_module(name, child)
        self.trunk.down4.requires_grad_(False)
        self.teacher = teacher

    @classmethod
    def steps_for(cls, examples: Sequence[TrainingExample]) -> int:
        return cls.steps

    @staticmethod
    @abstractmethod
    def importance(teacher: Any, images: Tensor) -> Tensor:
        """A weighted sum of the outputs with random signs. Its gradient shows how much each channel matters."""

    def pruning_sampler(self, examples: Sequence[TrainingExample]) -> BatchSampler:
        return self.sampler(examples, _PRUNING_IMAGES)

    def first_layers(self) -> list[nn.Module]:
        return []

    def feature_loss(self, own: Sequence[Tensor], theirs: Sequence[Tensor]) -> Tensor:
        """How far its trunk's features are from the teacher's."""
        pairs = zip(self.features, own[1:], theirs[1:], strict=True)
        return 4 * torch.stack([functional.mse_loss(a, self._kept[layer].of(b)) for layer, a, b in pairs]).sum()


def defect_weight(logits: Tensor) -> Tensor:
    """A weight near 1 wherever a score could matter, and near 0 on clearly good surface."""
    return (logits + 3).sigmoid()


def distillation_loss(own: Tensor, theirs: Tensor) -> Tensor:
    """The difference between two sets of logits, counted where either of them suspects a defect."""
    suspect = defect_weight(torch.maximum(theirs, own.detach()))
    return (suspect * functional.smooth_l1_loss(own, theirs, reduction="none")).sum() / suspect.sum()


class SlimSegmenter(SlimNetwork, Segmenter):
    """A slim copy of the compact segmentation network."""

    title, original, features = "slim segmentation", Segmenter, (AT8, AT16, AT16)
    cuts = (
        *short_trunk(["side4.0"], ["side8.0"], ["side16.0", "side32.0", "kinds32.0"]),
        ChannelCut(16, ["side8.0", "side16.0", "side32.0"], ["merge8.0"]),
        ChannelCut(16, ["merge8.0"], ["narrow.0", "kinds8"]),
        ChannelCut(8, ["side4.0", "narrow.0"], ["merge4.1.0"]),
        ChannelCut(8, ["merge4.1.0"], ["defect"]),
    )

    @staticmethod
    def importance(teacher: Segmenter, images: Tensor) -> Tensor:
        defect, kinds = teacher.logits(images)
        weight = defect_weight(defect.detach())
        signs = torch.randn(len(images), 1, 1, 1).sign() * (1 + torch.randn_like(defect))
        naming = kinds * torch.randn_like(kinds) * functional.adaptive_max_pool2d(weight, kinds.shape[2:])
        return (defect * weight * signs).sum() + naming.sum()

    def pruning_sampler(self, examples: Sequence[TrainingExample]) -> CropSampler:
        return CropSampler(examples, _PRUNING_CROPS, _PRUNING_SIDE, zoom=0.25)

    @torch.no_grad()
    def finish(self, sampler: BatchSampler, steps: int) -> None:
        """Shift the scores, because the copy's outlines are softer than its teacher's and would measure larger."""
        sampler, random = self.sampler(sampler.examples, self.batch), np.random.default_rng(0)
        batches = [self.images(sampler.batch(random)) for _ in range(_MATCHING_BATCHES)]
        own, theirs = (torch.cat([each.logits(b)[0].flatten() for b in batches]) for each in (self, self.teacher))
        if outlined := int((theirs > -LOGIT_OFFSET).sum()):
            self.get_parameter("defect.bias").sub_(own.topk(outlined).values[-1] + LOGIT_OFFSET)

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        """The teacher sees the batch mirrored at random, so the copy learns the mean of several of its outputs."""
        images, mirror = self.images(batch), _MIRRORS[random.integers(len(_MIRRORS))]
        with torch.no_grad():
            teacher_features = self.teacher.trunk(images.flip(mirror))
            scores, names = (logits.flip(mirror) for logits in self.teacher.heads(teacher_features))
        features = self.trunk(images)
        defect, kinds = self.heads(features)
        loss = self.label_loss(defect, kinds, batch) + _teacher_loss(defect, scores, kinds, names)
        return loss if mirror else loss + self.feature_loss(features, teacher_features)


def _teacher_loss(defect: Tensor, scores: Tensor, kinds: Tensor, names: Tensor) -> Tensor:
    marked = functional.adaptive_max_pool2d(scores.sigmoid(), kinds.shape[2:]).expand_as(kinds)
    own, theirs = (logits.flatten(1).topk(_PEAKS).values for logits in (defect, scores))
    naming = (marked * (kinds - names).square()).sum() / marked.sum()
    return distillation_loss(defect, scores) + functional.smooth_l1_loss(own, theirs) + 2 * naming


class SlimDetector(SlimNetwork, Detector):
    """A slim copy of the compact detector."""

    title, original, features = "slim detector", Detector, (AT8, AT16, AT32)
    steps = 1500
    cuts = (
        *whole_trunk(["sides.0.0"], ["sides.1.0"], ["sides.2.0"]),
        ChannelCut(40, ["sides.2.0"], ["merges.2.0"]),
        # Each level is added to the next finer one, so they keep the same channels.
        ChannelCut(
            40,
            ["merges.2.0", "sides.1.0", "merges.1.0", "sides.0.0"],
            ["towers.2.1.0", "merges.1.0", "towers.1.1.0", "merges.0.1.0"],
        ),
        ChannelCut(32, ["merges.0.1.0"], ["kinds.0", "shapes.0"]),
    )

    @staticmethod
    def importance(teacher: Detector, images: Tensor) -> Tensor:
        predictions = teacher.predict(images)[0]
        weight = defect_weight(predictions.logits.detach())
        moves = torch.cat(
            [predictions.logits * weight, _edges(predictions, predictions) * weight.amax(2, keepdim=True)], 2
        )
        return (moves * torch.randn_like(moves)).sum()

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        images = self.images(batch)
        with torch.no_grad():
            teacher_features = self.teacher.trunk(images)
            theirs = self.teacher.heads(teacher_features)[0]
        features = self.trunk(images)
        own = self.heads(features)[0]
        sure = theirs.logits.amax(2).sigmoid()
        placing = (sure * (_edges(own, theirs) - _edges(theirs, theirs)).abs().mean(2)).sum() / sure.sum()
        distillation: Tensor = 4 * distillation_loss(own.logits, theirs.logits) + 2 * placing
        return (
            box_loss(own, [self.truth(example) for example in batch])
            + distillation
            + self.feature_loss(features, teacher_features)
        )


def _edges(predictions: BoxPredictions, measure: BoxPredictions) -> Tensor:
    sizes = (measure.boxes[..., 2:] - measure.boxes[..., :2]).detach() + measure.strides
    return _EDGES * predictions.boxes / sizes.repeat(1, 1, 2)


class SlimClassifier(SlimNetwork, Classifier):
    """A slim copy of the compact classifier."""

    title, original, features = "slim classifier", Classifier, (AT8, AT16, AT16)
    steps = 700
    cuts = (
        *short_trunk([], ["spots.0.0"], ["side16.0", "side32.0"]),
        ChannelCut(32, ["side16.0", "side32.0"], ["cells.0.1.0"]),
        ChannelCut(32, ["cells.0.1.0"], ["cells.1"]),
        ChannelCut(16, ["spots.0.0"], ["spots.1.0"]),
        ChannelCut(16, ["spots.1.0"], ["spots.2"]),
    )

    @staticmethod
    def importance(teacher: Classifier, images: Tensor) -> Tensor:
        maps = teacher.heads(teacher.trunk(images))
        cells, spots = (each * defect_weight(each.detach()) * torch.randn_like(each) for each in maps)
        return cells.sum() + 0.2 * spots.sum()

    def finish(self, sampler: BatchSampler, steps: int) -> None:
        """Nothing is left to do, because it has learned its teacher's heat maps."""

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        images = self.images(batch)
        with torch.no_grad():
            teacher_features = self.teacher.trunk(images)
            cells, spots = self.teacher.heads(teacher_features)
        features = self.trunk(images)
        own = self.heads(features)
        peaks = functional.smooth_l1_loss(own[0].amax((2, 3)), cells.amax((2, 3)))
        distillation = distillation_loss(own[0], cells) + 0.5 * distillation_loss(own[1], spots) + 0.2 * peaks
        return self.label_loss(*own, batch) + distillation + self.feature_loss(features, teacher_features)


def slim_network_for(files: ModelFiles) -> type[SlimNetwork]:
    by_task = {kind.task: kind for kind in (SlimSegmenter, SlimDetector, SlimClassifier)}
    if (task := files.manifest.task) not in by_task:
        raise InputError(
            f"{files.onnx}: its task is {task}. Only these have a slim form: {', '.join(map(str, by_task))}"
        )
    return by_task[task]
