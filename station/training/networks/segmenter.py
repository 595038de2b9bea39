"""The compact segmentation network, sized for a line PC with no GPU."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from station.domain import Array
from station.training.batches.crops import CropSampler
from station.training.batches.sampler import FalseAlarm
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import MobileNetTrunk, brightness, conv_block, logit_layer, separable, upsample
from station.training.networks.network import CompactNetwork
from station.vision.tasks import SegmentationTask

_UNKNOWN = 255
_PEAK_CELLS = 8
_DROPOUT = 0.2
LOGIT_OFFSET = 1.0
"""Added to each logit. Defects that training did not see score lower, and would be outlined too small."""


class Segmenter(CompactNetwork):
    """The compact segmentation network: the short trunk under a narrow feature pyramid.

    "Is this a defect?" and "which one?" have a head each, because under a single softmax the small classes vanish.
    """

    task, title = SegmentationTask(), "compact segmentation"
    steps, side = 1800, 192
    # A few dozen defects are soon learned by heart, unless the trunk stays near what it knew.
    learning_rates = (6e-4, 3e-3)

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.trunk = MobileNetTrunk(backbone, short=True)
        self.side4, self.side8, self.side16, self.side32 = map(conv_block, self.trunk.widths, (16, 32, 32, 32))
        self.merge8, self.narrow, self.merge4 = conv_block(32, 32, 3), conv_block(32, 16), separable(16)
        self.defect = logit_layer(16, 4)
        self.kinds8 = nn.Conv2d(32, len(classes), 1)
        self.kinds32 = nn.Sequential(nn.Conv2d(96, 32, 1), nn.ReLU(), nn.Conv2d(32, len(classes), 1))

    def sampler(self, examples: Sequence[TrainingExample], count: int) -> CropSampler:
        return CropSampler(examples, count, self.side, zoom=0.25)

    def normalised(self, image: Tensor, mean: Tensor) -> Tensor:
        """In the logarithm, a defect looks alike in a glare and in a shadow."""
        return ((image + 0.15 * mean).log() - (1.1 * mean).log()) * 3.5

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        """Looking each pixel up in a table of 256 logarithms takes a third of the time of working out its own."""
        if image.is_floating_point():
            return super().forward(image)
        table = self.normalised(torch.arange(256.0, device=image.device), brightness(image.float()))
        return self.outputs(table.expand(-1, self.channels, image.shape[2], -1).gather(3, image.long()))

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        defect, kinds = self.logits(image)
        return (defect + LOGIT_OFFSET).sigmoid(), kinds

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        return self.label_loss(*self.logits(self.images(batch), random), batch)

    def label_loss(self, defect: Tensor, kinds: Tensor, batch: Sequence[TrainingExample]) -> Tensor:
        labels = self.tensor([self._labels(example) for example in batch], torch.uint8)
        return _defect_loss(defect, labels) + 0.3 * _class_loss(kinds, labels)

    def false_alarm(self, example: TrainingExample) -> FalseAlarm:
        width, height = (example.size + -example.size % self.size_multiple).tolist()
        padded = example.warped(np.eye(3), (width, height))
        logits = self.logits(self.images([padded]))[0][0, 0].cpu().numpy()
        logits[self._labels(padded)[::2, ::2] == _UNKNOWN] = -np.inf
        y, x = np.unravel_index(logits.argmax(), logits.shape)
        return float(logits[y, x]), 2 * int(x), 2 * int(y)

    def class_layers(self) -> list[nn.Module]:
        return [self.kinds8, self.kinds32[-1]]

    def cell_logits(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        defect, kinds = self.logits(image)
        # The mean of 3x3 cells counts, so that the network learns a spot and not a single pixel.
        cells, index = functional.max_pool2d(functional.avg_pool2d(defect, 3, 1, 1), 4, return_indices=True)
        places = 2 * torch.stack([index.flatten() % defect.shape[3], index.flatten() // defect.shape[3]], 1)
        return cells.flatten(), kinds[0].flatten(1).T, places

    def logits(self, image: Tensor, random: Generator | None = None) -> tuple[Tensor, Tensor]:
        """Defects at stride 2 and classes at stride 8."""
        return self.heads(self.trunk(image), random)

    def heads(self, features: Sequence[Tensor], random: Generator | None = None) -> tuple[Tensor, Tensor]:
        at4, *coarse = features
        at8, at16, at32 = (self.channel_dropout(maps, _DROPOUT, random) for maps in coarse)
        at16 = self.side16(at16) + upsample(self.side32(at32), at16)
        at8 = self.merge8(self.side8(at8) + upsample(at16, at8))
        at4 = self.merge4(self.side4(at4) + upsample(self.narrow(at8)))
        kinds = self.kinds8(at8) + upsample(upsample(self.kinds32(coarse[-1])), at8)
        return functional.pixel_shuffle(self.defect(at4), 2), kinds

    def _labels(self, example: TrainingExample) -> Array:
        labels = np.zeros(example.image.shape[:2], np.uint8)
        for mark in example.marks:
            mark.paint(labels, self.classes.index(mark.kind) + 1)
        for mark in example.ignored:
            mark.paint(labels, _UNKNOWN)
        return labels


def _defect_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Pixel losses for the outline, and peak losses because a verdict hangs on the highest score."""
    known = (labels != _UNKNOWN)[:, None].float()
    truth = functional.avg_pool2d((labels > 0)[:, None] * known, 2)
    # People draw outlines loosely, so a score close beside a defect is no false alarm.
    near = functional.max_pool2d(functional.max_pool2d(truth, (1, 9), 1, (0, 4)), (9, 1), 1, (4, 0))
    logits, truth, near, known = (t.flatten(1) for t in (logits, truth, near, functional.avg_pool2d(known, 2)))

    pixels = functional.binary_cross_entropy_with_logits(logits, truth, known)
    false_peaks = logits.masked_fill(near > 0, -20).topk(_PEAK_CELLS).values
    loss = 2 * pixels + functional.softplus(false_peaks).mean()

    defective = (truth > 0.5).sum(1) >= _PEAK_CELLS // 2
    if defective.any():
        scores, truth = (logits.sigmoid() * known)[defective], truth[defective]
        dice = 1 - (2 * (scores * truth).sum(1) + 1) / (scores.sum(1) + truth.sum(1) + 1)
        true_peaks = logits[defective].masked_fill(truth <= 0.5, -20).topk(_PEAK_CELLS // 2).values
        loss = loss + dice.mean() + 0.3 * functional.softplus(-true_peaks).mean()
    return loss


def _class_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy on defect cells only, with each crop counting once whatever its defect's size."""
    defects = labels.masked_fill(labels == _UNKNOWN, 0).float()
    cells = functional.max_pool2d(defects, labels.shape[-1] // logits.shape[-1]).long() - 1
    losses = functional.cross_entropy(logits, cells, ignore_index=-1, reduction="none", label_smoothing=0.05)
    counts = (cells >= 0).sum((1, 2))
    return (losses.sum((1, 2)) / counts.clamp(min=1)).sum() / (counts > 0).sum().clamp(min=1)
