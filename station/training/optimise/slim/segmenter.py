"""The slim segmentation network."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from station.training.batches.crops import CropSampler
from station.training.batches.sampler import BatchSampler
from station.training.data.example import TrainingExample
from station.training.networks.segmenter import LOGIT_OFFSET, Segmenter
from station.training.optimise.slim.cuts import AT8, AT16, ChannelCut, short_trunk
from station.training.optimise.slim.slim_network import SlimNetwork, defect_weight, distillation_loss

_PRUNING_CROPS, _PRUNING_SIDE = 96, 160
_PEAKS = 8
_MATCHING_BATCHES = 24
_MIRRORS = ((), (2,), (3,), (2, 3))


class SlimSegmenter(SlimNetwork, Segmenter):
    """A slim copy of the compact segmentation network."""

    title, original, features = "slim segmentation", Segmenter, (AT8, AT16, AT16)
    cuts = (
        *short_trunk(["side4.0"], ["side8.0"], ["side16.0", "side32.0", "kinds32.0"]),
        ChannelCut(16, ["side8.0", "side16.0", "side32.0"], ["merge8.0"]),
        ChannelCut(16, ["merge8.0"], ["narrow.0", "kinds8"]),
        ChannelCut(8, ["side4.0", "narrow.0"], ["merge4.1.0"]),
        ChannelCut(8, ["merge4.1.0"], ["defect"]),
    )

    @staticmethod
    def importance(teacher: Segmenter, images: Tensor) -> Tensor:
        defect, kinds = teacher.logits(images)
        weight = defect_weight(defect.detach())
        signs = torch.randn(len(images), 1, 1, 1).sign() * (1 + torch.randn_like(defect))
        naming = kinds * torch.randn_like(kinds) * functional.adaptive_max_pool2d(weight, kinds.shape[2:])
        return (defect * weight * signs).sum() + naming.sum()

    def pruning_sampler(self, examples: Sequence[TrainingExample]) -> CropSampler:
        return CropSampler(examples, _PRUNING_CROPS, _PRUNING_SIDE, zoom=0.25)

    @torch.no_grad()
    def finish(self, sampler: BatchSampler, steps: int) -> None:
        """Its edges come out softer than its teacher's, and would make defects measure larger. A shift undoes that."""
        sampler, random = self.sampler(sampler.examples, self.batch), np.random.default_rng(0)
        batches = [self.images(sampler.batch(random)) for _ in range(_MATCHING_BATCHES)]
        own, theirs = (torch.cat([each.logits(b)[0].flatten() for b in batches]) for each in (self, self.teacher))
        if outlined := int((theirs > -LOGIT_OFFSET).sum()):
            self.get_parameter("defect.bias").sub_(own.topk(outlined).values[-1] + LOGIT_OFFSET)

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        """The teacher sees the batch mirrored at random, so the copy learns the mean of several of its outputs."""
        images, mirror = self.images(batch), _MIRRORS[random.integers(len(_MIRRORS))]
        with torch.no_grad():
            teacher_features = self.teacher.trunk(images.flip(mirror))
            scores, names = (logits.flip(mirror) for logits in self.teacher.heads(teacher_features))
        features = self.trunk(images)
        defect, kinds = self.heads(features)
        loss = self.label_loss(defect, kinds, batch) + _teacher_loss(defect, scores, kinds, names)
        return loss if mirror else loss + self.feature_loss(features, teacher_features)


def _teacher_loss(defect: Tensor, scores: Tensor, kinds: Tensor, names: Tensor) -> Tensor:
    marked = functional.adaptive_max_pool2d(scores.sigmoid(), kinds.shape[2:]).expand_as(kinds)
    own, theirs = (logits.flatten(1).topk(_PEAKS).values for logits in (defect, scores))
    naming = (marked * (kinds - names).square()).sum() / marked.sum()
    return distillation_loss(defect, scores) + functional.smooth_l1_loss(own, theirs) + 2 * naming
