"""Whether a taught model takes colour and 12 bits, and how its manifest says so."""

from collections.abc import Sequence

from station.datasets import Sample
from station.domain import PixelLayout
from station.recipe import View
from station.vision import ModelInput

_FLOAT_WHITE = 255


def input_for_layout(spec: ModelInput, layout: PixelLayout) -> ModelInput:
    """A model takes bytes, which is fastest. It takes floats only to get more than 8 bits."""
    keys = ({"channels": "rgb"} if layout.colour else {}) | ({"white": _FLOAT_WHITE} if layout.deep else {})
    return ModelInput.model_validate(spec.model_dump(exclude_unset=True) | keys)


def layout_of_input(spec: ModelInput) -> PixelLayout:
    return PixelLayout(colour=spec.needs_colour, deep=spec.white == _FLOAT_WHITE)


def layout_to_teach(view: View, samples: Sequence[Sample]) -> PixelLayout:
    """A model gains nothing from more than 8 bits if no image to learn from has them."""
    return PixelLayout(view.colour, deep=view.layout.deep and any(sample.layout.deep for sample in samples))
