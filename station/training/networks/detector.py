"""The compact box detector, and its loss."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou, complete_box_iou_loss

from station.training.batches.crops import CropSampler
from station.training.data.example import TrainingExample
from station.training.data.scales import scale_for_boxes
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import MobileNetTrunk, conv_block, logit_layer, separable, top_boxes, upsample
from station.training.networks.network import CompactNetwork
from station.vision import ModelInput
from station.vision.tasks import BoxesTask, Task

_CELLS_PER_BOX = 10
_WIDTH = 64
_STRIDES = (8, 16, 32)


class BoxPredictions(NamedTuple):
    """A detector's predictions, with one row for each cell under a batch axis. Boxes are x0, y0, x1, y1."""

    logits: Tensor
    boxes: Tensor
    centres: Tensor
    strides: Tensor


def box_loss(predictions: BoxPredictions, truths: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
    """A quality focal loss on the scores (Li et al., 2020), and an overlap loss on the matched boxes."""
    targets, wanted = torch.zeros_like(predictions.logits), torch.zeros_like(predictions.boxes)
    for n, (boxes, kinds) in enumerate(truths):
        if len(boxes):
            owner, quality = _match(predictions, n, boxes, kinds)
            targets[n].scatter_(1, kinds[owner, None], quality[:, None])
            wanted[n] = boxes[owner]
    weights = targets.amax(2)
    matched = weights > 0
    scoring = functional.binary_cross_entropy_with_logits(predictions.logits, targets, reduction="none")
    scoring = scoring * (0.1 + (predictions.logits.sigmoid() - targets).abs())
    fitting = complete_box_iou_loss(predictions.boxes[matched], wanted[matched]) * weights[matched]
    loss: Tensor = (scoring.sum() + 5 * fitting.sum()) / weights.sum().clamp(min=len(truths))
    return loss


@torch.no_grad()
def _match(predictions: BoxPredictions, n: int, boxes: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's box, and the score that it should give. Task-aligned assignment (Feng et al., 2021)."""
    middles, halves = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2, (boxes[:, None, 2:] - boxes[:, None, :2]) / 2
    # A box thinner than a cell must still have cells of its own.
    inside = ((predictions.centres - middles).abs() <= torch.maximum(halves, predictions.strides / 2)).all(2)
    overlap = box_iou(boxes, predictions.boxes[n]).clamp(min=1e-3) * inside
    fitness = predictions.logits[n].T[kinds].sigmoid().sqrt() * overlap**4
    bar = fitness.topk(min(_CELLS_PER_BOX, fitness.shape[1])).values[:, -1:]
    fitness *= fitness >= bar
    owner = (overlap * (fitness > 0)).argmax(0)
    quality = fitness / fitness.amax(1, keepdim=True).clamp(min=1e-20) * overlap.amax(1, keepdim=True)
    return owner, quality.gather(0, owner[None])[0]


class Detector(CompactNetwork):
    """The compact detector. Each cell of a three-level pyramid predicts one box, with a score for each class."""

    task: ClassVar[Task] = BoxesTask()
    title = "compact detector"
    steps, side = 2600, 224
    learning_rates = (2.5e-3, 4e-3)

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.trunk = MobileNetTrunk(backbone)
        self.sides = nn.ModuleList(conv_block(width, _WIDTH) for width in self.trunk.widths[1:])
        self.merges = nn.ModuleList([separable(_WIDTH), conv_block(_WIDTH, _WIDTH, 3), conv_block(_WIDTH, _WIDTH, 3)])
        self.towers = nn.ModuleList([nn.Identity(), separable(_WIDTH, 5), separable(_WIDTH, 5)])
        self.kinds = nn.ModuleList(logit_layer(_WIDTH, len(classes), -5.0) for _ in _STRIDES)
        self.shapes = nn.ModuleList(nn.Conv2d(_WIDTH, 4, 1) for _ in _STRIDES)

    @classmethod
    def usual_input(cls, examples: Sequence[TrainingExample]) -> ModelInput:
        return cls.input_at(examples, scale_for_boxes(examples, cls.side))

    def sampler(self, examples: Sequence[TrainingExample], count: int) -> CropSampler:
        return CropSampler(examples, count, self.side, zoom=0.1, min_visible=0.2)

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(output[None] for output in top_predictions(self.predict(image)[0]))

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        return box_loss(self.predict(self.images(batch))[0], [self.truth(example) for example in batch])

    def class_layers(self) -> list[nn.Module]:
        return list(self.kinds)

    def cell_logits(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cells = self.predict(image)[0]
        return cells.logits[0].amax(1), cells.logits[0], cells.centres[0]

    def predict(self, image: Tensor) -> tuple[BoxPredictions, Tensor, Tensor]:
        """The boxes of all cells, with the trunk's features at stride 4 and the pyramid's at stride 8."""
        return self.heads(self.trunk(image))

    def heads(self, trunk: Sequence[Tensor]) -> tuple[BoxPredictions, Tensor, Tensor]:
        at4, *features = trunk
        levels, above = [], None
        for n in reversed(range(len(_STRIDES))):
            side = self.sides[n](features[n])
            above = self.merges[n](side if above is None else side + upsample(above, side))
            levels.append(self._level(self.towers[n](above), n))
        assert above is not None
        return BoxPredictions(*(torch.cat(column, 1) for column in zip(*levels, strict=True))), at4, above

    def _level(self, features: Tensor, n: int) -> BoxPredictions:
        ones = torch.ones_like(features[:1, :1])
        centres = _rows(torch.cat([ones.cumsum(3), ones.cumsum(2)], 1) - 0.5) * _STRIDES[n]
        shift, size = _rows(self.shapes[n](features)).split(2, 2)
        middle, half = centres + shift * _STRIDES[n], size.clamp(max=4).exp() * 2 * _STRIDES[n]
        boxes = torch.cat([middle - half, middle + half], 2)
        return BoxPredictions(_rows(self.kinds[n](features)), boxes, centres, _rows(ones) * _STRIDES[n])


def top_predictions(predictions: BoxPredictions) -> tuple[Tensor, Tensor, Tensor]:
    boxes, logits, labels = top_boxes(predictions.boxes[0], predictions.logits[0])
    return boxes, logits.sigmoid(), labels


def _rows(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)
