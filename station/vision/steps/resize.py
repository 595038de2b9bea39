"""The step `resize`."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.config import MAX_SIDE
from station.domain import Fault, Reason
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import resize_image, shift_and_scale
from station.vision.steps.step import Step, StepEffect


class ResizeStep(Step):
    """Scales the image. If only one side is given, the other side follows in proportion."""

    step: Literal["resize"]
    width: Annotated[int, Field(ge=16, le=16384)] | None = None
    """The new width, in pixels."""
    height: Annotated[int, Field(ge=16, le=16384)] | None = None
    """The new height, in pixels."""

    effect = StepEffect.RESIZE

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if self.width is None and self.height is None:
            raise ValueError("give a width, a height or both")
        return self

    def apply(self, region_image: RegionImage) -> RegionImage:
        width, height = region_image.size
        scale = self.width / width if self.width else (self.height or height) / height
        size = (self.width or max(1, round(width * scale)), self.height or max(1, round(height * scale)))
        if max(size) > MAX_SIDE:
            detail = f"The image of {width}x{height} px would be resized to {size[0]}x{size[1]}, which is too large."
            raise Fault(Reason.FRAME_MISMATCH, detail)
        shrink = (width / size[0], height / size[1])
        resized = region_image.moved(resize_image(region_image.image, size), shift_and_scale(0, 0, *shrink))
        return replace(resized, beyond=tuple(px / by for px, by in zip(region_image.beyond, shrink * 2, strict=True)))

    @property
    def output_size(self) -> tuple[int | None, int | None]:
        return self.width, self.height
