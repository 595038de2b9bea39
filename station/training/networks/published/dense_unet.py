"""The dense attention U-Net, for magnetic tiles (Chen, Qiu and Yang)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from numpy.random import Generator
from timm.layers.cbam import CbamModule
from torch import Tensor, nn
from torch.nn import functional

from station.domain import InputError
from station.training.batches.full_inputs import Augmentation
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import conv_block, logit_layer
from station.training.networks.published.base import PublishedSegmenter

_WIDTH = 32
_DILATIONS = (1, 2, 5, 1, 2, 5)
_MAX_CLASSES = 16
_OWN_IMAGES = 12
_MAX_DEFECT_WEIGHT = 3.0


class DenseUnet(PublishedSegmenter):
    """One binary U-Net for each class, from random weights. They share nothing but their ONNX file.

    Chosen where the paper is unclear: its heading puts the dense connections in the decoder and its text in the
    encoder; the text is followed. The first level has 32 channels. CBAM follows the first convolution, as one grey
    channel gives it nothing to weigh. A defect's pixels weigh the square root of how far they are outnumbered, and
    3 at most. A shortcut bridges the dilated convolutions. Each U-Net takes 12 images of a batch, with
    up to 4 picked for its own class.
    """

    title, size, fit, depth = "dense-unet", (256, 256), "letterbox", None
    size_multiple = 8
    steps, batch, cpu_batch = 2400, 32, 32
    augmentation = Augmentation(degrees=15, transposing=True)

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        if len(classes) > _MAX_CLASSES:
            raise InputError(f"dense-unet is one network for each class, and takes {_MAX_CLASSES} classes at most")
        self.nets = nn.ModuleList(_Unet(self.channels, _WIDTH) for _ in classes)

    def logits(self, image: Tensor) -> Tensor:
        return torch.cat([net(image) for net in self.nets], 1)

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        images, (truths, known), losses = self.images(batch), self.truth_maps(batch), []
        for n, kind in enumerate(self.classes):
            holding = [k for k, example in enumerate(batch) if any(mark.kind == kind for mark in example.marks)]
            own = list(dict.fromkeys([*holding[: _OWN_IMAGES // 3], *random.permutation(len(batch)).tolist()]))
            own = own[:_OWN_IMAGES]
            with self.in_half_precision():
                logits = self.nets[n](images[own])
            truth = truths[own, n : n + 1]
            weight = truth.mean().rsqrt().clamp(max=_MAX_DEFECT_WEIGHT)
            losses.append(
                functional.binary_cross_entropy_with_logits(logits.float(), truth, known[own], pos_weight=weight)
            )
        return torch.stack(losses).sum()


class _Unet(nn.Module):
    """Three poolings. In place of the fourth, hybrid dilation widens the view."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        widths = [width, 2 * width, 4 * width, 8 * width]
        attention = CbamModule(width, rd_channels=max(2, width // 8), spatial_kernel_size=1)
        self.first = nn.Sequential(conv_block(channels, width, 3), attention, conv_block(width, width, 3))
        self.encoder = nn.ModuleList(
            nn.Sequential(conv_block(sum(widths[:n]), widths[n - 1]), _twice(widths[n - 1], widths[n]))
            for n in (1, 2, 3)
        )
        self.dilated = nn.Sequential(*(conv_block(widths[3], widths[3], 3, dilation=rate) for rate in _DILATIONS))
        self.rising = nn.ModuleList(nn.ConvTranspose2d(high, low, 2, 2) for low, high in pairwise(widths))
        self.decoder = nn.ModuleList(_twice(2 * low, low) for low in widths[:3])
        self.last = logit_layer(width, 1)

    def forward(self, image: Tensor) -> Tensor:
        levels = [self.first(image)]
        earlier = functional.max_pool2d(levels[0], 2)
        for n, level in enumerate(self.encoder, 1):
            levels.append(level(earlier))
            if n < len(self.encoder):
                earlier = functional.max_pool2d(torch.cat([earlier, levels[n]], 1), 2)
        features = self.dilated(levels[3]) + levels[3]
        for n in (2, 1, 0):
            features = self.decoder[n](torch.cat([levels[n], self.rising[n](features)], 1))
        logits: Tensor = self.last(features)
        return logits


def _twice(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(conv_block(inputs, outputs, 3), conv_block(outputs, outputs, 3))
