"""What a model must know about the region that it inspects."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from station.config import Section


class Tiles(Section):
    """A region that is larger than one tile goes through the model in overlapping tiles."""

    size: Annotated[int, Field(ge=128, le=4096)] = 2048
    """The width and the height of a tile, in pixels."""
    overlap: Annotated[int, Field(ge=32)] = 128
    """How many pixels two neighbouring tiles share. It may be half of the size at most."""

    @model_validator(mode="after")
    def _check_overlap(self) -> Self:
        if self.overlap > self.size // 2:
            raise ValueError(f"an overlap of {self.overlap} is more than half of the size, {self.size}")
        return self


@dataclass(frozen=True)
class ModelSettings:
    """The settings of a region that decide how a model is run, and which of its findings are reported.

    A finding under `lowest_score` cannot change the verdict. `limits_size` is true if a rule limits a length or area.
    """

    tiles: Tiles
    threshold: float
    lowest_score: float
    limits_size: bool
