"""The tool `angle`."""

import cmath
import math
from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.searches import EdgeSearch
from station.vision.tools.measuring_tool import MeasuringTool, require_width, search_problems
from station.vision.view_settings import ViewSettings

_MAX_DEGREES_FROM_SEARCHES = 30


class AngleTool(MeasuringTool):
    """Measures the angle between two straight edges, in degrees.

    Two edges make two angles, such as 60 and 120 degrees. The tool gives the one that `nominal` describes.
    """

    tool: Literal["angle"]
    between: tuple[EdgeSearch, EdgeSearch]
    """The searches for the two edges."""

    unit = "deg"

    @model_validator(mode="after")
    def _check_angle(self) -> Self:
        require_width(self)
        if self.between[0] == self.between[1]:
            raise ValueError("the two searches are the same. Give each its own place")
        if not 0 <= self.nominal <= 180:
            raise ValueError(f"nominal is {self.nominal:g}, but an angle must be from 0 to 180 degrees")
        if abs((drawn := self._drawn[0]) - self.nominal) > _MAX_DEGREES_FROM_SEARCHES:
            raise ValueError(
                f"the lines are drawn for an angle of {drawn:.0f} degrees, but nominal is {self.nominal:g}"
            )
        return self

    @property
    def _drawn(self) -> tuple[float, int]:
        """The angle between the searches that is nearest to `nominal`, and whether it grows with a clockwise turn."""
        turn = math.degrees(cmath.phase(self.between[1].direction / self.between[0].direction)) % 180
        choices = [(turn, 1), (turn - 180, 1), (turn + 180, 1), (180 - turn, -1), (-turn, -1), (360 - turn, -1)]
        return min(choices, key=lambda choice: (round(abs(choice[0] - self.nominal), 6), -choice[1]))

    def measure(self, region: InspectedRegion) -> float:
        # The searches decide which angle is meant. If the part did, 88 degrees could pass for 92.
        first, second = (search.find(region).normal / search.direction for search in self.between)
        drawn, sign = self._drawn
        return drawn + sign * math.degrees(cmath.phase(second / first))

    def problems(self, view: ViewSettings, region_size: tuple[int, int] | None) -> Iterator[tuple[str, str]]:
        return search_problems("between", self.between, region_size)
