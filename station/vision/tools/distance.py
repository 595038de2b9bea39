"""The tool `distance`."""

import cmath
import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Tag, model_validator

from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.coordinates import NotMeasurable, pixel_size
from station.vision.measuring.searches import CircleSearch, EdgeSearch, FoundEdge
from station.vision.tools.measuring_tool import SizeTool, search_problems
from station.vision.view_settings import ViewSettings

_MAX_DEGREES_APART = 15


def _kind_of_search(keys: Any) -> str:
    is_circle = "circle" in keys if isinstance(keys, dict) else isinstance(keys, CircleSearch)
    return "CircleSearch" if is_circle else "EdgeSearch"


_AnySearch = Annotated[
    Annotated[EdgeSearch, Tag("EdgeSearch")] | Annotated[CircleSearch, Tag("CircleSearch")],
    Discriminator(_kind_of_search),
]


class DistanceTool(SizeTool):
    """Measures the distance between two edges, at a right angle to them. The centre of a circle can replace an edge."""

    tool: Literal["distance"]
    between: tuple[_AnySearch, _AnySearch]
    """The two searches. Each has a `line` for an edge, or a `circle`."""

    @model_validator(mode="after")
    def _check_searches(self) -> Self:
        first, second = self.between
        if first == second:
            raise ValueError("the two searches are the same. Give each its own place")
        directions = [each.direction for each in self.between if isinstance(each, EdgeSearch)]
        if len(directions) == 2 and (apart := _degrees_apart(*directions)) > _MAX_DEGREES_APART:
            raise ValueError(f"the two lines must be about parallel, but they differ by {apart:.0f} degrees")
        return self

    def measure(self, region: InspectedRegion) -> float:
        first, second = (search.find(region) for search in self.between)
        gap = second.centre - first.centre
        normals = [each.normal for each in (first, second) if isinstance(each, FoundEdge)]
        if not normals:
            return abs(gap) * pixel_size(region, self.length_unit)
        if (apart := _degrees_apart(normals[0], normals[-1])) > _MAX_DEGREES_APART:
            raise NotMeasurable(f"the edges are not parallel, but differ by {apart:.0f} degrees")
        normal = normals[0] + (normals[-1] if (normals[0] / normals[-1]).real > 0 else -normals[-1])
        return abs((gap / normal).real) * abs(normal) * pixel_size(region, self.length_unit)

    def problems(self, view: ViewSettings, region_size: tuple[int, int] | None) -> Iterator[tuple[str, str]]:
        return search_problems("between", self.between, region_size)


def _degrees_apart(first: complex, second: complex) -> float:
    """The angle between two lines, from 0 to 90."""
    return abs(math.degrees(cmath.phase((first / second) ** 2))) / 2
