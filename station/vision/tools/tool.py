"""The interface of a tool. To add a kind of tool, write a subclass and list it in `recipe/kinds.py`.

A tool that measures one value derives from `MeasuringTool` in `measuring_tool.py`, and any other from `RecipeTool`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from station.config import Name, Section
from station.domain import Code, Defect, InspectionResult, Measurement
from station.vision.inspected_region import InspectedRegion
from station.vision.view_settings import ViewSettings


@dataclass(frozen=True)
class ToolResult:
    """What a tool found in one region. The pipeline applies the limits of the measurements.

    Each of the `defects` rejects the part. A tool that has rules for its defects gives their outcome as `by_rules`.
    An empty result is a fault, so a tool that looks for defects also reports a measurement, such as their count.
    """

    measurements: tuple[Measurement, ...] = ()
    defects: tuple[Defect, ...] = ()
    codes: tuple[Code, ...] = ()
    by_rules: InspectionResult | None = None
    remark: str = ""
    """What the message about a measurement that fails should add, such as why it has no value."""


class Tool(ABC):
    """Inspects a region, and returns defects and measurements. Two threads may use one tool at the same time."""

    stage: ClassVar[str] = "tools"
    """The stage under which the tool's time is recorded."""
    only_if_accepted: ClassVar[bool] = False
    """Whether the tool is left out once an earlier tool has stopped the region."""

    @abstractmethod
    def inspect(self, region: InspectedRegion) -> ToolResult:
        """Raise a `Fault` only if the station cannot inspect the region. A bad part is a result, and not a fault."""


class RecipeTool(Section, Tool):
    """One entry of a region's `tools`."""

    tool: str
    """The kind of tool."""
    name: Name
    """The name of the tool's result in messages and records. It must be unique in the region."""

    @property
    def planned_measurements(self) -> tuple[Measurement, ...]:
        """The measurements that the tool gives for every part, with their units and limits, but without values."""
        return ()

    @property
    def needs_scale(self) -> bool:
        """Whether the tool measures in millimetres. The recipe then runs only with a calibrated scale."""
        return False

    def depends_on_orientation(self, region_size: tuple[int, int]) -> bool:
        """Whether turning the part can change the result. A symmetric part must then pass in each orientation."""
        return True

    def problems(self, view: ViewSettings, region_size: tuple[int, int] | None) -> Iterator[tuple[str, str]]:
        """The keys that do not suit the view or the region, each with a message. The size is None if it varies."""
        return iter(())
