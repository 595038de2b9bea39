"""ResNet with an enhancing transformer, for castings."""

from collections.abc import Sequence

import torch
from numpy.random import Generator
from timm.layers.attention import Attention
from timm.layers.mlp import Mlp
from torch import Tensor, nn
from torch.nn import functional

from station.training.batches.sampler import BatchSampler
from station.training.batches.whole_regions import (
    classifier_input,
    classifier_sampler,
)
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.networks.published.base import PublishedNetwork
from station.training.networks.published.resnet import Resnet
from station.vision import GOOD, ModelInput
from station.vision.tasks import ClassificationTask

_HEADS = 4


class ResnetEt(PublishedNetwork):
    """Beside the first unit of the last stage runs a transformer branch, and the two are added.

    Chosen where the paper is silent: the input is 320x320. The branch is a quarter as wide as the third stage, has
    four heads and no position code, and starts at zero, so that training begins from the plain ResNet. The heat maps
    are the class activation maps of the defect classes, in cells of 32 px. The paper feeds both trunk and branch from
    the third stage's "last 3x3 convolution"; the trunk can only take that stage's output, so both do.
    """

    task, title, size = ClassificationTask(), "resnet-et", (320, 320)
    steps, batch, cpu_batch = 1400, 32, 16

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.trunk = Resnet(backbone, self.depth)
        first, *rest = self.trunk.stages[3].children()
        self.trunk.stages[3] = nn.Sequential(_Enhanced(first, *self.trunk.widths[3:]), *rest)
        self.cells = nn.Conv2d(self.trunk.widths[4], len(classes), 1)
        self.defects = [n for n, kind in enumerate(classes) if kind != GOOD]

    @classmethod
    def input_at(cls, examples: Sequence[TrainingExample], scale: float) -> ModelInput:
        return classifier_input(examples, scale, cls.size[0], cls.size_multiple)

    def sampler(self, examples: Sequence[TrainingExample], count: int) -> BatchSampler:
        return classifier_sampler(examples, count, self.size[0], self.size[0])

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        cells = self._cells(image)
        # Any defect raises every defect class above good, so a cell counts only as far as the class wins there.
        evidence = ((cells - cells.mean(1, keepdim=True)).relu() * cells.softmax(1))[:, self.defects]
        return cells.mean((2, 3)).softmax(1), evidence / (evidence.amax((2, 3), keepdim=True) + 1e-6)

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        logits = self._cells(self.images(batch)).mean((2, 3))
        return functional.cross_entropy(logits, self.labels(batch), label_smoothing=0.01)

    def _cells(self, image: Tensor) -> Tensor:
        """Their mean is what the usual pooling and linear layer would give."""
        with self.in_half_precision():
            features = self.trunk(image)[4]
        cells: Tensor = self.cells(features.float())
        return cells


class _Enhanced(nn.Module):
    def __init__(self, unit: nn.Module, inputs: int, outputs: int) -> None:
        super().__init__()
        inner = inputs // 4
        self.unit, self.narrow = unit, nn.Conv2d(inputs, inner, 1)
        self.tokens = nn.Sequential(Attention(inner, _HEADS, qkv_bias=True), nn.LayerNorm(inner), Mlp(inner, 4 * inner))
        self.widen = nn.Conv2d(inner, outputs, 3, 2, 1, bias=False)
        nn.init.zeros_(self.widen.weight)

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.narrow(features)
        attended = self.tokens(narrow.flatten(2).transpose(1, 2)).transpose(1, 2).reshape_as(narrow)
        return torch.add(self.unit(features), self.widen(attended))
