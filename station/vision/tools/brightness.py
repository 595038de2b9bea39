"""The tool `brightness`."""

from collections.abc import Iterator
from typing import Literal

import cv2

from station.vision.geometry.shapes import Shape
from station.vision.inspected_region import InspectedRegion
from station.vision.tools.measuring_tool import MeasuringTool
from station.vision.view_settings import ViewSettings


class BrightnessTool(MeasuringTool):
    """Measures the mean grey level of an area, from 0 to 255, after all of the region's steps."""

    tool: Literal["brightness"]
    area: Shape | None = None
    """The area, in the pixels of the region's last step. Without it, the whole region is measured."""

    unit = "grey"

    def measure(self, region: InspectedRegion) -> float:
        return cv2.mean(region.image, region.mask_of(self.area))[0]

    @property
    def depends_on_orientation(self) -> bool:
        return self.area is not None

    def problems(self, view: ViewSettings, region_size: tuple[int, int] | None) -> Iterator[tuple[str, str]]:
        if self.area and region_size and not self.area.lies_within(region_size):
            yield "area", "the area reaches outside the region, which is {}x{} px".format(*region_size)
