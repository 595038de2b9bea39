"""The one way from frames to a verdict. The line, `station inspect`, teaching, release and replay all use it."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace

from station.config import InferenceConfig
from station.domain import Fault, Frame, ImageMetrics, InspectionResult, Reason, Verdict
from station.inspection.recipe_models import RecipeModels
from station.inspection.region_plan import RegionJob, RegionPlan, plan_regions
from station.inspection.view_comparison import ViewComparison
from station.recipe import LoadedRecipe
from station.system import Stopwatch
from station.vision import InspectedRegion
from station.vision.checks import measure_quality, region_position, require_movement, require_quality
from station.vision.defects import MeasuredDefects
from station.vision.geometry import RegionImage
from station.vision.runtimes import ModelRunner
from station.vision.steps import cut_region
from station.vision.tools import apply_limits, combine_results

log = logging.getLogger(__name__)

ALL_REGIONS = slice(None)


class Pipeline:
    """Inspects parts by one recipe: frame, locator and steps, image checks, tools, limits, verdict."""

    def __init__(
        self, loaded_recipe: LoadedRecipe, inference: InferenceConfig, runners: Mapping[str, ModelRunner] | None = None
    ) -> None:
        self.loaded_recipe = loaded_recipe
        self.models = RecipeModels(loaded_recipe, inference, runners or {})
        self.views = ViewComparison(loaded_recipe.recipe)
        self._plans = plan_regions(loaded_recipe)

    def inspect(
        self, frames: Mapping[str, Frame], stopwatch: Stopwatch, regions: slice = ALL_REGIONS
    ) -> InspectionResult:
        """Inspect a part from one frame for each view. Whatever goes wrong, the result is a reject."""
        metrics: list[ImageMetrics] = []
        try:
            if missing := [view.name for view in self.loaded_recipe.recipe.views if view.name not in frames]:
                raise Fault(Reason.FRAME_MISSING, f"There is no frame for view {missing[0]}.")
            plans = self._plans[regions]
            jobs = (job for plan in plans for job in self._jobs(plan, frames[plan.view.name], stopwatch, metrics))
            result = combine_results([_run_tools(plan, region) for plan, region in self.models.batched(jobs)])
        except Fault as fault:
            result = InspectionResult.from_fault(fault)
        except Exception as error:
            log.exception("The inspection failed.")
            result = InspectionResult(Verdict.REJECT, Reason.INTERNAL_ERROR, repr(error))
        result = replace(result, image_metrics=tuple(metrics))
        # A caller that splits the regions must compare the views itself, after it has combined the results.
        return self.views.reject_repeated(result) if regions == ALL_REGIONS else result

    def measure_defects(self, frames: Mapping[str, Frame]) -> Iterator[tuple[RegionImage, MeasuredDefects]]:
        """Each region with the defects of its model, before any rule. A frame that is unfit raises a fault."""
        for plan in self._plans:
            for each, region in self._jobs(plan, frames[plan.view.name], Stopwatch(), []):
                yield from ((region.region_image, tool.measure(region)) for tool in each.model_tools[:1])

    def _jobs(
        self, plan: RegionPlan, frame: Frame, stopwatch: Stopwatch, metrics: list[ImageMetrics]
    ) -> list[RegionJob]:
        """The region once, or once for each orientation if the part's outline does not show how the part lies."""
        first = self._cut_and_check(plan, frame, 0, stopwatch, metrics)
        further = plan.further_orientations(first.region_image)
        return [(plan, first), *((each, self._cut_and_check(each, frame, n, stopwatch, [])) for each, n in further)]

    def _cut_and_check(
        self, plan: RegionPlan, frame: Frame, orientation: int, stopwatch: Stopwatch, metrics: list[ImageMetrics]
    ) -> InspectedRegion:
        """Run the locator and the steps, and then the image checks."""
        view, region = plan.view, plan.region
        with plan.naming_faults():
            plan.require_calibration(frame)
            image, unfiltered = cut_region(view.pixels_of(frame.pixels), region.steps, plan.shading, orientation)
            plan.require_zones_inside(image)
            stopwatch.lap("region")

            quality = measure_quality(unfiltered)
            x, y = region_position(image, unfiltered, follows_part=region.follows_part)
            values = quality.brightness, quality.sharpness, x, y, self.views.texture_of(view, image, unfiltered)
            metrics.append(ImageMetrics(view.name, region.name, *values, image.to_frame, image.size))
            require_quality(quality, region.gates)
            if view.line_scan:
                require_movement(frame.pixels, image, view.line_scan)
            stopwatch.lap("gates")
        models = self.models.by_name
        return InspectedRegion(view, region.name, image, frame.size, plan.zones, plan.calibration, models, stopwatch)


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
