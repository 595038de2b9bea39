"""The step `rectangle`."""

from typing import Literal

from station.config import Length, Position
from station.domain import Fault, Reason
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.shapes import Shape
from station.vision.steps.step import Step, StepEffect


class RectangleStep(Step):
    """Cuts a fixed rectangle out of the image. A rectangle that leaves the image is a fault."""

    step: Literal["rectangle"]
    x: Position
    """The left edge, in pixels."""
    y: Position
    """The top edge, in pixels."""
    width: Length
    """The width, in pixels."""
    height: Length
    """The height, in pixels."""

    effect = StepEffect.CROP

    def apply(self, region_image: RegionImage) -> RegionImage:
        (width, height), right, bottom = region_image.size, self.x + self.width, self.y + self.height
        if right > width or bottom > height:
            detail = f"The rectangle ends at ({right}, {bottom}), which is outside the image of {width}x{height} px."
            raise Fault(Reason.FRAME_MISMATCH, detail)
        return region_image.cropped(self.x, self.y, self.width, self.height)

    @property
    def output_size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def shape(self) -> Shape:
        return Shape(rectangle=(self.x, self.y, self.width, self.height))
