"""Mask R-CNN, as changed for magnetic tiles (Guo and others, Hunan Institute of Science and Technology)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import MultiScaleRoIAlign

from station.training.batches.full_inputs import Augmentation
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.networks.published.base import PublishedNetwork
from station.training.networks.published.resnet import FeaturePyramid, Resnet
from station.vision.findings import MAX_FINDINGS
from station.vision.tasks import InstancesTask

_ANCHORS_PX = (8, 16, 32, 64, 128, 256)
_POOLED_LEVELS = ["P1", "P3", "P4", "P5"]
_PROPOSALS = 512
_MIN_SCORE = 5e-4


class MaskRcnn(PublishedNetwork):
    """The stem does not pool, so every stage is twice as fine as usual, and C1 joins the pyramid as P1.

    The proposals, heads and losses are torchvision's. Chosen where the paper is silent: anchors run from 8 px on P1
    to 256 px on P6, with sides of 1:3, 1:1 and 3:1. P1 and P2 are of one size, and small regions are pooled from P1,
    which holds both. CLAHE is a step of the recipe.
    """

    task, title, size, fit = InstancesTask(), "mask-rcnn", (648, 494), "letterbox"
    steps, batch, cpu_batch = 2000, 4, 2
    learning_rates = (1e-4, 3e-4)
    augmentation = Augmentation(transposing=True)

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__(classes, backbone)
        self.trunk = Resnet(backbone, self.depth, pooling=False)
        pyramid = FeaturePyramid(self.trunk.widths)
        width = pyramid.out_channels
        self.rcnn = MaskRCNN(
            pyramid,
            rpn_anchor_generator=AnchorGenerator([(px,) for px in _ANCHORS_PX], [(1 / 3, 1, 3)] * len(_ANCHORS_PX)),
            rpn_post_nms_top_n_test=_PROPOSALS,
            box_roi_pool=_pooling(7),
            box_predictor=FastRCNNPredictor(1024, len(classes) + 1),
            box_batch_size_per_image=_PROPOSALS,
            box_score_thresh=_MIN_SCORE,
            # One more than the line reports, so that it can tell when there are too many.
            box_detections_per_img=MAX_FINDINGS + 1,
            mask_roi_pool=_pooling(14),
            mask_head=MaskRCNNHeads(width, [width] * 4, 1),
            mask_predictor=MaskRCNNPredictor(width, width, len(classes) + 1),
        )

    def first_layers(self) -> list[nn.Module]:
        return self.trunk.first_layers

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        """The last row is an empty box that scores zero. It passes on any NaN, which the score filter would drop."""
        images, levels = self._levels(image)
        proposals, _ = self.rcnn.rpn(images, levels)
        (found,), _ = self.rcnn.roi_heads(levels, proposals, images.image_sizes)
        boxes, scores, labels, masks = found["boxes"], found["scores"], found["labels"] - 1, found["masks"][:, 0]
        nan_check = 0 * levels["P1"].mean().abs().view(1)
        rows = (boxes.new_zeros(1, 4), nan_check, labels.new_zeros(1), masks.new_zeros(1, 28, 28))
        return tuple(torch.cat(pair)[None] for pair in zip((boxes, scores, labels, masks), rows, strict=True))

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        torch.manual_seed(random.integers(2**32))  # torchvision samples anchors and regions with PyTorch's generator
        images, levels = self._levels(self.images(batch))
        truths = [self._target(example) for example in batch]
        proposals, losses = self.rcnn.rpn(images, levels, truths)
        losses |= self.rcnn.roi_heads(levels, proposals, images.image_sizes, truths)[1]
        return torch.stack(list(losses.values())).sum()

    def _levels(self, image: Tensor) -> tuple[ImageList, dict[str, Tensor]]:
        height, width = image.shape[2:]
        padded = functional.pad(image, (0, -width % self.size_multiple, 0, -height % self.size_multiple))
        with self.in_half_precision():
            levels = self.rcnn.backbone(self.trunk(padded))
        levels.append(levels[-1][:, :, ::2, ::2])
        named = {f"P{n}": level.float() for n, level in enumerate(levels, 1)}
        return ImageList(padded, [(height, width)] * len(image)), named

    def _target(self, example: TrainingExample) -> dict[str, Tensor]:
        masks = np.zeros((len(example.marks), *example.image.shape[:2]), np.uint8)
        for mask, mark in zip(masks, example.marks, strict=True):
            mark.paint(mask, 1)
        boxes, kinds = self.truth(example)
        return {"boxes": boxes, "labels": kinds + 1, "masks": self.tensor(masks, torch.uint8)}


def _pooling(side: int) -> nn.Module:
    """A region of 224 px is pooled from P4, the third of the levels, as in the paper."""
    pooling: nn.Module = MultiScaleRoIAlign(_POOLED_LEVELS, side, sampling_ratio=2, canonical_level=3)
    return pooling
