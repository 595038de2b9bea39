"""The steps by which a recipe turns a frame into the image that a model sees."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from station.config.cameras import MAX_SIDE, Length, Position
from station.config.yaml_file import Section

Grey = Annotated[int, Field(ge=1, le=254)]


def _ordered(limits: tuple[int, int]) -> tuple[int, int]:
    if limits[0] > limits[1]:
        raise ValueError("the smaller limit comes first")
    return limits


Limits = Annotated[tuple[Length, Length], AfterValidator(_ordered)]


def _area(corners: tuple[tuple[int, int], ...]) -> float:
    return abs(sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in pairwise((*corners, corners[0])))) / 2


class Shape(Section):
    """A rectangle (x, y, width, height), a circle (x, y, radius) or a polygon."""

    rectangle: tuple[Position, Position, Length, Length] | None = None
    circle: tuple[Position, Position, Length] | None = None
    polygon: Annotated[tuple[tuple[Position, Position], ...], Field(min_length=3, max_length=1000)] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if [self.rectangle, self.circle, self.polygon].count(None) != 2:
            raise ValueError("give exactly one of rectangle, circle and polygon")
        if self.polygon and _area(self.polygon) < 1:
            raise ValueError("the polygon encloses no area; give its corners in order around it")
        return self


class FrameSizeStep(Section):
    """The image as it is, if it is of a size that the product can have."""

    step: Literal["frame"]
    min_width: Length = 1
    min_height: Length = 1
    max_width: Length | None = None
    max_height: Length | None = None

    @model_validator(mode="after")
    def _admits_a_size(self) -> Self:
        if self.min_width > (self.max_width or MAX_SIDE) or self.min_height > (self.max_height or MAX_SIDE):
            raise ValueError("a least size is larger than the most")
        return self


class RectangleStep(Section):
    step: Literal["rectangle"]
    x: Position
    y: Position
    width: Length
    height: Length


class OutlineLocator(Section):
    """The one blob of the right size, turned so that its long side lies across the image.

    `feed_angle` states that every part arrives at about this angle, in degrees clockwise from the image's rows.
    """

    step: Literal["part"]
    threshold: Grey
    polarity: Literal["bright", "dark"] = "bright"
    length_px: Limits
    width_px: Limits
    # The default admits a disc, which fills 0.785 of its square.
    min_fill: Annotated[float, Field(ge=0.1, lt=1)] = 0.75
    margin_px: Annotated[int, Field(ge=0, le=1000)] = 8
    feed_angle: Annotated[float, Field(ge=-180, le=360)] | None = None


class GrooveLocator(Section):
    """The band between two bright edges."""

    step: Literal["groove"]
    direction: Literal["horizontal", "vertical"] = "horizontal"
    width_px: Limits
    min_edge: Grey = 30
    margin_px: Annotated[int, Field(ge=0, le=1000)] = 0


class ClaheStep(Section):
    step: Literal["clahe"]
    clip_limit: Annotated[float, Field(gt=0, le=40)] = 2.0
    grid: Annotated[int, Field(ge=1, le=64)] = 8


class ResizeStep(Section):
    """With one side given, the other follows in proportion."""

    step: Literal["resize"]
    width: Annotated[int, Field(ge=16, le=16384)] | None = None
    height: Annotated[int, Field(ge=16, le=16384)] | None = None

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if self.width is None and self.height is None:
            raise ValueError("give a width, a height or both")
        return self


class IgnoreStep(Shape):
    step: Literal["ignore"]


Step = Annotated[
    FrameSizeStep | RectangleStep | OutlineLocator | GrooveLocator | ClaheStep | ResizeStep | IgnoreStep,
    Field(discriminator="step"),
]
