"""The tool `circle`."""

import math
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.coordinates import corrected_points, pixel_size
from station.vision.measuring.searches import CircleSearch
from station.vision.tools.measuring_tool import SizeTool, Tolerance, require_width, search_problems
from station.vision.view_settings import ViewSettings


class CircleTool(CircleSearch, SizeTool):
    """Measures the diameter of a circle and, on request, where its centre lies."""

    tool: Literal["circle"]
    x: Tolerance | None = None
    """How far the centre lies to the right of the region's centre. The measurement's name ends in `_x`."""
    y: Tolerance | None = None
    """How far the centre lies below the region's centre. The measurement's name ends in `_y`."""

    @model_validator(mode="after")
    def _check_position(self) -> Self:
        for tolerance in filter(None, (self.x, self.y)):
            require_width(tolerance)
        return self

    @property
    def tolerances(self) -> dict[str, Tolerance]:
        tolerances = {self.name: self, f"{self.name}_x": self.x, f"{self.name}_y": self.y}
        return {name: each for name, each in tolerances.items() if each}

    def measure(self, region: InspectedRegion) -> float:
        return self.values(region)[0]

    def values(self, region: InspectedRegion) -> tuple[float, ...]:
        circle, size = self.find(region), pixel_size(region, self.length_unit)
        if not (self.x or self.y):
            return (circle.diameter * size,)
        centre = complex(*region.region_image.size) / 2
        origin, right = corrected_points(region, np.array([centre, centre + 1])).tolist()
        place = (circle.centre - origin) / (right - origin) * abs(right - origin) * size
        return circle.diameter * size, *(value for value, each in ((place.real, self.x), (place.imag, self.y)) if each)

    def depends_on_orientation(self, region_size: tuple[int, int]) -> bool:
        off_centre = math.dist(self.circle[:2], (region_size[0] / 2, region_size[1] / 2))
        return bool(self.x or self.y) or off_centre > self.search_px

    def problems(self, view: ViewSettings, region_size: tuple[int, int] | None) -> Iterator[tuple[str, str]]:
        return search_problems("circle", [self], region_size)
