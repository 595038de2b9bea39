"""What the slim networks have in common: each is a taught one, pruned, that learns to answer as it did."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from station.training.backbone import Backbone
from station.training.batches.supply import Supply
from station.training.example import Example
from station.training.networks.compact import Compact
from station.training.slim.cuts import Channels
from station.training.slim.pruning import prune

_PRUNING_IMAGES = 64


class Student(Compact):
    """It goes before the teacher's class among a slim network's bases."""

    steps = 1000
    learning_rates = (6e-4, 1.4e-3)
    original: ClassVar[type[Compact]]
    cuts: ClassVar[Sequence[Channels]]
    features: ClassVar[Sequence[str]]
    """A layer that writes each of the trunk's features, from stride 8 on."""

    def __init__(self, teacher: Any, examples: Sequence[Example], seed: int) -> None:
        super().__init__(teacher.classes, Backbone(pretrained=False))
        images = teacher.images(self.pruning_supply(examples).batch(np.random.default_rng(seed)))
        pruned, self._kept = prune(teacher, self.cuts, images, self.at_stake)
        for name, child in pruned.named_children():
            self.add_module(name, child)
        self.trunk.down4.requires_grad_(False)
        self.teacher = teacher

    @classmethod
    def steps_for(cls, examples: Sequence[Example]) -> int:
        return cls.steps

    @staticmethod
    @abstractmethod
    def at_stake(teacher: Any, images: Tensor) -> Tensor:
        """A sum of its answers with random signs, each weighted by how much it matters."""

    def pruning_supply(self, examples: Sequence[Example]) -> Supply:
        return self.supply(examples, _PRUNING_IMAGES)

    def first_layers(self) -> list[nn.Module]:
        return []

    def estrangement(self, own: Sequence[Tensor], theirs: Sequence[Tensor]) -> Tensor:
        """How far its trunk's features are from the teacher's."""
        pairs = zip(self.features, own[1:], theirs[1:], strict=True)
        return 4 * torch.stack([functional.mse_loss(a, self._kept[layer].of(b)) for layer, a, b in pairs]).sum()


def suspicion(logits: Tensor) -> Tensor:
    """Near 1 wherever a score could come to matter, and near 0 on plainly sound surface."""
    return (logits + 3).sigmoid()


def disagreement(own: Tensor, theirs: Tensor) -> Tensor:
    """Between two sets of logits, where either is suspicious."""
    suspect = suspicion(torch.maximum(theirs, own.detach()))
    return (suspect * functional.smooth_l1_loss(own, theirs, reduction="none")).sum() / suspect.sum()
