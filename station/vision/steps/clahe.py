"""The step `clahe`."""

from typing import Annotated, Literal

import cv2
from pydantic import Field

from station.vision.geometry.region_image import RegionImage
from station.vision.steps.step import Step


class ClaheStep(Step):
    """Raises the local contrast, by contrast-limited adaptive histogram equalisation (CLAHE)."""

    step: Literal["clahe"]
    clip_limit: Annotated[float, Field(gt=0, le=40)] = 2.0
    """How much the contrast may be raised."""
    grid: Annotated[int, Field(ge=1, le=64)] = 8
    """Into how many cells the image is divided along each side."""

    def apply(self, region_image: RegionImage) -> RegionImage:
        clahe = cv2.createCLAHE(self.clip_limit, (self.grid, self.grid))
        return region_image.with_pixels(clahe.apply(region_image.image))
