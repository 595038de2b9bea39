"""The tool behind a region's key `anomaly`."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from station.config import Section, Text
from station.domain import InspectionResult, ReachedLimit, Reason, Verdict
from station.vision.defects.rule_set import Rule, RuleSet, Score
from station.vision.defects.rules import as_stated, describe_score
from station.vision.inspected_region import InspectedRegion
from station.vision.model_spec import ANOMALY
from station.vision.tools.defect_model import DefectModelTool
from station.vision.tools.tool import ToolResult


class AnomalySettings(Section):
    """A model of good parts that runs beside the region's own model. It finds defects that nobody has labelled."""

    model: Text
    """The name or the path of an anomaly model."""
    threshold: Score
    """The score from which the anomaly model stops the part."""
    verdict: Literal["reject", "rework"] = "rework"
    """The verdict for a part that the anomaly model stops."""


@dataclass(frozen=True)
class AnomalyModelTool(DefectModelTool):
    """Runs an anomaly model beside the region's defect model, whose rules are `main_rules`."""

    anomaly: AnomalySettings
    main_rules: RuleSet

    @classmethod
    def beside(cls, main: DefectModelTool, anomaly: AnomalySettings) -> "AnomalyModelTool":
        rule = Rule.model_validate({"class": ANOMALY, "verdict": anomaly.verdict})
        return cls(anomaly.model, main.tiles, RuleSet((rule,), anomaly.threshold), anomaly, main.rule_set)

    def inspect(self, region: InspectedRegion) -> ToolResult:
        result = self.result_by_rules(region)
        reached = ReachedLimit("threshold", result.score or 0.0, self.anomaly.threshold)
        if result.reason == Reason.DEFECT and result.decision and reached.measured >= reached.limit:
            detail = f"{describe_score(result.verdict, ANOMALY, region.name, reached)} (model {self.model})"
            stated = as_stated(self.anomaly)
            decision = replace(result.decision, by="anomaly", number=None, stated=stated, readings=(reached,))
            result = replace(result, reason=Reason.ANOMALY, detail=detail, decision=decision)
        return ToolResult(by_rules=replace(result, score=self._rescaled_score(result)))

    def _rescaled_score(self, result: InspectionResult) -> float:
        """A part has one score. So the anomaly score is moved to where the defect model gives the same verdict."""
        score, limit = result.score or 0.0, self.anomaly.threshold
        doubt, threshold = self.main_rules.doubt, self.main_rules.threshold
        if score < limit:
            return score / limit * (doubt or threshold)
        low, high = threshold, 1.0
        if doubt and result.verdict == Verdict.REWORK:
            low, high = doubt, math.nextafter(threshold, 0)
        return min(high, low + (high - low) * (score - limit) / (1 - limit))
