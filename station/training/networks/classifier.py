"""The compact classifier, and its heat maps."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from station.training.batches.sampler import BatchSampler
from station.training.batches.whole_regions import (
    classifier_input,
    classifier_sampler,
)
from station.training.data.example import TrainingExample
from station.training.data.scales import scale_for_area
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import MobileNetTrunk, conv_block, separable, upsample
from station.training.networks.network import CompactNetwork
from station.vision import GOOD, ModelInput
from station.vision.tasks import ClassificationTask

_LARGEST_AREA = 512 * 512
_TILE = 1024
_SHARPNESS = 3.0
_HEAT_STEPS, _HEAT_RATE = 700, 5e-3


class Classifier(CompactNetwork):
    """The compact classifier. Each cell of 16 px scores each class, and a soft maximum over the cells decides.

    With the usual mean, a large good surface would outweigh a small defect. These cells see far, so they may react to a
    defect that lies elsewhere. The heat maps therefore come from a second head, which sees only 31 px. That head first
    learns to find any defect, together with the trunk. `finish` then gives it a map for each class.
    """

    task, title, size_multiple = ClassificationTask(), "compact classifier", 16
    steps, side = 1400, 304

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.trunk = MobileNetTrunk(backbone, short=True)
        self.side16, self.side32 = conv_block(96, 64), conv_block(96, 64)
        self.cells = nn.Sequential(separable(64), nn.Conv2d(64, len(classes), 1))
        self.spots = nn.Sequential(conv_block(64, 32), conv_block(32, 32, 3), nn.Conv2d(32, 1, 1))
        self.is_defect: Tensor
        self.use_classes(classes)

    def use_classes(self, classes: Sequence[str]) -> None:
        """It then has one heat map for all classes, until `finish` gives each class its own."""
        self.defects, last = [n for n, kind in enumerate(classes) if kind != GOOD], self.spots[-1]
        for name, weights in list(last.named_parameters()):
            setattr(last, name, nn.Parameter(weights.detach().mean(0, keepdim=True)))
        self.register_buffer("is_defect", torch.tensor([float(kind != GOOD) for kind in classes]).view(1, -1, 1, 1))

    @classmethod
    def usual_input(cls, examples: Sequence[TrainingExample]) -> ModelInput:
        return cls.input_at(examples, scale_for_area(examples, _LARGEST_AREA))

    @classmethod
    def input_at(cls, examples: Sequence[TrainingExample], scale: float) -> ModelInput:
        return classifier_input(examples, scale, _TILE, cls.size_multiple)

    def sampler(self, examples: Sequence[TrainingExample], count: int) -> BatchSampler:
        return classifier_sampler(examples, count, self.side, _TILE)

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        cells, spots = self.heads(self.trunk(image))
        # A cell counts for less where another class scores higher, so that a faint defect's map stays off the others.
        spots = 2 * spots - spots.amax(1, keepdim=True)
        share = ((spots - spots.amax((2, 3), keepdim=True)) / _SHARPNESS).exp()
        return _pooled(cells).softmax(1), functional.max_pool2d(share, 3, 1, 1)

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        return self.label_loss(*self.heads(self.trunk(self.images(batch))), batch)

    def label_loss(self, cells: Tensor, spots: Tensor, batch: Sequence[TrainingExample]) -> Tensor:
        truth = self.labels(batch)
        # On the line, a montage's defect lies in a larger tile and weighs less there, so it must score higher here.
        margin = self.tensor([math.log(each.dilution) * (each.label != GOOD) for each in batch])[:, None]
        logits = _pooled(cells) - margin * self.is_defect.flatten(1)
        placing = functional.binary_cross_entropy_with_logits(_pooled(spots).amax(1), self.is_defect.flatten()[truth])
        return functional.cross_entropy(logits, truth, label_smoothing=0.01) + 0.5 * placing

    def finish(self, sampler: BatchSampler, steps: int) -> None:
        """Trains the heat map of each class. Together with the trunk, the head learns too slowly to tell them apart."""
        if len(self.defects) == 1:
            return
        # Each map starts from the one for any defect. From random weights, a faint class may never be learned.
        head, last = self.spots.requires_grad_().train(), self.spots[-1]
        for name, weights in list(last.named_parameters()):
            setattr(last, name, nn.Parameter(weights.detach().expand(len(self.defects), *weights.shape[1:]).clone()))
        steps, random = min(steps, _HEAT_STEPS), np.random.default_rng(0)
        optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _HEAT_RATE, total_steps=steps, pct_start=0.11)
        for _ in range(steps):
            batch = sampler.batch(random)
            with torch.no_grad():
                features = self.trunk.down8(self.trunk.down4(self.images(batch)))
            # Each map must stay low on the other classes' images, or it would show their defects too.
            shown = functional.one_hot(self.labels(batch), len(self.classes))[:, self.defects].float()
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(_pooled(_SHARPNESS * head(features)), shown).backward()
            optimiser.step()
            schedule.step()
        head.eval()

    def class_layers(self) -> list[nn.Module]:
        return [self.cells[-1]]

    def heads(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Logits of each class for each cell of 16 px, and of each heat map for each cell of 8 px."""
        _, at8, at16, at32 = features
        cells = self.cells(self.side16(at16) + upsample(self.side32(at32), at16))
        return _SHARPNESS * cells * self.is_defect, _SHARPNESS * self.spots(at8)


def _pooled(cells: Tensor) -> Tensor:
    peak = cells.amax((2, 3), keepdim=True)
    return ((cells - peak).exp().mean((2, 3), keepdim=True).log() + peak).flatten(1)
