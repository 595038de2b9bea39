"""The interface of a network, as the trainer and the export use it, and what the compact networks have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_convert

from station.training.batches.sampler import SIZE_MULTIPLE, BatchSampler, FalseAlarm, random_mirror
from station.training.data.example import TrainingExample, channels_first
from station.training.data.scales import scale_for_thin_defects
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import MobileNetTrunk, brightness
from station.vision import GOOD, ModelInput
from station.vision.geometry import shift_and_scale
from station.vision.tasks import Task

_MANY_DEFECTIVE = 300
_GRID_PX = 32


class TrainableNetwork(nn.Module, ABC):
    """A network that takes pixels from 0 to 255 and gives its task's outputs, so its ONNX file needs no other code."""

    task: ClassVar[Task]
    title: ClassVar[str]
    """Its name on the model card. For a published network, this is also the value of `--network`."""
    size_multiple: ClassVar[int] = SIZE_MULTIPLE
    steps: ClassVar[int]
    batch: ClassVar[int]
    cpu_batch: ClassVar[int]
    """How many images a step takes on a GPU, and without one."""
    large: ClassVar[bool] = False
    """Whether a training step needs the whole machine, so that two such networks must not train in parallel."""
    learning_rates: tuple[float, float] = (1.5e-3, 1.5e-3)
    """The learning rate of the pretrained module named `trunk`, if there is one, and that of the other layers."""

    def __init__(self, classes: Sequence[str], backbone: Backbone) -> None:
        super().__init__()
        self.classes, self.channels = list(classes), backbone.channels

    @property
    def description(self) -> str:
        return self.title

    @property
    def pretrained_name(self) -> str | None:
        """timm's name for the weights that its trunk starts from."""
        return str(self.get_submodule("trunk").pretrained_name) if hasattr(self, "trunk") else None

    @classmethod
    def usual_input(cls, examples: Sequence[TrainingExample]) -> ModelInput:
        """How regions like these should be resized. By default, they shrink as far as their thinnest defects allow."""
        return cls.input_at(examples, scale_for_thin_defects(examples))

    @classmethod
    def input_at(cls, examples: Sequence[TrainingExample], scale: float) -> ModelInput:
        """The model's input for regions like these, if they are resized by this factor."""
        return ModelInput(size_multiple=cls.size_multiple, scale=scale)

    @classmethod
    def steps_for(cls, examples: Sequence[TrainingExample]) -> int:
        """The number of training steps. With few defects it is lower, because the network would memorise them."""
        share = math.sqrt(sum(example.label != GOOD for example in examples) / _MANY_DEFECTIVE)
        return round(cls.steps * min(1, max(0.4, share)) / 100) * 100

    @abstractmethod
    def sampler(self, examples: Sequence[TrainingExample], count: int) -> BatchSampler: ...

    @abstractmethod
    def loss(self, batch: Sequence[TrainingExample], random: Generator) -> Tensor: ...

    @abstractmethod
    def outputs(self, image: Tensor) -> tuple[Tensor, ...]:
        """The outputs for one normalised image, in the order of the task's `outputs`."""

    def first_layers(self) -> list[nn.Module]:
        """The layers that are frozen early, because they take much time and soon have little left to learn."""
        return []

    def false_alarm(self, example: TrainingExample) -> FalseAlarm | None:
        """The highest score in an example and its place, from a network that learns from its false alarms."""
        return None

    def sorted_loss(self, example: TrainingExample, random: Generator) -> Tensor:
        """The loss of a defective example without marks, from a network whose sampler has `sorted_defects`."""
        raise NotImplementedError

    def finish(self, sampler: BatchSampler, steps: int) -> None:
        """A last adjustment, once this many steps of training are over."""

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        image = image.float()
        return self.outputs(self.normalised(image, brightness(image)))

    def tensor(self, values: object, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.as_tensor(np.asarray(values), device=next(self.parameters()).device).to(dtype)

    def labels(self, batch: Sequence[TrainingExample]) -> Tensor:
        return self.tensor([self.classes.index(example.label) for example in batch], torch.long)

    def truth(self, example: TrainingExample) -> tuple[Tensor, Tensor]:
        """The example's labelled boxes as x0, y0, x1, y1, and their classes."""
        boxes = self.tensor([mark.box for mark in example.marks]).view(-1, 4)
        kinds = self.tensor([self.classes.index(mark.kind) for mark in example.marks], torch.long)
        return box_convert(boxes, "xywh", "xyxy"), kinds

    def images(self, batch: Sequence[TrainingExample]) -> Tensor:
        means = self.tensor([example.mean for example in batch]).view(-1, 1, 1, 1)
        return self.normalised(self.tensor([channels_first(example.image) for example in batch]), means)

    def normalised(self, image: Tensor, mean: Tensor) -> Tensor:
        """Scale the pixels by their mean, so that the exposure does not matter."""
        return image * (3 / mean) - 3

    def channel_dropout(self, features: Tensor, share: float, random: Generator | None) -> Tensor:
        """Dropout of whole channels. PyTorch's own generator is shared by the models that train side by side."""
        if random is None:
            return features
        return features * self.tensor((random.random((*features.shape[:2], 1, 1)) >= share) / (1 - share))


class CompactNetwork(TrainableNetwork):
    """A small network for a line PC with no GPU. It takes regions of any size, and trains on crops of `side` px."""

    # Under 16, PyTorch runs 1x1 convolutions far slower on a CPU.
    batch, cpu_batch = 16, 16
    side: ClassVar[int]
    trunk: MobileNetTrunk

    def first_layers(self) -> list[nn.Module]:
        return [self.trunk.down4]

    def class_layers(self) -> list[nn.Module]:
        """The convolutions that have one output for each class."""
        raise NotImplementedError

    def cell_logits(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each cell of one image: the logit of a defect, the logit of each class, and its x and y."""
        raise NotImplementedError

    def sorted_loss(self, example: TrainingExample, random: Generator) -> Tensor:
        """The defect is somewhere, so the highest score must be high (multiple-instance learning).

        If that place is normal surface, the good images lower its score again, and another place becomes the highest.
        """
        size = example.size + -example.size % self.size_multiple
        example = example.warped(random_mirror(example.size.tolist(), random), tuple(size.tolist()))
        if example.area > 2 * self.side**2:
            with torch.no_grad():
                scores, _, places = self._inspected_cells(example)
            side = np.minimum(self.side, size)
            corner = np.clip(places[scores.argmax()].cpu().numpy().astype(int) - side // 2, 0, size - side)
            # The coarsest layer must keep its grid, or the scores would change.
            example = example.warped(
                shift_and_scale(*-(corner // _GRID_PX * _GRID_PX)), tuple((side + _GRID_PX).tolist())
            )
        scores, kinds, _ = self._inspected_cells(example)
        peak = scores.argmax()
        loss = functional.softplus(-scores[peak])
        if example.label in self.classes:
            loss = loss - kinds[peak].log_softmax(0)[self.classes.index(example.label)]
        return loss

    def _inspected_cells(self, example: TrainingExample) -> tuple[Tensor, Tensor, Tensor]:
        scores, kinds, places = self.cell_logits(self.images([example]))
        ignored = np.zeros(example.image.shape[:2], bool)
        for mark in example.ignored:
            mark.paint(ignored, True)
        x, y = np.minimum(places.cpu().numpy().astype(int), example.size - 1).T
        return scores - 1000 * self.tensor(ignored[y, x]), kinds, places
