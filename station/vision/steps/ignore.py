"""The step `ignore`."""

from dataclasses import replace
from typing import Literal

from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.shapes import Shape
from station.vision.geometry.transforms import transform_points
from station.vision.steps.step import Step, StepEffect


class IgnoreStep(Step, Shape):
    """Excludes one shape from the inspection. If less than 5% of the region is left, that is a fault."""

    step: Literal["ignore"]

    effect = StepEffect.IGNORE

    def apply(self, region_image: RegionImage) -> RegionImage:
        outline = transform_points(self.outline, region_image.to_frame)
        return replace(region_image, ignored=(*region_image.ignored, outline))

    @property
    def shape(self) -> Shape:
        return self
