"""What the published networks have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from station.training.batches.full_inputs import Augmentation, FullInputSampler
from station.training.batches.sampler import BatchSampler
from station.training.data.example import TrainingExample
from station.training.data.scales import scale_for_thin_defects
from station.training.networks.network import TrainableNetwork
from station.vision import ModelInput
from station.vision.tasks import SegmentationTask

_MIN_SCALE_SHARE = 0.5
"""For the paper's size, a region may shrink to this share of the scale that a compact network would keep."""


class PublishedNetwork(TrainableNetwork):
    """A network from a paper. It sees each region at the paper's `size`, unless small defects would vanish there.

    All are trained by Station's trainer (AdamW, one cycle, averaged weights), and not for their papers' epochs.
    """

    size_multiple, large = 32, True
    size: ClassVar[tuple[int, int]]
    fit: ClassVar[Literal["stretch", "letterbox"]] = "stretch"
    depth: ClassVar[int | None] = 50
    """Of its ResNet, if it has one."""
    augmentation: ClassVar[Augmentation] = Augmentation()
    learning_rates = (2e-4, 1e-3)

    @property
    def description(self) -> str:
        return f"{self.title} on ResNet-{self.get_submodule('trunk').depth}" if self.depth else self.title

    @classmethod
    def usual_input(cls, examples: Sequence[TrainingExample]) -> ModelInput:
        enough = scale_for_thin_defects(examples)
        if min(np.min(cls.size / example.size) for example in examples) < _MIN_SCALE_SHARE * enough:
            return cls.input_at(examples, enough)
        return ModelInput(size_multiple=cls.size_multiple, width=cls.size[0], height=cls.size[1], fit=cls.fit)

    def sampler(self, examples: Sequence[TrainingExample], count: int) -> BatchSampler:
        usual = np.median([example.size for example in examples], axis=0).astype(int)
        width, height = np.minimum(usual + -usual % self.size_multiple, self.size).tolist()
        return FullInputSampler(examples, count, (width, height), self.augmentation)

    def in_half_precision(self) -> torch.autocast:
        """For training on a GPU. Boxes must stay outside it: 16 bits place a corner only to several pixels."""
        in_half = self.training and next(self.parameters()).is_cuda and torch.cuda.is_bf16_supported(False)
        return torch.autocast("cuda" if in_half else "cpu", torch.bfloat16, enabled=in_half)


class PublishedSegmenter(PublishedNetwork):
    """A published network that says for each pixel and each class separately whether the class is there."""

    task = SegmentationTask()

    @abstractmethod
    def logits(self, image: Tensor) -> Tensor:
        """A map for each class."""

    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        """A pixel scores the probability of any class, so that doubt between two classes does not count as good."""
        logits = self.logits(image)
        return 1 - (-logits).sigmoid().prod(1, keepdim=True), logits

    def truth_maps(self, batch: Sequence[TrainingExample]) -> tuple[Tensor, Tensor]:
        """A map of ones and zeros for each class, and one of the pixels that are not ignored."""
        layers = np.zeros((len(batch), len(self.classes) + 1, *batch[0].image.shape[:2]), np.uint8)
        for own, example in zip(layers, batch, strict=True):
            for mark in example.marks:
                mark.paint(own[self.classes.index(mark.kind)], 1)
            for mark in example.ignored:
                mark.paint(own[-1], 1)
        maps = self.tensor(layers)
        return maps[:, :-1], 1 - maps[:, -1:]
