"""The compact instance network: the detector, and a mask for each of its boxes."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import batched_nms, roi_align

from station.training.data.example import TrainingExample, transform_marks
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import conv_block, upsample
from station.training.networks.detector import Detector, box_loss, top_predictions
from station.vision.findings import MAX_FINDINGS
from station.vision.geometry import shift_and_scale
from station.vision.tasks import InstancesTask

_MASK = 48
_MAX_MASKS_PER_CROP = 8
_JITTER = 0.08


class InstanceSegmenter(Detector):
    """The compact detector, with a small head that draws a mask in each box."""

    task, title = InstancesTask(), "compact detector with masks"

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.fine, self.coarse = conv_block(self.trunk.widths[0], 8), conv_block(64, 8)
        self.masks = nn.Sequential(
            nn.Conv2d(8, 16, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, 16, 3, padding=3, dilation=3),
            nn.ReLU(),
            nn.Conv2d(16, 4, 1),
            nn.PixelShuffle(2),
        )

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        predictions, at4, at8 = self.predict(image)
        boxes, scores, labels = top_predictions(predictions)
        # One more than the line reports, so that it can tell when there are too many.
        kept = batched_nms(boxes, scores, labels, 0.5)[: MAX_FINDINGS + 1]
        masks = self._masks(at4, at8, [boxes[kept]]).sigmoid()
        return tuple(output[None] for output in (boxes[kept], scores[kept], labels[kept], masks))

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        predictions, at4, at8 = self.predict(self.images(batch))
        truths = [self.truth(example) for example in batch]
        loss = box_loss(predictions, truths)
        boxes, outlines = zip(*(self._jittered_boxes(example, random) for example in batch), strict=True)
        if not (truth := torch.cat(outlines)).numel():
            return loss
        logits = self._masks(at4, at8, list(boxes))
        scores = logits.sigmoid()
        dice = 1 - (2 * (scores * truth).sum((1, 2)) + 1) / ((scores + truth).sum((1, 2)) + 1)
        return loss + functional.binary_cross_entropy_with_logits(logits, truth) + dice.mean()

    def _masks(self, at4: Tensor, at8: Tensor, boxes: list[Tensor]) -> Tensor:
        features = self.fine(at4) + upsample(self.coarse(at8))
        logits: Tensor = self.masks(roi_align(features, boxes, _MASK // 2, 1 / 4, sampling_ratio=2, aligned=True))
        return logits[:, 0]

    def _jittered_boxes(self, example: TrainingExample, random: Generator) -> tuple[Tensor, Tensor]:
        """The labelled boxes with errors like the detector's, and the mask that each should give."""
        boxes, outlines = [], []
        for mark in [mark for mark in example.marks if mark.mask is not None][-_MAX_MASKS_PER_CROP:]:
            x, y, width, height = mark.box
            error = random.normal(0, _JITTER, 4).clip(-0.3, 0.3) * np.tile((width, height), 2)
            box = np.array([x, y, x + width, y + height]) + error
            scale = _MASK / (box[2:] - box[:2])
            outline = np.zeros((_MASK, _MASK), np.float32)
            for inside in transform_marks([mark], shift_and_scale(*-box[:2] * scale, *scale), (_MASK, _MASK)):
                inside.paint(outline, 1)
            boxes.append(box)
            outlines.append(outline)
        return self.tensor(boxes).view(-1, 4), self.tensor(outlines).view(-1, _MASK, _MASK)
