"""The tool `count`."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.blobs import MAX_BLOBS, are_holes, blob_diameters, find_blobs
from station.vision.measuring.coordinates import LengthUnit, as_pairs, pixel_size
from station.vision.measuring.searches import ContrastPercent
from station.vision.tools.area_tool import AreaTool
from station.vision.tools.measuring_tool import MeasuringTool

_Count = Annotated[int, Field(ge=0, le=MAX_BLOBS)]
_Diameter = Annotated[float, Field(gt=0, le=100_000)]


class CountTool(AreaTool, MeasuringTool):
    """Counts the holes or the blobs whose centres lie in an area."""

    tool: Literal["count"]
    nominal: _Count
    """The number that a good part has."""
    plus: _Count = 0
    """How many more a good part may have."""
    minus: _Count = 0
    """How many fewer a good part may have."""
    of: Literal["holes", "blobs"] = "holes"
    """Holes must be round, open and alike. Blobs may have any shape."""
    polarity: Literal["dark", "bright"]
    """Whether they are darker or brighter than the surface around them."""
    diameter: tuple[_Diameter, _Diameter]
    """The smallest and the largest diameter that is counted. For a blob, it is that of a circle with the same area."""
    length_unit: LengthUnit = Field("mm", alias="unit")
    """The unit of `diameter`. Millimetres need a calibrated scale. `px` means the camera's pixels."""
    min_contrast: ContrastPercent = 15
    """How much they must differ from the surface, in percent of the region's brightest level."""

    unit = "count"

    @model_validator(mode="after")
    def _check_diameters(self) -> Self:
        if self.diameter[0] >= self.diameter[1]:
            raise ValueError("diameter needs a smaller limit and then a larger one, such as [3.8, 4.2]")
        return self

    @property
    def needs_scale(self) -> bool:
        return self.length_unit == "mm"

    def measure(self, region: InspectedRegion) -> float:
        size, dark, holes = pixel_size(region, self.length_unit), self.polarity == "dark", self.of == "holes"
        smallest, largest = diameters = self.diameter[0] / size, self.diameter[1] / size
        box = region.box_of(self.area)
        blobs = find_blobs(region, box, diameters, self.min_contrast, dark=dark, coarsely=holes)
        blobs = blobs[region.are_in(self.area, box, as_pairs(blobs.centres))]
        if not len(blobs.radii):
            return 0
        if holes:
            counted = are_holes(region, blobs, diameters, dark=dark)
        else:
            found = blob_diameters(region, blobs)
            counted = (found >= smallest) & (found <= largest)
        if region.overlay:
            for circle, is_counted in zip(blobs.circles(), counted, strict=True):
                region.overlay.add("found" if is_counted else "refused", as_pairs(circle))
        return int(np.count_nonzero(counted))
