"""What the trainer and the export ask of a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from station.core.manifest import GOOD, Task
from station.teach.backbone import Backbone
from station.teach.batches.supply import SIZE_MULTIPLE, Alarm, Supply
from station.teach.example import Example
from station.teach.networks.blocks import Trunk

_MANY_DEFECTIVE = 300


class Network(nn.Module, ABC):
    """Called with 8-bit pixels, it gives its task's outputs. So normalisation and decoding lie inside the ONNX file."""

    task: ClassVar[Task]
    title: ClassVar[str]
    size_multiple: ClassVar[int] = SIZE_MULTIPLE
    steps: ClassVar[int]
    batch: ClassVar[tuple[int, int]]
    """How many images a step takes, and their side. Under 16, PyTorch runs 1x1 convolutions far slower on a CPU."""
    learning_rates: ClassVar[tuple[float, float]] = (1.5e-3, 1.5e-3)
    """Of the pretrained trunk, and of the rest."""
    trunk: Trunk

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__()
        self.classes = list(classes)

    @classmethod
    @abstractmethod
    def scale_for(cls, examples: Sequence[Example]) -> float:
        """The factor by which regions like these should be resized."""

    @classmethod
    def steps_for(cls, examples: Sequence[Example]) -> int:
        """Few defects are learned sooner, and after that only by heart."""
        share = math.sqrt(sum(example.label != GOOD for example in examples) / _MANY_DEFECTIVE)
        return round(cls.steps * min(1, max(0.4, share)) / 100) * 100

    @abstractmethod
    def supply(self, examples: Sequence[Example]) -> Supply: ...

    @abstractmethod
    def loss(self, batch: Sequence[Example], random: Generator) -> Tensor: ...

    @abstractmethod
    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        """For one normalised image, in the order of the task's output names."""

    def alarm(self, example: Example) -> Alarm | None:
        """The highest score in an example and its place, from a network that learns from its false alarms."""
        return None

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        image = image.float()
        return self.outputs(self.normalised(image, image.mean((2, 3), keepdim=True).clamp(min=1)))

    def tensor(self, values: object, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.as_tensor(np.asarray(values), dtype=dtype, device=next(self.parameters()).device)

    def images(self, batch: Sequence[Example]) -> Tensor:
        means = self.tensor([example.mean for example in batch]).view(-1, 1, 1, 1)
        return self.normalised(self.tensor([example.image for example in batch])[:, None], means)

    def normalised(self, image: Tensor, mean: Tensor) -> Tensor:
        """The same whatever the exposure."""
        return image * (3 / mean) - 3

    def thinned(self, features: Tensor, share: float, random: Generator | None) -> Tensor:
        """Dropout of whole channels. PyTorch's own generator is shared by the models that train side by side."""
        if random is None:
            return features
        return features * self.tensor((random.random((*features.shape[:2], 1, 1)) >= share) / (1 - share))
