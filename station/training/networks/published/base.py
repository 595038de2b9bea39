"""What the published networks have in common."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
import torch

from station.training.batches.full_inputs import Augmentation, FullInputSampler
from station.training.batches.sampler import BatchSampler
from station.training.data.example import TrainingExample
from station.training.data.scales import scale_for_thin_defects
from station.training.networks.network import TrainableNetwork
from station.vision.model_spec import ModelInput

_MOST_SHRINKING = 0.5
"""For the paper's size, a region may shrink to this share of the scale that a compact network would keep."""


class PublishedNetwork(TrainableNetwork):
    """It sees each region at its paper's `size`, unless a scale is given or small defects would vanish at that size.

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
        if min(np.min(cls.size / example.size) for example in examples) < _MOST_SHRINKING * enough:
            return cls.input_at(examples, enough)
        return ModelInput(size_multiple=cls.size_multiple, width=cls.size[0], height=cls.size[1], fit=cls.fit)

    def sampler(self, examples: Sequence[TrainingExample], count: int) -> BatchSampler:
        usual = np.median([example.size for example in examples], axis=0).astype(int)
        width, height = np.minimum(usual + -usual % self.size_multiple, self.size).tolist()
        return FullInputSampler(examples, count, (width, height), self.augmentation)

    def in_half_precision(self) -> torch.autocast:
        """For training on a GPU. Boxes must stay outside it: 16 bits place a corner only to several pixels."""
        quick = self.training and next(self.parameters()).is_cuda and torch.cuda.is_bf16_supported(False)
        return torch.autocast("cuda" if quick else "cpu", torch.bfloat16, enabled=quick)
