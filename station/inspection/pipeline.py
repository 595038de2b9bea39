"""The one path from frames to a judgement, shared by the line, `inspect` and teaching."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from station.config.station_file import InferenceConfig
from station.domain.arrays import Array
from station.domain.errors import Fault, InputError
from station.domain.frame import Frame
from station.domain.reasons import Reason
from station.domain.result import Decision, FaultWithDecision, ImageMetrics, InspectionResult, Verdict
from station.inspection.model_preparation import open_prepared, typical_region_size
from station.inspection.view_comparison import ViewComparison
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import Region, View
from station.system.stopwatch import Stopwatch
from station.vision.calibration.shading import ShadingCorrection, require_calibrated_size
from station.vision.calibration.values import Calibration
from station.vision.checks.image_metrics import measure_image_metrics
from station.vision.checks.image_quality import measure_quality, require_quality
from station.vision.checks.scan_movement import require_movement
from station.vision.defects.measuring import MeasuredDefects, measure_findings
from station.vision.defects.rules import apply_rules, as_second_opinion, combine_results
from station.vision.findings.finding import Findings
from station.vision.findings.settings import Tiles
from station.vision.geometry.region_image import RegionImage, outline_of
from station.vision.models.batching import takes_batches, with_batched_outputs
from station.vision.models.loaded_model import LoadedModel
from station.vision.models.reference import reference_pattern
from station.vision.runtimes.onnx_runner import ModelRunner
from station.vision.steps.cutting import cut_region
from station.vision.tools.appearance import check_appearance, open_checks

log = logging.getLogger(__name__)

ALL_REGIONS = slice(None)


@dataclass(frozen=True)
class _Cut:
    """A region that has passed its gates."""

    view: View
    region: Region
    region_image: RegionImage
    frame_size: tuple[int, int]
    zones: dict[str, Array]
    calibration: Calibration | None


class Pipeline:
    """A product with its models loaded, verified and warm. `networks` stand in for the named models' files."""

    def __init__(
        self, loaded_recipe: LoadedRecipe, inference: InferenceConfig, networks: Mapping[str, ModelRunner] | None = None
    ) -> None:
        self.loaded_recipe = loaded_recipe
        self._models = {
            name: LoadedModel(networks[name], files.manifest)
            if networks and name in networks
            else open_prepared(loaded_recipe, name, inference)
            for name, files in loaded_recipe.models.items()
        }
        self._checks = open_checks(loaded_recipe)
        self.views = ViewComparison(loaded_recipe.recipe)
        self._batches = any(map(takes_batches, self._models.values()))
        self._shadings = {
            view.name: ShadingCorrection.of(loaded_recipe.calibration_of(view), view)
            for view in loaded_recipe.recipe.views
        }
        self._places = [(view, region) for view in loaded_recipe.recipe.views for region in view.regions]
        for _, region in self._places:
            self._require_tiles_used(region)
        for region, region_image in self._trials():
            self._warm_up(region, region_image)

    def inspect(
        self, frames: Mapping[str, Frame], stopwatch: Stopwatch, regions: slice = ALL_REGIONS
    ) -> InspectionResult:
        """Judge a part from one frame for each view. Whatever goes wrong, the answer is a reject."""
        image_metrics: list[ImageMetrics] = []
        result = self._inspect(frames, stopwatch, regions, image_metrics)
        result = replace(result, image_metrics=tuple(image_metrics))
        # A caller that splits the regions must compare the views itself, once it has joined the judgements.
        return self.views.checked(result) if regions == ALL_REGIONS else result

    def _inspect(
        self, frames: Mapping[str, Frame], stopwatch: Stopwatch, regions: slice, image_metrics: list[ImageMetrics]
    ) -> InspectionResult:
        views = self.loaded_recipe.recipe.views
        try:
            if missing := [view.name for view in views if view.name not in frames]:
                raise Fault(Reason.FRAME_MISSING, f"no frame for view {missing[0]}")
            cuts: Iterable[_Cut] = (
                cut
                for view, region in self._places[regions]
                for cut in self._cuts(frames[view.name].pixels, view, region, stopwatch, image_metrics)
            )
            models = self._models
            if self._batches:
                cuts = list(cuts)
                models = {
                    name: with_batched_outputs(
                        model,
                        [(cut.region.model_settings, cut.region_image) for cut in cuts if name in cut.region.models],
                    )
                    for name, model in models.items()
                }
            return combine_results(
                [self._with_appearance(_judge(cut, models, stopwatch), cut, stopwatch) for cut in cuts]
            )
        except Fault as fault:
            return InspectionResult.from_fault(fault)
        except Exception as error:
            log.exception("inspection failed")
            return InspectionResult(Verdict.REJECT, Reason.INTERNAL_ERROR, repr(error))

    def measurements(self, frames: Mapping[str, Frame]) -> Iterator[tuple[RegionImage, MeasuredDefects]]:
        """Each region with the defects that its rules would be applied to. An unfit frame raises a fault."""
        for view, region in self._places:
            for cut in self._cuts(frames[view.name].pixels, view, region, Stopwatch(), []):
                yield cut.region_image, _measure(self._models[region.model], cut, region, Stopwatch())[1]

    def test_answers(self) -> Iterator[Array]:
        """All that the models give for a test pattern of each region's size."""
        for region, region_image in self._trials():
            model = self._models[region.model]
            yield from model.run(model.input_tiles(region_image, region.tiles)[0]).values()

    def _cuts(
        self, frame: Array, view: View, region: Region, stopwatch: Stopwatch, image_metrics: list[ImageMetrics]
    ) -> list[_Cut]:
        """One, or one for each position of a part whose outline does not tell which piece a crop should show."""
        first = self._cut(frame, view, region, stopwatch, image_metrics)
        return [
            first,
            *(self._cut(frame, view, region, stopwatch, [], n) for n in range(1, first.region_image.positions)),
        ]

    def _cut(
        self,
        frame: Array,
        view: View,
        region: Region,
        stopwatch: Stopwatch,
        image_metrics: list[ImageMetrics],
        position: int = 0,
    ) -> _Cut:
        with _placing_faults(view, region):
            calibration = self._calibration(view, frame)
            region_image, as_shot = cut_region(frame, region.steps, self._shadings[view.name], position)
            zones = _zones(region, region_image)
            stopwatch.lap("region")
            quality = measure_quality(as_shot)
            look = measure_image_metrics(view.name, region, region_image, as_shot, quality)
            image_metrics.append(replace(look, texture=self.views.texture_of(view, region_image, as_shot)))
            require_quality(quality, region.gates)
            if view.line_scan:
                require_movement(frame, region_image, view.line_scan)
            stopwatch.lap("gates")
        return _Cut(view, region, region_image, frame.shape[::-1], zones, calibration)

    def _with_appearance(self, result: InspectionResult, cut: _Cut, stopwatch: Stopwatch) -> InspectionResult:
        """A defect that a rule has stopped keeps its verdict, so that a part for rework is not scrapped for it."""
        check = self._checks.get((cut.view.name, cut.region.name))
        if check and result.verdict == Verdict.ACCEPT:
            with _placing_faults(cut.view, cut.region):
                result = check_appearance(check, result, cut.view.name, cut.region, cut.region_image, cut.frame_size)
            stopwatch.lap("appearance")
        return result

    def _calibration(self, view: View, frame: Array) -> Calibration | None:
        if self.loaded_recipe.lacks_scale(view):
            raise Fault(Reason.WRONG_CALIBRATION, f"view {view.name} has rules in millimetres, but no scale")
        if calibration := self.loaded_recipe.calibration_of(view):
            require_calibrated_size(calibration, frame)
        return calibration

    def _require_tiles_used(self, region: Region) -> None:
        """Whoever asks for tiles expects full resolution, and small defects would vanish without it."""
        if region.tiles.size != Tiles().size and all(self._models[name].input.resizes for name in region.models):
            raise InputError(
                f"recipe {self.loaded_recipe.name}: region {region.name} sets a size of tiles, but is resized whole "
                "for "
                f"model {region.model}; for tiles of the model's own size, set input.fit: tiles in its manifest"
            )

    def _trials(self) -> Iterator[tuple[Region, RegionImage]]:
        """A test pattern for each model at each size, up to one tile."""
        regions = [region for _, region in self._places]
        regions += [region.for_anomaly(region.anomaly) for region in regions if region.anomaly]
        for (_, size, tiles), region in {
            (each.model, typical_region_size(each), each.tiles): each for each in regions
        }.items():
            yield region, RegionImage(reference_pattern(*(min(side, tiles.size) for side in size)))

    def _warm_up(self, region: Region, region_image: RegionImage) -> None:
        """The first runs at a size are slow, and must not be a part's."""
        try:
            for _ in range(2):
                _find(self._models[region.model], region_image, region, Stopwatch())
        except Fault as fault:
            raise InputError(f"{self.loaded_recipe.models[region.model].onnx}: {fault.detail}") from fault


