"""MM-Net, for valve spools (Xiong, Xiao, Zhu and Ye)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from station.training.batches.full_inputs import Augmentation
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import conv_block, logit_layer
from station.training.networks.published.base import PublishedSegmenter
from station.training.networks.published.resnet import Resnet


class MmNet(PublishedSegmenter):
    """Four modules: attention in each ResNet unit, top-down merging, F5 shuffled to each level, bottom-up fusion.

    Chosen where the paper is silent: attention weighs a unit's residual branch, before the shortcut is added. The
    shuffled F5 is weighed first and then brought to its level's width. The head adds the four levels at stride 4, and
    gives one binary map for each class at stride 2.
    """

    title, size = "mm-net", (1024, 640)
    steps, batch, cpu_batch = 1500, 8, 2
    augmentation = Augmentation(degrees=15, mosaic=0.25, cutmix=0.25)

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.trunk = Resnet(backbone, self.depth)
        widths = self.trunk.widths[1:]
        for stage, width in zip(self.trunk.stages, widths, strict=True):
            for unit in stage.children():
                unit.se = _Attention(width)
        self.merging = nn.ModuleList(conv_block(high, low) for low, high in pairwise(widths))
        self.enhancing = nn.ModuleList(_enhancing(widths[3], 8 >> n, widths[n]) for n in range(3))
        self.lowering = nn.ModuleList(conv_block(low, high, 3, stride=2) for low, high in pairwise(widths))
        self.purifying = nn.ModuleList(_Attention(width) for width in widths[1:])
        head = widths[3] // 16
        self.sides = nn.ModuleList(conv_block(width, head) for width in widths)
        self.head = nn.Sequential(conv_block(head, head, 3), logit_layer(head, 4 * len(classes)), nn.PixelShuffle(2))

    def logits(self, image: Tensor) -> Tensor:
        with self.in_half_precision():
            levels = self.trunk(image)[1:]
            for n in (2, 1, 0):
                levels[n] = levels[n] + _enlarged(self.merging[n](levels[n + 1]))
            for n in (0, 1, 2):
                levels[n] = levels[n] + self.enhancing[n](levels[3])
            for n in (0, 1, 2):
                levels[n + 1] = self.purifying[n](levels[n + 1] + self.lowering[n](levels[n]))
            joined = self.sides[3](levels[3])
            for n in (2, 1, 0):
                joined = self.sides[n](levels[n]) + _enlarged(joined)
            logits: Tensor = self.head(joined)
        return logits.float()

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        truth, known = (functional.avg_pool2d(maps, 2) for maps in self.truth_maps(batch))
        return functional.binary_cross_entropy_with_logits(self.logits(self.images(batch)), truth, known)


class _ChannelAttention(nn.Module):
    """Unlike CBAM's, the mean and the maximum each pass a perceptron and a sigmoid of their own, and are then added."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = max(8, width // 16)
        self.by_mean, self.by_peak = (
            nn.Sequential(nn.Conv2d(width, inner, 1), nn.ReLU(), nn.Conv2d(inner, width, 1), nn.Sigmoid())
            for _ in range(2)
        )

    def forward(self, features: Tensor) -> Tensor:
        mean, peak = features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)
        weights: Tensor = self.by_mean(mean) + self.by_peak(peak)
        return features * weights


class _Attention(_ChannelAttention):
    """With spatial attention, which has no weights: the sigmoid of each place's mean plus its maximum."""

    def forward(self, features: Tensor) -> Tensor:
        places = torch.sigmoid(features.mean(1, keepdim=True) + features.amax(1, keepdim=True))
        return super().forward(features) * places


def _enhancing(width: int, factor: int, outputs: int) -> nn.Module:
    shuffled = width // factor**2
    return nn.Sequential(nn.PixelShuffle(factor), _ChannelAttention(shuffled), conv_block(shuffled, outputs))


def _enlarged(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")
