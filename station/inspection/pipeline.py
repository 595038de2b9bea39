"""The one way from frames to a verdict. The line, `station inspect`, teaching, release and replay all use it."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from station.config import InferenceConfig
from station.domain import Array, Fault, Frame, ImageMetrics, InspectionResult, Reason, Verdict
from station.inspection.positions import TriggerPositions
from station.inspection.recipe_models import RecipeModels
from station.inspection.region_plan import CutRegion, RegionPlan, RegionTask, plan_regions
from station.inspection.view_comparison import ViewComparison
from station.recipe import LoadedRecipe
from station.system import Stopwatch
from station.vision import InspectedRegion, Overlay
from station.vision.checks import CheckedPicture, region_position, require_movement
from station.vision.defects import MeasuredDefects
from station.vision.findings import HeatMap
from station.vision.geometry import RegionImage
from station.vision.runtimes import ModelRunner
from station.vision.steps import cut_region
from station.vision.tools import apply_limits, combine_results

log = logging.getLogger(__name__)

InspectRegions = Callable[[Sequence[RegionTask], Stopwatch], list[InspectionResult]]


class Pipeline:
    """Inspects parts by one recipe: frame, positions, locator and steps, image checks, tools, limits, verdict."""

    def __init__(
        self, loaded_recipe: LoadedRecipe, inference: InferenceConfig, runners: Mapping[str, ModelRunner] | None = None
    ) -> None:
        self.loaded_recipe = loaded_recipe
        self.models = RecipeModels(loaded_recipe, inference, runners or {})
        self._views = ViewComparison(loaded_recipe.recipe)
        self._plans = plan_regions(loaded_recipe)

    def inspect(
        self,
        frames: Mapping[str, Frame],
        stopwatch: Stopwatch,
        plc_serial: str | None = None,
        inspect_regions: InspectRegions | None = None,
    ) -> InspectionResult:
        """Inspect what one trigger shows, from one frame for each view. Whatever goes wrong, the result is a reject.

        The line passes its own `inspect_regions`, which shares the regions between two threads.
        """
        try:
            positions = TriggerPositions(self._plans, frames)
            tasks = positions.tasks(plc_serial)
            results = (inspect_regions or self.inspect_regions)(tasks, stopwatch)
            return positions.combine(zip(tasks, results, strict=True), self._views)
        except Exception as error:
            return _rejected_for(error)

    def inspect_regions(self, tasks: Sequence[RegionTask], stopwatch: Stopwatch) -> list[InspectionResult]:
        """One result for each task. A fault in one region does not keep the others from being inspected."""
        return [_result_of(cut) for cut in self.models.batched(self._cut(task, stopwatch) for task in tasks)]

    def draw_regions(self, frames: Mapping[str, Frame], plc_serial: str | None) -> list[RegionTask]:
        """Inspect each region, and give its task with what its tools have drawn. An unfit frame may have no tasks."""
        try:
            tasks = [
                replace(task, overlay=Overlay()) for task in TriggerPositions(self._plans, frames).tasks(plc_serial)
            ]
        except Fault:
            return []
        self.inspect_regions(tasks, Stopwatch())
        return tasks

    def measure_defects(self, frames: Mapping[str, Frame]) -> Iterator[tuple[RegionImage, MeasuredDefects]]:
        """Each region with the defects of its model, before any rule. A frame that is unfit raises a fault."""
        for task in TriggerPositions(self._plans, frames).tasks(None):
            if (cut := self._cut(task, Stopwatch())).error:
                raise cut.error
            for plan, region in cut.orientations:
                yield from ((region.region_image, tool.measure(region)) for tool in plan.model_tools[:1])

    def heat_maps(self, frames: Mapping[str, Frame]) -> Iterator[tuple[str, HeatMap, Array]]:
        """Each heat map, with the name of its model and the transform from its region to the frame."""
        for task in TriggerPositions(self._plans, frames).tasks(None):
            for plan, region in self._cut(task, Stopwatch()).orientations:
                for tool in plan.model_tools:
                    found = region.models[tool.model].find(region.region_image, tool.settings, region.stopwatch)
                    yield from ((tool.model, heat, region.region_image.to_frame) for heat in found.heat_maps)

    def _cut(self, task: RegionTask, stopwatch: Stopwatch) -> CutRegion:
        """The region once, or once for each orientation if the part's outline does not show how the part lies."""
        metrics: list[ImageMetrics] = []
        try:
            first = self._cut_and_check(task, 0, stopwatch, metrics)
            further = task.plan.further_orientations(first.region_image)
            others = [(plan, self._cut_and_check(task, n, stopwatch, [])) for plan, n in further]
        except Exception as error:
            return CutRegion([], tuple(metrics), error)
        return CutRegion([(task.plan, first), *others], tuple(metrics))

    def _cut_and_check(
        self, task: RegionTask, orientation: int, stopwatch: Stopwatch, metrics: list[ImageMetrics]
    ) -> InspectedRegion:
        """Run the locator and the steps, and then the image checks."""
        plan, position, frame = task.plan, task.position, task.frame
        view, region = plan.view, plan.region
        with plan.naming_faults():
            plan.require_calibration(frame)
            image, unfiltered = cut_region(frame.pixels, position.steps_for(region.steps), plan.shading, orientation)
            plan.require_zones_inside(image)
            stopwatch.lap("region")

            picture = CheckedPicture.of(frame.pixels, image, unfiltered)
            quality = picture.quality
            x, y = region_position(image, unfiltered, follows_part=region.follows_part)
            values = quality.brightness, quality.sharpness, x - position.centre[0], y - position.centre[1]
            texture = self._views.texture_of(view, image, unfiltered)
            metrics.append(
                ImageMetrics(view.name, region.name, *values, texture, image.to_frame, image.size, position.name)
            )
            picture.require(region.gates, has_model=bool(region.model))
            if view.line_scan:
                require_movement(frame.pixels, image, view.line_scan)
            stopwatch.lap("gates")
        context = frame.size, plan.zones, plan.calibration, self.models.by_name, stopwatch
        overlay = None if orientation else task.overlay
        return InspectedRegion(view, region.name, image, *context, plc_serial=task.plc_serial, overlay=overlay)


def _result_of(cut: CutRegion) -> InspectionResult:
    try:
        if cut.error:
            raise cut.error
        result = combine_results([_run_tools(plan, region) for plan, region in cut.orientations])
    except Exception as error:
        result = _rejected_for(error)
    return replace(result, image_metrics=cut.image_metrics)


def _run_tools(plan: RegionPlan, region: InspectedRegion) -> InspectionResult:
    """Run each tool, apply the limits to what it found, and return the worst verdict."""
    results: list[InspectionResult] = []
    with plan.naming_faults():
        for tool in (*plan.model_tools, *plan.other_tools):
            if tool.only_if_accepted and any(result.verdict != Verdict.ACCEPT for result in results):
                continue
            results.append(result := apply_limits(tool.inspect(region), region))
            if result.defects:
                region = replace(region, earlier_defects=region.earlier_defects + result.defects)
            region.stopwatch.lap(tool.stage)
    return combine_results(results)


def _rejected_for(error: Exception) -> InspectionResult:
    if isinstance(error, Fault):
        return InspectionResult.from_fault(error)
    log.error("The inspection failed.", exc_info=error)
    return InspectionResult(Verdict.REJECT, Reason.INTERNAL_ERROR, repr(error))
