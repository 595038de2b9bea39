"""The slim box detector."""

from collections.abc import Sequence

import torch
from numpy.random import Generator
from torch import Tensor

from station.training.data.example import TrainingExample
from station.training.networks.detector import Detector
from station.training.networks.detector_loss import BoxPredictions, box_loss
from station.training.optimise.slim.cuts import AT8, AT16, AT32, ChannelCut, whole_trunk
from station.training.optimise.slim.slim_network import SlimNetwork, defect_weight, distillation_loss

_EDGES = 8
"""An edge that moves by its box's whole size counts as much as this many logits."""


class SlimDetector(SlimNetwork, Detector):
    """A slim copy of the compact detector."""

    title, original, features = "slim detector", Detector, (AT8, AT16, AT32)
    steps = 1500
    cuts = (
        *whole_trunk(["sides.0.0"], ["sides.1.0"], ["sides.2.0"]),
        ChannelCut(40, ["sides.2.0"], ["merges.2.0"]),
        # Each level is added to the next finer one, so they keep the same channels.
        ChannelCut(
            40,
            ["merges.2.0", "sides.1.0", "merges.1.0", "sides.0.0"],
            ["towers.2.1.0", "merges.1.0", "towers.1.1.0", "merges.0.1.0"],
        ),
        ChannelCut(32, ["merges.0.1.0"], ["kinds.0", "shapes.0"]),
    )

    @staticmethod
    def importance(teacher: Detector, images: Tensor) -> Tensor:
        predictions = teacher.predict(images)[0]
        weight = defect_weight(predictions.logits.detach())
        moves = torch.cat(
            [predictions.logits * weight, _edges(predictions, predictions) * weight.amax(2, keepdim=True)], 2
        )
        return (moves * torch.randn_like(moves)).sum()

    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor:
        images = self.images(batch)
        with torch.no_grad():
            teacher_features = self.teacher.trunk(images)
            theirs = self.teacher.heads(teacher_features)[0]
        features = self.trunk(images)
        own = self.heads(features)[0]
        sure = theirs.logits.amax(2).sigmoid()
        placing = (sure * (_edges(own, theirs) - _edges(theirs, theirs)).abs().mean(2)).sum() / sure.sum()
        distillation: Tensor = 4 * distillation_loss(own.logits, theirs.logits) + 2 * placing
        return (
            box_loss(own, [self.truth(example) for example in batch])
            + distillation
            + self.feature_loss(features, teacher_features)
        )


def _edges(predictions: BoxPredictions, measure: BoxPredictions) -> Tensor:
    sizes = (measure.boxes[..., 2:] - measure.boxes[..., :2]).detach() + measure.strides
    return _EDGES * predictions.boxes / sizes.repeat(1, 1, 2)
