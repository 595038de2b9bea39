"""Networks that answer, for each pixel and each class by itself, whether it is there."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from station.training.data.example import TrainingExample
from station.training.networks.published.base import PublishedNetwork
from station.vision.tasks.segmentation import SegmentationTask


class PixelNetwork(PublishedNetwork):
    task = SegmentationTask()

    @abstractmethod
    def logits(self, image: Tensor) -> Tensor:
        """A map for each class."""

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        """A pixel scores the chance of any class, so that doubt between two classes does not pass for good."""
        logits = self.logits(image)
        return 1 - (-logits).sigmoid().prod(1, keepdim=True), logits

    def truth_maps(self, batch: Sequence[TrainingExample]) -> tuple[Tensor, Tensor]:
        """A map of ones and zeros for each class, and one of the pixels that are not ignored."""
        layers = np.zeros((len(batch), len(self.classes) + 1, *batch[0].image.shape), np.uint8)
        for own, example in zip(layers, batch, strict=True):
            for mark in example.marks:
                mark.paint(own[self.classes.index(mark.kind)], 1)
            for mark in example.ignored:
                mark.paint(own[-1], 1)
        maps = self.tensor(layers)
        return maps[:, :-1], 1 - maps[:, -1:]
