"""The slim classifier."""

from collections.abc import Sequence

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from station.training.batches.sampler import BatchSampler
from station.training.data.example import TrainingExample
from station.training.networks.classifier import Classifier
from station.training.optimise.slim.cuts import AT8, AT16, ChannelCut, short_trunk
from station.training.optimise.slim.slim_network import SlimNetwork, defect_weight, distillation_loss


class SlimClassifier(SlimNetwork, Classifier):
    """A slim copy of the compact classifier."""

    title, original, features = "slim classifier", Classifier, (AT8, AT16, AT16)
    steps = 700
    cuts = (
        *short_trunk([], ["spots.0.0"], ["side16.0", "side32.0"]),
        ChannelCut(32, ["side16.0", "side32.0"], ["cells.0.1.0"]),
        ChannelCut(32, ["cells.0.1.0"], ["cells.1"]),
        ChannelCut(16, ["spots.0.0"], ["spots.1.0"]),
        ChannelCut(16, ["spots.1.0"], ["spots.2"]),
    )

    @staticmethod
    def importance(teacher: Classifier, images: Tensor) -> Tensor:
        maps = teacher.heads(teacher.trunk(images))
        cells, spots = (each * defect_weight(each.detach()) * torch.randn_like(each) for each in maps)
        return cells.sum() + 0.2 * spots.sum()

    def finish(self, sampler: BatchSampler, steps: int) -> None:
        """Nothing is left to do, because it has learned its teacher's heat maps."""

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        images = self.images(batch)
        with torch.no_grad():
            teacher_features = self.teacher.trunk(images)
            cells, spots = self.teacher.heads(teacher_features)
        features = self.trunk(images)
        own = self.heads(features)
        peaks = functional.smooth_l1_loss(own[0].amax((2, 3)), cells.amax((2, 3)))
        distillation = distillation_loss(own[0], cells) + 0.5 * distillation_loss(own[1], spots) + 0.2 * peaks
        return self.label_loss(*own, batch) + distillation + self.feature_loss(features, teacher_features)
