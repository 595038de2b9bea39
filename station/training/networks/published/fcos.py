"""FCOS, as used on brake master cylinders (Wang, Guo, Hu, Luo and Duan)."""

import math
from collections.abc import Sequence

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList

from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import top_boxes
from station.training.networks.published.base import PublishedNetwork
from station.training.networks.published.resnet import FeaturePyramid, Resnet
from station.vision.tasks import BoxesTask

_STRIDES = (8, 16, 32)


class Fcos(PublishedNetwork):
    """Each cell of P3 to P5 gives its classes, its distances to a box's four sides, and its centre-ness.

    The heads and losses are torchvision's. As in the paper, every cell inside a box answers for it, and not only
    those near its centre. Chosen here: a box that is thinner than its level's cells is trained as one cell thick,
    since a long scratch between two rows of cells would be learned as good.
    """

    task, title, size, depth = BoxesTask(), "fcos", (1024, 800), 101
    steps, batch, cpu_batch = 2500, 8, 2
    learning_rates = (2e-4, 6e-4)

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.trunk = Resnet(backbone, self.depth)
        cells = AnchorGenerator([(stride,) for stride in _STRIDES], [(1.0,)] * len(_STRIDES))
        self.fcos = FCOS(FeaturePyramid(self.trunk.widths[2:]), len(classes), anchor_generator=cells)
        self.fcos.center_sampling_radius = math.inf
        sides = self.fcos.head.regression_head
        sides.bbox_reg = nn.Sequential(sides.bbox_reg, _Exponential())

    def first_layers(self) -> list[nn.Module]:
        return self.trunk.first_layers

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        predictions, cells, _ = self._predict(image)
        scores = (predictions["cls_logits"][0].sigmoid() * predictions["bbox_ctrness"][0].sigmoid()).sqrt()
        boxes = self.fcos.box_coder.decode(predictions["bbox_regression"][0], cells[0])
        return tuple(output[None] for output in top_boxes(boxes, scores))

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        truths = [{"boxes": _a_cell_thick(boxes), "labels": kinds} for boxes, kinds in map(self.truth, batch)]
        losses = self.fcos.compute_loss(truths, *self._predict(self.images(batch)))
        return torch.stack(list(losses.values())).sum()

    def _predict(self, image: Tensor) -> tuple[dict[str, Tensor], list[Tensor], list[int]]:
        """With each image's cells as boxes, and the number of cells on each level."""
        with self.in_half_precision():
            levels = self.fcos.backbone(self.trunk(image)[2:])
            predictions = {name: output.float() for name, output in self.fcos.head(levels).items()}
        grids = [level[:, :1].float() for level in levels]
        cells = self.fcos.anchor_generator(ImageList(image, [image.shape[2:]] * len(image)), grids)
        return predictions, cells, [level.shape[2] * level.shape[3] for level in levels]


class _Exponential(nn.Module):
    """As in the first FCOS. Under torchvision's ReLU alone, the distances can all fall to zero and stay there."""

    def forward(self, values: Tensor) -> Tensor:
        return (values.float() + 1).clamp(max=5).exp()


def _a_cell_thick(boxes: Tensor) -> Tensor:
    """A level takes the boxes that reach up to 8 of its cells from a cell near their middle."""
    sides = boxes[:, 2:] - boxes[:, :2]
    stride = (2 ** (sides.amax(1, keepdim=True) / 14).log2().ceil()).clamp(_STRIDES[0], _STRIDES[-1])
    growth = (stride + 1 - sides).clamp(min=0) / 2
    return torch.cat([boxes[:, :2] - growth, boxes[:, 2:] + growth], 1)