def _judge(cut: _Cut, models: Mapping[str, LoadedModel], stopwatch: Stopwatch) -> InspectionResult:
    def opinion(region: Region) -> InspectionResult:
        model = models[region.model]
        score, measured = _measure(model, cut, region, stopwatch)
        result = apply_rules(cut.view.name, region, measured, model.manifest)
        stopwatch.lap("rules")
        return replace(result, score=score)

    with _placing_faults(cut.view, region := cut.region):
        if anomaly := region.anomaly:
            return combine_results(
                [opinion(region), as_second_opinion(opinion(region.for_anomaly(anomaly)), anomaly, region)]
            )
        return opinion(region)


def _measure(model: LoadedModel, cut: _Cut, region: Region, stopwatch: Stopwatch) -> tuple[float, MeasuredDefects]:
    """The region's highest score, and its defects."""
    findings = _find(model, cut.region_image, region, stopwatch)
    # A classifier's heat map is no measurement.
    scale = cut.calibration if model.manifest.task.measures_size else None
    return findings.score, measure_findings(
        findings, cut.view, region, cut.region_image, cut.frame_size, cut.zones, scale
    )


def _find(model: LoadedModel, region_image: RegionImage, region: Region, stopwatch: Stopwatch) -> Findings:
    return model.find(region_image, region.model_settings, stopwatch)


@contextmanager
def _placing_faults(view: View, region: Region) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        decision = replace(
            InspectionResult.from_fault(fault).decision or Decision("fault"), view=view.name, region=region.name
        )
        raise FaultWithDecision(fault.reason, fault.detail, decision) from fault


def _zones(region: Region, region_image: RegionImage) -> dict[str, Array]:
    """A zone that misses the region would silence its rules."""
    zones = {name: outline_of(shape) for name, shape in region.zones.items()}
    for name, outline in zones.items():
        if (outline.min(0) >= region_image.size).any():
            raise Fault(
                Reason.FRAME_MISMATCH, "zone {} lies outside the region's {}x{} px".format(name, *region_image.size)
            )
    return zones
