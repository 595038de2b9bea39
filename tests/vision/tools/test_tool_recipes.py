"""The recipes of the guides to the tools, from the file to the verdict, and recipes that must not load."""

import re
from pathlib import Path

import cv2
import pytest
from ruamel.yaml import YAML

from station.config import InferenceConfig, write_yaml
from station.domain import Frame, InputError, Reason, Verdict
from station.inspection import Pipeline
from station.recipe import load_recipe
from station.system import Stopwatch
from tests.kit import ONLY_TOOLS, judge, write_recipe
from tools.bench.exact_parts import TestCamera, code_picture, disc
from tools.bench.measuring import plate

GUIDES = Path(__file__).parents[3] / "docs" / "guides" / "quality"
CAMERA = TestCamera((350, 260))


def examples_in(guide):
    return re.findall(r"```yaml\n(.*?)```", (GUIDES / guide).read_text("utf-8"), re.S)


def inspector(folder, guide):
    (folder / "recipes").mkdir()
    (folder / "recipes" / "part.yaml").write_text(examples_in(guide)[0], "utf-8")
    pipeline = Pipeline(load_recipe(folder / "recipes" / "part.yaml"), InferenceConfig())
    return lambda frame: pipeline.inspect({"top": Frame(frame)}, Stopwatch())


@pytest.fixture(scope="module")
def inspect_plate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plate")
    (folder / "patterns").mkdir()
    cv2.imwrite(str(folder / "patterns" / "plate.png"), CAMERA.take(40, plate(170, 40)))
    write_yaml(folder / "calibration" / "plate-camera.yaml", {"serial": "1", "width": 350, "mm_per_pixel": [0.05] * 2})
    return inspector(folder, "measure.md")


@pytest.mark.parametrize(
    ("paints", "verdict", "detail"),
    [
        (plate(170, 40), Verdict.ACCEPT, ""),
        (plate(170, 40, width=151.4), Verdict.REWORK, "width in plate measures 7.57"),
        (plate(170, 40, width=148.6), Verdict.REJECT, "width in plate measures 7.43"),
        (plate(170, 40, bore=59), Verdict.REWORK, "bore in plate measures 2.95"),
        (plate(170, 40, bore=30), Verdict.REJECT, "bore in plate could not be measured (no edge was found)"),
        (plate(170, 40)[:-1], Verdict.REJECT, "holes in plate counts 3"),
    ],
)
def test_the_guide_measures_a_turned_plate(inspect_plate, paints, verdict, detail):
    result = inspect_plate(CAMERA.take(40, paints, degrees=193, shift=3 - 4j, seed=1))
    assert result.verdict == verdict and detail in result.detail, result.detail
    assert not detail or result.reason == Reason.OUT_OF_TOLERANCE
    assert [each.name for each in result.measurements] == ["length", "width", "bore", "bore_x", "chamfer", "holes"]


def test_the_guide_takes_the_serial_from_a_code(tmp_path):
    inspect = inspector(tmp_path, "read-codes.md")
    good, other = (inspect(code_picture(text, "DataMatrix", degrees=20)) for text in ("SN00004711", "XY4711"))
    assert (good.verdict, good.serial) == (Verdict.ACCEPT, "SN00004711")
    assert (other.verdict, other.reason) == (Verdict.REJECT, Reason.WRONG_CODE)


@pytest.mark.parametrize(("seal", "verdict"), [((35, 40, 180), Verdict.ACCEPT), ((82, 82, 82), Verdict.REJECT)])
def test_the_guide_tells_a_red_seal_from_a_grey_one_of_the_same_brightness(tmp_path, seal, verdict):
    frame = TestCamera((320, 190)).take((40, 40, 40), [*plate(170, 40), (disc(0, 32), seal)])
    tools = YAML(typ="safe").load(examples_in("measure.md")[1])
    result = judge(tmp_path, frame, {"pixel_format": "RGB8", "colour": True}, **ONLY_TOOLS | tools)
    assert result.verdict == verdict, result.detail
    assert verdict == Verdict.ACCEPT or "the mean colour is [82, 82, 82]" in result.detail


SIZE = {"name": "a", "nominal": 50, "plus": 1, "minus": 1}
BORE = SIZE | {"tool": "circle", "circle": [50, 50, 20], "unit": "px"}
ACROSS, DOWN = {"line": [10, 50, 30, 50]}, {"line": [50, 10, 50, 30]}
GAP = SIZE | {"tool": "distance", "unit": "px"}
CODE = {"tool": "code", "name": "a"}


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([BORE | {"minus": -0.1}], "tools[0].minus: "),
        ([BORE | {"plus": 0, "minus": 0}], "tools[0]: plus and minus are both 0"),
        ([BORE | {"nominal": 50, "plus": 51, "minus": 48}], "For 48 to 51, write plus: 1 and minus: 2"),
        ([BORE | {"circle": [50, 50, 2]}], "tools[0].circle[2]: "),
        ([BORE | {"minus": 50}], "a size of 0 would pass"),
        ([BORE | {"nominal": float("nan")}], "tools[0].nominal: "),
        ([BORE | {"unit": "mm"}], "a is measured in millimetres"),
        ([BORE | {"circle": [80, 50, 20]}], "covers x 50 to 110 and y 20 to 80, so it reaches outside the region"),
        ([BORE | {"x": {"nominal": 0, "plus": 1, "minus": 1}}, BORE | {"name": "a_x"}], "measurements are named 'a_x'"),
        ([GAP | {"between": [ACROSS, {"line": [70, 5, 90, 5]}]}], "tools[0].between: the edge search covers"),
        ([GAP | {"between": [ACROSS, {"line": [70, 5, 90]}]}], "tools[0].between[1].line"),
        ([GAP | {"between": [ACROSS, ACROSS]}], "the two searches are the same"),
        ([GAP | {"between": [ACROSS, DOWN]}], "must be about parallel"),
        ([SIZE | {"tool": "angle", "between": [ACROSS, DOWN]}], "drawn for an angle of 90 degrees"),
        ([{"tool": "count", "name": "a", "nominal": 4, "polarity": "dark", "diameter": [5, 4]}], "a smaller limit"),
        ([{"tool": "colour", "name": "a", "nominal": [1, 2, 3], "plus": 5}], "measures colour, but view top is grey"),
        ([CODE | {"pattern": "a)|(b"}], "not a regular expression"),
        ([CODE | {"is_serial": True}, CODE | {"is_serial": True, "name": "b"}], "a part has only one serial"),
    ],
)
def test_a_mistake_is_named_when_the_recipe_loads(tmp_path, tools, message):
    region = ONLY_TOOLS | {"steps": [{"step": "rectangle", "x": 0, "y": 0, "width": 100, "height": 100}]}
    with pytest.raises(InputError) as refused:
        load_recipe(write_recipe(tmp_path, region=region | {"tools": tools}))
    assert message in str(refused.value)
