"""The step `clahe`."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from station.domain import grey_level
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
        image = region_image.image
        if image.ndim == 2 and image.dtype == np.uint8:
            return region_image.with_pixels(clahe.apply(image))
        # Each channel gets the change of the 8-bit grey. This keeps the hues and the fine levels, and `clip_limit`
        # has the same effect at both depths.
        change = cv2.subtract(clahe.apply(region_image.grey), region_image.grey, dtype=cv2.CV_32S) * grey_level(image)
        changed = image + (change[..., None] if image.ndim == 3 else change)
        return region_image.with_pixels(changed.clip(0, np.iinfo(image.dtype).max).astype(image.dtype))
