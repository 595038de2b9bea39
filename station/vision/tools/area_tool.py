"""The base of the tools that work on an area of the region."""

import math
from collections.abc import Iterator

from station.vision.geometry.shapes import Shape
from station.vision.tools.tool import RecipeTool
from station.vision.view_settings import ViewSettings

_CENTRED_PX = 2


class AreaTool(RecipeTool):
    """A tool that works on one area, or on the whole region."""

    area: Shape | None = None
    """The area, in the pixels of the region's last step. Without it, the tool uses the whole region."""

    def depends_on_orientation(self, region_size: tuple[int, int]) -> bool:
        if self.area and self.area.circle:
            return math.dist(self.area.circle[:2], (region_size[0] / 2, region_size[1] / 2)) > _CENTRED_PX
        return self.area is not None

    def problems(self, view: ViewSettings, region_size: tuple[int, int] | None) -> Iterator[tuple[str, str]]:
        if self.area and region_size and not self.area.lies_within(region_size):
            yield "area", "the area reaches outside the region, which is {}x{} px".format(*region_size)
