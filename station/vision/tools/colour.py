"""The tool `colour`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from station.domain import Fault, Measurement, Reason
from station.vision.inspected_region import InspectedRegion
from station.vision.tools.area_tool import AreaTool
from station.vision.tools.tool import ToolResult
from station.vision.view_settings import ViewSettings

_Level = Annotated[float, Field(ge=0, le=255)]
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_TO_XYZ /= _TO_XYZ.sum(1, keepdims=True)


class ColourTool(AreaTool):
    """Measures how far the mean colour of an area lies from a nominal colour, as the CIE 1976 difference delta E."""

    tool: Literal["colour"]
    nominal: tuple[_Level, _Level, _Level]
    """The colour that a good part shows in the picture, as `[red, green, blue]`."""
    plus: Annotated[float, Field(gt=0, le=100)]
    """The largest difference that passes. A person can just see a difference of about 2."""
    if_over: Literal["reject", "rework"] = "reject"
    """The verdict for a larger difference."""

    @property
    def planned_measurements(self) -> tuple[Measurement, ...]:
        return (Measurement(self.name, None, "dE", 0, self.plus, if_over=self.if_over),)

    def inspect(self, region: InspectedRegion) -> ToolResult:
        if region.image.ndim == 2:
            raise Fault(Reason.FRAME_MISMATCH, f"The tool {self.name} measures colour, but the picture is grey.")
        blue, green, red = region.mean_of(self.area)
        difference = math.dist(_lab((red, green, blue)), _lab(self.nominal))
        measurement = replace(self.planned_measurements[0], value=difference)
        return ToolResult((measurement,), remark=f"the mean colour is [{red:.0f}, {green:.0f}, {blue:.0f}]")

    def problems(self, view: ViewSettings, region_size: tuple[int, int] | None) -> Iterator[tuple[str, str]]:
        yield from super().problems(view, region_size)
        if not view.colour:
            remedy = "Use a colour camera, and give the view colour: true and a Bayer or an RGB pixel_format"
            yield "tool", f"{self.name} measures colour, but view {view.name} is grey. {remedy}"


def _lab(rgb: Sequence[float]) -> tuple[float, float, float]:
    """CIELAB of an sRGB colour. OpenCV's conversion interpolates in a table, which is coarse for dark colours."""
    linear = [each / 255 / 12.92 if each <= 10.31 else ((each / 255 + 0.055) / 1.055) ** 2.4 for each in rgb]
    x, y, z = (each ** (1 / 3) if each > 0.008856 else 7.787 * each + 16 / 116 for each in (_TO_XYZ @ linear).tolist())
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)
