"""What the compact networks have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from torch import nn

from station.recipe.manifest import ModelInput
from station.training.example import Example
from station.training.networks.blocks import Trunk
from station.training.networks.network import Network


class Compact(Network):
    """Sized for a line PC with no GPU. It takes regions of any size, and trains on pictures of `side` pixels."""

    # Under 16, PyTorch runs 1x1 convolutions far slower on a CPU.
    batch, cpu_batch = 16, 16
    side: ClassVar[int]
    trunk: Trunk

    @classmethod
    @abstractmethod
    def scale_for(cls, examples: Sequence[Example]) -> float:
        """The factor by which regions like these should be resized."""

    @classmethod
    def usual_input(cls, examples: Sequence[Example]) -> ModelInput:
        return cls.input_at(examples, cls.scale_for(examples))

    def first_layers(self) -> list[nn.Module]:
        return [self.trunk.down4]
