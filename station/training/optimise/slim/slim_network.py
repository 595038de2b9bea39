"""What the slim networks have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from station.training.batches.sampler import BatchSampler
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.networks.compact import CompactNetwork
from station.training.optimise.slim.cuts import ChannelCut
from station.training.optimise.slim.pruning import prune

_PRUNING_IMAGES = 64


class SlimNetwork(CompactNetwork):
    """A pruned copy of a compact network, which learns from that teacher. List it first among a subclass's bases."""

    steps = 1000
    learning_rates = (6e-4, 1.4e-3)
    original: ClassVar[type[CompactNetwork]]
    cuts: ClassVar[Sequence[ChannelCut]]
    features: ClassVar[Sequence[str]]
    """A layer that writes each of the trunk's features, from stride 8 on."""

    def __init__(self, teacher: Any, examples: Sequence[TrainingExample], seed: int) -> None:
        super().__init__(teacher.classes, Backbone(pretrained=False))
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
