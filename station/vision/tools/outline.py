"""The tool `outline`."""

from typing import Literal

from pydantic import Field

from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.coordinates import pixel_size
from station.vision.measuring.silhouette import enclosed_area, find_outline, length_and_width
from station.vision.tools.measuring_tool import SizeTool


class OutlineTool(SizeTool):
    """Measures the outline of the part, at whatever angle it lies. The region must show ground all around the part."""

    tool: Literal["outline"]
    quantity: Literal["length", "width", "area"] = Field(alias="measure")
    """What is measured. The area includes the part's holes, and its unit is `mm2` or `px2`."""

    @property
    def value_unit(self) -> str:
        return self.length_unit + ("2" if self.quantity == "area" else "")

    def measure(self, region: InspectedRegion) -> float:
        outline, size = find_outline(region), pixel_size(region, self.length_unit)
        if self.quantity == "area":
            return enclosed_area(outline) * size**2
        length, width = length_and_width(outline)
        return (length if self.quantity == "length" else width) * size

    def depends_on_orientation(self, region_size: tuple[int, int]) -> bool:
        return False
