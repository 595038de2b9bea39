"""The tool behind a region's key `model`."""

from dataclasses import dataclass, replace
from functools import cached_property

from station.domain import InspectionResult
from station.vision.defects.measuring import MeasuredDefects, measure_findings
from station.vision.defects.rule_set import RuleSet
from station.vision.defects.rules import apply_rules
from station.vision.findings.settings import ModelSettings, Tiles
from station.vision.inspected_region import InspectedRegion
from station.vision.tools.tool import Tool, ToolResult


@dataclass(frozen=True)
class DefectModelTool(Tool):
    """Finds defects with a neural network, measures them, and applies the region's rules to them."""

    model: str
    tiles: Tiles
    rule_set: RuleSet

    stage = "rules"  # The model records the time of its own stages.

    @cached_property
    def settings(self) -> ModelSettings:
        rule_set = self.rule_set
        return ModelSettings(self.tiles, rule_set.threshold, rule_set.lowest_score, bool(rule_set.size_limited_classes))

    def inspect(self, region: InspectedRegion) -> ToolResult:
        return ToolResult(by_rules=self.result_by_rules(region))

    def result_by_rules(self, region: InspectedRegion) -> InspectionResult:
        return apply_rules(self.measure(region), self.rule_set, region.models[self.model].manifest)

    def measure(self, region: InspectedRegion) -> MeasuredDefects:
        model = region.models[self.model]
        findings = model.find(region.region_image, self.settings, region.stopwatch)
        if not model.manifest.task.measures_size:
            region = replace(region, calibration=None)
        return measure_findings(findings, region, self.rule_set)
