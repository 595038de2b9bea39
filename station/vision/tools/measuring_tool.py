"""The base of the tools that measure one value, and the tolerance of such a value."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from station.config import Section
from station.domain import Measurement
from station.vision.inspected_region import InspectedRegion
from station.vision.tools.tool import RecipeTool, ToolResult


class Tolerance(Section):
    """The value that a measurement should have, and how far it may differ from that value."""

    nominal: Annotated[float, Field(ge=-1e9, le=1e9)]
    """The value that a perfect part has."""
    plus: Annotated[float, Field(ge=0, le=1e9)]
    """How far the value may lie over `nominal`."""
    minus: Annotated[float, Field(ge=0, le=1e9)]
    """How far the value may lie under `nominal`, as a positive number."""
    if_over: Literal["reject", "rework"] = "reject"
    """The verdict for a value that is too high."""
    if_under: Literal["reject", "rework"] = "reject"
    """The verdict for a value that is too low. A value that cannot be measured always gives a reject."""

    def measurement(self, name: str, value: float | None, unit: str) -> Measurement:
        # Without the rounding, 0.3 - 0.1 would not be 0.2.
        low, high = round(self.nominal - self.minus, 9), round(self.nominal + self.plus, 9)
        return Measurement(name, value, unit, low, high, self.if_under, self.if_over)


class MeasuringTool(Tolerance, RecipeTool):
    """A tool that measures one value, and compares it with a tolerance."""

    unit: ClassVar[str]

    @abstractmethod
    def measure(self, region: InspectedRegion) -> float | None:
        """Return the value in `unit`, or None if it cannot be measured on this part."""

    def inspect(self, region: InspectedRegion) -> ToolResult:
        return ToolResult(measurements=(self.measurement(self.name, self.measure(region), self.unit),))

    @property
    def planned_measurements(self) -> tuple[Measurement, ...]:
        return (self.measurement(self.name, None, self.unit),)

    @property
    def needs_scale(self) -> bool:
        return self.unit.startswith("mm")
