"""The base of the tools that measure one value, and the tolerance of such a value."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from station.config import MAX_SIDE, Section
from station.domain import Measurement
from station.vision.inspected_region import InspectedRegion
from station.vision.measuring.coordinates import LengthUnit, NotMeasurable
from station.vision.measuring.searches import Search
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


def require_width(tolerance: Tolerance) -> None:
    if tolerance.plus + tolerance.minus == 0:
        raise ValueError("plus and minus are both 0, so no part could pass. Give at least one of them a value")
    nominal, plus, minus = tolerance.nominal, tolerance.plus, tolerance.minus
    if 0.8 * nominal <= minus < nominal < plus <= 1.2 * nominal:
        raise ValueError(
            f"plus and minus look like the limits, but they are distances from nominal. For {minus:g} to {plus:g}, "
            f"write plus: {plus - nominal:g} and minus: {nominal - minus:g}"
        )


def search_problems(
    key: str, searches: Iterable[Search], region_size: tuple[int, int] | None
) -> Iterator[tuple[str, str]]:
    """No region has room for a search that begins left of it or above it, whatever its size."""
    for search in searches:
        if not search.lies_within(region_size or (MAX_SIDE, MAX_SIDE)):
            covered = "x {0:.0f} to {2:.0f} and y {1:.0f} to {3:.0f}".format(*search.bounds)
            size = ", which is {}x{} px".format(*region_size) if region_size else ""
            yield key, f"the edge search covers {covered}, so it reaches outside the region{size}"


class MeasuringTool(Tolerance, RecipeTool):
    """A tool that measures one value, and compares it with a tolerance."""

    unit: ClassVar[str]

    @abstractmethod
    def measure(self, region: InspectedRegion) -> float | None:
        """Return the value. If the part does not show it, return None, or raise `NotMeasurable` to say why."""

    @property
    def tolerances(self) -> dict[str, Tolerance]:
        """The tolerance of each measurement, by its name."""
        return {self.name: self}

    def values(self, region: InspectedRegion) -> tuple[float | None, ...]:
        """One value for each of the tolerances."""
        return (self.measure(region),)

    def inspect(self, region: InspectedRegion) -> ToolResult:
        try:
            return ToolResult(self._measurements(self.values(region)))
        except NotMeasurable as cause:
            return ToolResult(self.planned_measurements, remark=str(cause))

    def _measurements(self, values: Iterable[float | None]) -> tuple[Measurement, ...]:
        pairs = zip(self.tolerances.items(), values, strict=True)
        return tuple(tolerance.measurement(name, value, self.value_unit) for (name, tolerance), value in pairs)

    @property
    def value_unit(self) -> str:
        """A tool whose unit depends on its keys overrides this instead of `unit`."""
        return self.unit

    @property
    def planned_measurements(self) -> tuple[Measurement, ...]:
        return self._measurements(None for _ in self.tolerances)

    @property
    def needs_scale(self) -> bool:
        return self.value_unit.startswith("mm")


class SizeTool(MeasuringTool):
    """A tool that measures a size."""

    length_unit: LengthUnit = Field("mm", alias="unit")
    """The unit of the values. Millimetres need a calibrated scale. `px` means the camera's pixels."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        require_width(self)
        if self.minus >= self.nominal:
            raise ValueError(f"a size of 0 would pass. minus ({self.minus:g}) must be under nominal ({self.nominal:g})")
        return self

    @property
    def value_unit(self) -> str:
        return self.length_unit
