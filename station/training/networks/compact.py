"""What the compact networks have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from torch import nn

from station.training.data.example import TrainingExample
from station.training.networks.blocks import MobileNetTrunk
from station.training.networks.network import TrainableNetwork
from station.vision.model_spec import ModelInput


class CompactNetwork(TrainableNetwork):
    """A small network for a line PC with no GPU. It takes regions of any size, and trains on crops of `side` px."""

    # Under 16, PyTorch runs 1x1 convolutions far slower on a CPU.
    batch, cpu_batch = 16, 16
    side: ClassVar[int]
    trunk: MobileNetTrunk

    @classmethod
    @abstractmethod
    def scale_for(cls, examples: Sequence[TrainingExample]) -> float:
        """The factor by which regions like these should be resized."""

    @classmethod
    def usual_input(cls, examples: Sequence[TrainingExample]) -> ModelInput:
        return cls.input_at(examples, cls.scale_for(examples))

    def first_layers(self) -> list[nn.Module]:
        return [self.trunk.down4]
