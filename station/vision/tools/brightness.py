"""The tool `brightness`."""

from typing import Literal

from station.vision.inspected_region import InspectedRegion
from station.vision.tools.area_tool import AreaTool
from station.vision.tools.measuring_tool import MeasuringTool


class BrightnessTool(AreaTool, MeasuringTool):
    """Measures the mean grey level of an area, from 0 to 255, after all of the region's steps."""

    tool: Literal["brightness"]

    unit = "grey"

    def measure(self, region: InspectedRegion) -> float:
        means = region.mean_of(self.area)
        return means[0] if len(means) == 1 else 0.114 * means[0] + 0.587 * means[1] + 0.299 * means[2]
