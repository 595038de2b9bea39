"""What the pipeline guarantees for any tool, also for one that is written later."""

import math
import subprocess
import sys
from dataclasses import replace
from typing import Literal

import pytest

from station.config.station_file import InferenceConfig
from station.domain.frame import Frame
from station.domain.reasons import Reason
from station.domain.result import ACCEPTED, Verdict
from station.inspection.pipeline import Pipeline
from station.recipe.loading import load_recipe
from station.system.stopwatch import Stopwatch
from station.vision.defects.measuring import measure_finding
from station.vision.findings.finding import WHOLE_BOX, Finding
from station.vision.tools.measuring_tool import MeasuringTool
from station.vision.tools.tool import RecipeTool, ToolResult
from tests.kit import ONLY_TOOLS, plate, write_recipe

LIMITS = {"name": "bore", "nominal": 0.3, "plus": 0.1, "minus": 0.1, "if_over": "rework", "if_under": "rework"}


def measuring(answer, in_unit="px"):
    class FixedValueTool(MeasuringTool):
        tool: Literal["fixed"] = "fixed"
        unit = in_unit

        def measure(self, region):
            return answer()

    return FixedValueTool(**LIMITS)


def inspected_with(folder, tool):
    loaded = load_recipe(write_recipe(folder, region=ONLY_TOOLS))
    ((view, region),) = loaded.recipe.regions
    view = view.model_copy(update={"regions": (region.model_copy(update={"tools": (tool,)}),)})
    pipeline = Pipeline(replace(loaded, recipe=loaded.recipe.model_copy(update={"views": (view,)})), InferenceConfig())
    return pipeline.inspect({"top": Frame(plate())}, Stopwatch())


@pytest.mark.parametrize(
    ("answer", "verdict", "reason"),
    [
        (lambda: 0.2, Verdict.ACCEPT, Reason.OK),
        (lambda: 0.19, Verdict.REWORK, Reason.OUT_OF_TOLERANCE),
        (lambda: None, Verdict.REJECT, Reason.OUT_OF_TOLERANCE),
        (lambda: math.nan, Verdict.REJECT, Reason.OUT_OF_TOLERANCE),
        (lambda: 1 / 0, Verdict.REJECT, Reason.INTERNAL_ERROR),
    ],
)
def test_only_a_value_within_its_limits_is_accepted(tmp_path, answer, verdict, reason):
    result = inspected_with(tmp_path, measuring(answer))
    assert (result.verdict, result.reason) == (verdict, reason)


def test_a_tool_in_millimetres_does_not_run_without_a_scale(tmp_path):
    assert inspected_with(tmp_path, measuring(lambda: 0.3, "mm")).reason == Reason.WRONG_CALIBRATION


@pytest.mark.parametrize("nothing", [None, ToolResult()])
def test_a_tool_that_gives_no_result_accepts_no_part(tmp_path, nothing):
    class SilentTool(RecipeTool):
        def inspect(self, region):
            return nothing

    result = inspected_with(tmp_path, SilentTool(tool="silent", name="holes"))
    assert (result.verdict, result.reason) == (Verdict.REJECT, Reason.INTERNAL_ERROR)


@pytest.mark.parametrize("by_rules", [None, ACCEPTED])
def test_a_defect_that_a_tool_gives_without_a_rule_rejects_the_part(tmp_path, by_rules):
    class SpotTool(RecipeTool):
        def inspect(self, region):
            spot = measure_finding(Finding("spot", 1, (5, 6, 7, 8), WHOLE_BOX), region)
            return ToolResult(defects=(spot,), by_rules=by_rules)

    result = inspected_with(tmp_path, SpotTool(tool="spot", name="spots"))
    assert (result.verdict, result.reason, result.defects[0].box) == (Verdict.REJECT, Reason.NO_RULE, (5, 6, 7, 8))
    assert result.decision.is_by(result.defects[0])


def test_loading_a_recipe_imports_no_model_runtime():
    script = (
        "import sys; from station.recipe.loading import *; load_recipe(find_recipe('casting')); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "station.vision.tools.brightness" in modules and not {"onnxruntime", "openvino"} & set(modules)
