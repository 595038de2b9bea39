"""The tool `brightness`, and with it the way of any measurement from the recipe to the verdict."""

import cv2
import pytest

from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import Decision, Verdict
from station.recipe.loading import load_recipe
from tests.kit import ONLY_TOOLS, SEAT, json_lines, judge, plate, station, write_recipe
from tests.vision.locators.test_pose import FIND, shot


def seat(grey, *marks):
    return plate(256, 192, (20, 20, 30, 30, grey), *marks)


@pytest.mark.parametrize(
    ("grey", "verdict", "detail"),
    [
        (110, Verdict.ACCEPT, ""),
        (145, Verdict.ACCEPT, ""),
        (146, Verdict.REWORK, "Sent to rework: seat in face measures 146 grey, upper limit 145"),
        (109, Verdict.REJECT, "Rejected: seat in face measures 109 grey, lower limit 110"),
    ],
)
@pytest.mark.parametrize("region", [ONLY_TOOLS, {"tools": [SEAT]}])
def test_too_bright_is_reworked_and_too_dark_is_rejected(tmp_path, region, grey, verdict, detail):
    result = judge(tmp_path, seat(grey), **region)
    assert (result.verdict, result.detail, result.score) == (verdict, detail, 0)
    assert [(each.name, each.value, each.ok) for each in result.measurements] == [("seat", grey, not detail)]


def test_out_of_tolerance_is_a_bad_part_with_a_decision_that_can_be_stored(tmp_path):
    result = judge(tmp_path, seat(100), **ONLY_TOOLS)
    assert result.reason == Reason.OUT_OF_TOLERANCE and not result.reason.is_fault
    decision = Decision.from_text(result.decision.as_text())
    assert (decision.by, decision.view, decision.region) == ("measurement", "top", "face")
    assert (decision.stated, decision.readings[0].limit) == ("seat: 110 to 145 grey", 110)


def test_the_worst_tool_decides_and_the_findings_of_all_are_kept(tmp_path):
    pit, burr = (100, 100, 10, 10, 0), (100, 100, 10, 10, 255)
    for frame, reason in ((seat(160, pit), Reason.DEFECT), (seat(100, burr), Reason.OUT_OF_TOLERANCE)):
        result = judge(tmp_path, frame, tools=[SEAT])
        assert (result.verdict, result.reason) == (Verdict.REJECT, reason)
        assert len(result.defects) == len(result.measurements) == 1


def test_ignored_pixels_do_not_count_and_an_area_with_almost_none_left_is_a_fault(tmp_path):
    frame = seat(125, (20, 20, 15, 30, 190))
    half = judge(tmp_path, frame, **ONLY_TOOLS, steps=[{"step": "ignore", "rectangle": [20, 20, 15, 30]}])
    assert (half.verdict, half.measurements[0].value) == (Verdict.ACCEPT, 125)
    for width in (49, 60):
        hidden = judge(tmp_path, frame, **ONLY_TOOLS, steps=[{"step": "ignore", "rectangle": [0, 0, width, 60]}])
        assert (hidden.verdict, hidden.reason) == (Verdict.REJECT, Reason.FRAME_MISMATCH)
        assert "left to measure" in hidden.detail


def test_an_area_outside_a_frame_is_a_fault(tmp_path):
    assert judge(tmp_path, plate(40, 192), **ONLY_TOOLS).reason == Reason.FRAME_MISMATCH


@pytest.mark.parametrize("degrees", [0, 37, 180])
def test_a_part_with_two_like_ends_must_pass_at_both(tmp_path, degrees):
    region = ONLY_TOOLS | {"steps": [FIND], "tools": [SEAT | {"area": {"circle": [30, 40, 4]}}]}
    assert judge(tmp_path, shot("bar", degrees), **region).verdict == Verdict.ACCEPT
    for spot in ((90, 160), (230, 160)):
        result = judge(tmp_path, shot("bar", degrees, spot, 40), **region)
        assert (result.reason, [each.ok for each in result.measurements]) == (Reason.OUT_OF_TOLERANCE, [False])


def test_an_area_on_a_round_part_is_a_fault_because_it_could_lie_anywhere(tmp_path):
    region = ONLY_TOOLS | {"steps": [FIND]}
    result = judge(tmp_path, shot("disc", 0), **region)
    assert (result.reason, result.decision.region) == (Reason.FRAME_MISMATCH, "face") and "feed_angle" in result.detail
    whole = judge(tmp_path, shot("disc", 0), **region | {"tools": [SEAT | {"area": None, "minus": 40}]})
    assert whole.verdict == Verdict.ACCEPT


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ({"tools": []}, "nothing inspects this region"),
        ({"rules": [{"class": "pit", "verdict": "reject"}]}, "rules needs a model"),
        ({"anomaly": {"model": "toy", "threshold": 0.5}}, "anomaly needs a model"),
        ({"tools": [SEAT, SEAT]}, "two tools are named 'seat'"),
        ({"tools": [SEAT | {"minus": -1}]}, "tools[0].minus: "),
        ({"tools": [SEAT | {"if_over": "accept"}]}, "tools[0].if_over: "),
        ({"tools": [SEAT | {"tool": "caliper"}]}, "brightness"),
        ({"steps": [{"step": "resize", "width": 40, "height": 40}]}, "tools[0].area: the area reaches outside"),
    ],
)
def test_a_region_that_could_not_be_inspected_does_not_load(tmp_path, region, message):
    with pytest.raises(InputError) as refused:
        load_recipe(write_recipe(tmp_path, region=ONLY_TOOLS | region))
    assert message in str(refused.value)


def test_inspect_prints_the_measurements(tmp_path):
    recipe = write_recipe(tmp_path, region=ONLY_TOOLS)
    for kind, grey in (("good", 125), ("dark", 90)):
        (tmp_path / "images" / kind).mkdir(parents=True)
        cv2.imwrite(str(tmp_path / "images" / kind / "a.png"), seat(grey))
    dark, good = json_lines(station("inspect", tmp_path / "images", "--recipe", recipe, "--json"))
    assert {"name": "seat", "value": 125, "unit": "grey", "ok": True}.items() <= good["measurements"][0].items()
    assert (dark["reason"], dark["fault"], dark["measurements"][0]["ok"]) == ("out_of_tolerance", False, False)
