"""The locator `groove`."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from station.domain import Array, Fault, Reason
from station.vision.geometry.region_image import RegionImage
from station.vision.locators.locator import GreyLevel, Locator, SizeLimits


class GrooveLocator(Locator):
    """Cuts out the band between two bright edges. It is a fault if no two edges are the right distance apart."""

    step: Literal["groove"]
    direction: Literal["horizontal", "vertical"] = "horizontal"
    """The direction in which the two edges run through the image."""
    width_px: SizeLimits
    """The smallest and the largest distance between the two edges."""
    min_edge: GreyLevel = 30
    """By how many grey levels an edge must be brighter than its surroundings."""
    margin_px: Annotated[int, Field(ge=0, le=1000)] = 0
    """How many pixels are kept outside each edge."""

    search_keys: ClassVar = {"width_px", "min_edge"}

    def apply(self, region_image: RegionImage) -> RegionImage:
        horizontal, (width, height) = self.direction == "horizontal", region_image.size
        profile = cv2.reduce(region_image.grey, int(horizontal), cv2.REDUCE_AVG, dtype=cv2.CV_32F).reshape(1, -1)
        first, second = self._strongest_edges(cv2.GaussianBlur(profile, (0, 0), 1.5))
        start, end = max(0, first - self.margin_px), min(profile.size, second + 1 + self.margin_px)
        (left, top, right, bottom), before, after = region_image.beyond, start - first, second + 1 - end
        if horizontal:
            return replace(region_image.cropped(0, start, width, end - start), beyond=(left, before, right, after))
        return replace(region_image.cropped(start, 0, end - start, height), beyond=(before, top, after, bottom))

    def _strongest_edges(self, profile: Array) -> list[int]:
        """The places of the two brightest edges that lie a groove's width apart."""
        # The top-hat filter keeps what is brighter than both of its sides, so the shading does not matter.
        kernel = np.ones((1, max(3, self.width_px[0] | 1)), np.uint8)
        height = cv2.morphologyEx(profile, cv2.MORPH_TOPHAT, kernel)
        is_peak = (height >= self.min_edge) & (height == cv2.dilate(height, kernel)) & (height > np.roll(height, 1))
        edges = np.flatnonzero(is_peak)
        distance = edges[None, :] - edges[:, None]
        strength = np.minimum.outer(height[0, edges], height[0, edges])
        strength[(distance < self.width_px[0]) | (distance > self.width_px[1])] = 0
        if not strength.any():
            wanted = "{}-{} px".format(*self.width_px)
            raise Fault(Reason.NO_PART, f"The image has {len(edges)} bright edges, but no two are {wanted} apart.")
        return [int(edges[n]) for n in np.unravel_index(strength.argmax(), strength.shape)]
