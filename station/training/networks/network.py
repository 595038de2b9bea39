"""What the trainer and the export ask of a network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from station.training.batches.sampler import SIZE_MULTIPLE, BatchSampler, FalseAlarm
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.vision.model_spec import GOOD, ModelInput
from station.vision.tasks.task import Task

_MANY_DEFECTIVE = 300


class TrainableNetwork(nn.Module, ABC):
    """Called with 8-bit pixels, it gives its task's outputs. So normalisation and decoding lie inside the ONNX file."""

    task: ClassVar[Task]
    title: ClassVar[str]
    size_multiple: ClassVar[int] = SIZE_MULTIPLE
    steps: ClassVar[int]
    batch: ClassVar[int]
    cpu_batch: ClassVar[int]
    """How many images a step takes on a GPU, and without one."""
    large: ClassVar[bool] = False
    """Whether it needs the machine to itself for a step, and seconds for an image."""
    learning_rates: ClassVar[tuple[float, float]] = (1.5e-3, 1.5e-3)
    """Of the pretrained module named `trunk`, if there is one, and of the rest."""

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__()
        self.classes = list(classes)

    @property
    def description(self) -> str:
        return self.title

    @property
    def start(self) -> str | None:
        """timm's name for the weights that its trunk starts from."""
        return str(self.get_submodule("trunk").start) if hasattr(self, "trunk") else None

    @classmethod
    @abstractmethod
    def usual_input(cls, examples: Sequence[TrainingExample]) -> ModelInput:
        """How regions like these should be resized."""

    @classmethod
    def input_at(cls, examples: Sequence[TrainingExample], scale: float) -> ModelInput:
        """For regions like these, resized by this factor."""
        return ModelInput(size_multiple=cls.size_multiple, scale=scale)

    @classmethod
    def steps_for(cls, examples: Sequence[TrainingExample]) -> int:
        """Few defects are learned sooner, and after that only by heart."""
        share = math.sqrt(sum(example.label != GOOD for example in examples) / _MANY_DEFECTIVE)
        return round(cls.steps * min(1, max(0.4, share)) / 100) * 100

    @abstractmethod
    def sampler(self, examples: Sequence[TrainingExample], count: int) -> BatchSampler: ...

    @abstractmethod
    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor: ...

    @abstractmethod
    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        """For one normalised image, in the order of the task's output names."""

    def first_layers(self) -> list[nn.Module]:
        """Those that cost much, and soon have little left to learn."""
        return []

    def false_alarm(self, example: TrainingExample) -> FalseAlarm | None:
        """The highest score in an example and its place, from a network that learns from its false alarms."""
        return None

    def finish(self, sampler: BatchSampler, steps: int) -> None:
        """A last adjustment, once this many steps of training are over."""

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        image = image.float()
        return self.outputs(self.normalised(image, image.mean((2, 3), keepdim=True).clamp(min=1)))

    def tensor(self, values: object, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.as_tensor(np.asarray(values), device=next(self.parameters()).device).to(dtype)

    def labels(self, batch: Sequence[TrainingExample]) -> Tensor:
        return self.tensor([self.classes.index(example.label) for example in batch], torch.long)

    def truth(self, example: TrainingExample) -> tuple[Tensor, Tensor]:
        """Its marks' boxes as x0, y0, x1, y1, and their classes."""
        boxes = self.tensor([mark.box for mark in example.marks]).view(-1, 4)
        kinds = self.tensor([self.classes.index(mark.kind) for mark in example.marks], torch.long)
        return torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1), kinds

    def images(self, batch: Sequence[TrainingExample]) -> Tensor:
        means = self.tensor([example.mean for example in batch]).view(-1, 1, 1, 1)
        return self.normalised(self.tensor([example.image for example in batch])[:, None], means)

    def normalised(self, image: Tensor, mean: Tensor) -> Tensor:
        """The same whatever the exposure."""
        return image * (3 / mean) - 3

    def channel_dropout(self, features: Tensor, share: float, random: Generator | None) -> Tensor:
        """Dropout of whole channels. PyTorch's own generator is shared by the models that train side by side."""
        if random is None:
            return features
        return features * self.tensor((random.random((*features.shape[:2], 1, 1)) >= share) / (1 - share))
