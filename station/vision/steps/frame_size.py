"""The step `frame`."""

from typing import Literal, Self

from pydantic import model_validator

from station.config import MAX_SIDE, Length
from station.domain import Fault, Reason
from station.vision.geometry.region_image import RegionImage
from station.vision.steps.step import Step, StepEffect


class FrameSizeStep(Step):
    """Keeps the whole image, and checks its size. A size outside the limits is a fault."""

    step: Literal["frame"]
    min_width: Length = 1
    """The smallest width that the image may have, in pixels."""
    min_height: Length = 1
    """The smallest height that the image may have, in pixels."""
    max_width: Length | None = None
    """The largest width that the image may have, in pixels."""
    max_height: Length | None = None
    """The largest height that the image may have, in pixels."""

    effect = StepEffect.CHECK

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.min_width > (self.max_width or MAX_SIDE) or self.min_height > (self.max_height or MAX_SIDE):
            raise ValueError("min_width and min_height must not be larger than max_width and max_height")
        return self

    def apply(self, region_image: RegionImage) -> RegionImage:
        width, height = region_image.size
        for side, size, low, high in (
            ("width", width, self.min_width, self.max_width),
            ("height", height, self.min_height, self.max_height),
        ):
            if not low <= size <= (high or size):
                limit = f"min_{side} is {low}" if size < low else f"max_{side} is {high}"
                raise Fault(Reason.FRAME_MISMATCH, f"The frame is {width}x{height} px, but {limit}.")
        return region_image
