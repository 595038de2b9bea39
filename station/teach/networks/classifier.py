"""The compact classifier, whose heat map is the very evidence that it decides on."""

from collections.abc import Sequence

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from station.core.manifest import GOOD
from station.teach.backbone import Backbone
from station.teach.batches.wholes import Wholes
from station.teach.example import Example
from station.teach.networks.blocks import Trunk, block, doubled, separable
from station.teach.networks.network import Network
from station.teach.scales import within_area

_LARGEST_AREA = 512 * 512
_SHARPNESS = 3.0


class Classifier(Network):
    """Each cell of 16 px scores each defect class against good, and a soft maximum over the cells decides.

    The usual mean would let a large good surface outvote a small defect.
    """

    task, title, size_multiple = "classification", "compact classifier", 16
    steps, batch = 1400, (16, 304)

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.trunk = Trunk(backbone, short=True)
        self.side16, self.side32 = block(96, 64), block(96, 64)
        self.cells = nn.Sequential(separable(64), nn.Conv2d(64, len(classes), 1))
        self.is_defect: Tensor
        self.register_buffer("is_defect", torch.tensor([float(kind != GOOD) for kind in classes]).view(1, -1, 1, 1))

    @classmethod
    def scale_for(cls, examples: Sequence[Example]) -> float:
        return within_area(examples, _LARGEST_AREA)

    def supply(self, examples: Sequence[Example]) -> Wholes:
        return Wholes(examples, pixels=self.batch[0] * self.batch[1] ** 2)

    def first_layers(self) -> nn.Module:
        return self.trunk.down4

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        cells = self._cells(image)
        probabilities = _pooled(cells).softmax(1)
        share = (cells - cells.amax((1, 2, 3), keepdim=True)).exp() * self.is_defect
        defective = (probabilities * self.is_defect.flatten(1)).sum(1).view(-1, 1, 1, 1)
        return probabilities, (share.amax(1, keepdim=True).sqrt() * defective).clamp(max=1)

    def loss(self, batch: Sequence[Example], random: Generator) -> Tensor:
        truth = self.tensor([self.classes.index(example.label) for example in batch], torch.long)
        return functional.cross_entropy(_pooled(self._cells(self.images(batch))), truth, label_smoothing=0.01)

    def _cells(self, image: Tensor) -> Tensor:
        _, _, at16, at32 = self.trunk(image)
        cells: Tensor = self.cells(self.side16(at16) + doubled(self.side32(at32), at16))
        return _SHARPNESS * cells * self.is_defect


def _pooled(cells: Tensor) -> Tensor:
    peak = cells.amax((2, 3), keepdim=True)
    return ((cells - peak).exp().mean((2, 3), keepdim=True).log() + peak).flatten(1)
