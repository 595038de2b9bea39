"""What the pipeline works out once for each region of a recipe, so that it need not do so for each part."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

from station.domain import ACCEPTED, Array, Decision, Fault, FaultWithDecision, Frame, ImageMetrics, Reason
from station.recipe import LoadedRecipe, Region, View
from station.vision import InspectedRegion, Overlay
from station.vision.appearance import AppearanceCheck
from station.vision.calibration import Calibration, ShadingCorrection, require_calibrated_size
from station.vision.geometry import ANY_ANGLE, RegionImage
from station.vision.positions import FoundPosition
from station.vision.tools import AppearanceTool, DefectModelTool, Tool, ToolResult


@dataclass(frozen=True)
class RegionPlan:
    """One region of a recipe, with its calibration, the outlines of its zones, and its tools in the order of use."""

    view: View
    region: Region
    calibration: Calibration | None
    shading: ShadingCorrection | None
    lacks_scale: bool
    zones: Mapping[str, Array]
    model_tools: tuple[DefectModelTool, ...]
    other_tools: tuple[Tool, ...]

    def require_calibration(self, frame: Frame) -> None:
        if self.lacks_scale:
            raise Fault(Reason.WRONG_CALIBRATION, f"View {self.view.name} has limits in millimetres, but no scale.")
        if self.calibration:
            require_calibrated_size(self.calibration, frame.pixels)

    def require_zones_inside(self, region_image: RegionImage) -> None:
        """The rules of a zone that lies outside the region would never apply."""
        for name, outline in self.zones.items():
            if (outline.min(0) >= region_image.size).any():
                size = "{}x{}".format(*region_image.size)
                raise Fault(Reason.FRAME_MISMATCH, f"The zone {name} lies outside the region of {size} px.")

    def further_orientations(self, first: RegionImage) -> list[tuple["RegionPlan", int]]:
        """The other orientations in which a symmetric part must be inspected, each with the plan for it."""
        further: list[tuple[RegionPlan, int]] = [(self, n) for n in range(1, first.orientations)]
        tools = tuple(tool for tool in self.region.tools if tool.depends_on_orientation(first.size))
        if first.symmetry and tools:
            if first.symmetry.orientations == ANY_ANGLE:
                problem = f"The part's outline does not show its angle, which the tool {tools[0].name} needs."
                remedy = "Set feed_angle if every part arrives at one angle."
                with self.naming_faults():
                    raise Fault(Reason.FRAME_MISMATCH, f"{problem} {remedy}")
            # The image shows the same piece of the part, only turned. So the other tools need not run again.
            plan = replace(self, model_tools=(), other_tools=tools)
            further += [(plan, n) for n in range(first.orientations, first.symmetry.orientations)]
        return further

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Add the names of the view and the region to any fault."""
        try:
            yield
        except Fault as fault:
            decision = fault.decision if isinstance(fault, FaultWithDecision) else Decision("fault")
            decision = replace(decision, view=self.view.name, region=self.region.name)
            raise FaultWithDecision(fault.reason, fault.detail, decision) from fault


@dataclass(frozen=True)
class RegionTask:
    """One region to inspect, in one position of one frame."""

    plan: RegionPlan
    position: FoundPosition
    frame: Frame
    plc_serial: str | None
    overlay: Overlay | None = None
    """Collects what the tools draw, in the part's first orientation."""


@dataclass(frozen=True)
class CutRegion:
    """A region that is ready for its tools, in each of its `orientations`, or else the `error` that prevented it."""

    orientations: Sequence[tuple[RegionPlan, InspectedRegion]]
    image_metrics: tuple[ImageMetrics, ...]
    error: Exception | None = None


class _NoTool(Tool):
    """Stands in for the tools of an unfinished region, so that its steps and image checks decide alone."""

    def inspect(self, region: InspectedRegion) -> ToolResult:
        return ToolResult(by_rules=ACCEPTED)


def plan_regions(loaded_recipe: LoadedRecipe) -> list[RegionPlan]:
    load_check, plans = cache(AppearanceCheck.load), []  # Regions that share a file also share its arrays.
    for view in loaded_recipe.recipe.views:
        calibration, lacks_scale = loaded_recipe.calibration_of(view), loaded_recipe.lacks_scale(view)
        shading = ShadingCorrection.of(calibration, view)
        for region in view.regions:
            for step in region.steps:
                step.prepare_for(shading.lens if shading else None)
            tools: tuple[Tool, ...] = region.tools
            if loaded_recipe.is_unfinished and not (tools or region.model):
                tools = (_NoTool(),)
            if file := loaded_recipe.appearance_of(view, region):
                tools += (AppearanceTool(load_check(file), region.rule_set),)
            zones = {name: shape.outline for name, shape in region.zones.items()}
            plans.append(RegionPlan(view, region, calibration, shading, lacks_scale, zones, region.model_tools, tools))
    return plans
