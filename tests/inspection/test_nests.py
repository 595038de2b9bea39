import re

import cv2
import numpy as np
import pytest

from station.config import InferenceConfig
from station.domain import InputError, Reason, Verdict, frames_from_pixels
from station.inspection import Pipeline, compress_frame
from station.line.workers.inference_pool import InferencePool
from station.line.workers.worker import Worker
from station.quality.perturbations import shifted
from station.recipe import load_recipe
from station.system import Stopwatch
from tests.kit import ONLY_TOOLS, plate, region_of, view_of, write_recipe
from tests.trays import FIXED, INSIDE, LOCATOR, NESTS, part, tray, write_tray_recipe

GOOD, PIT, BURR = part(), part((40, 30, 8, 8, 20)), part((40, 30, 8, 8, 240))
EITHER_WAY = pytest.mark.parametrize(
    "steps", [[FIXED], [LOCATOR | {"feed_angle": 0}, INSIDE]], ids=["fixed", "located"]
)


def inspect(recipe, top, **others):
    pipeline = Pipeline(load_recipe(recipe), InferenceConfig(threads=1))
    return pipeline.inspect(frames_from_pixels({"top": top, **others}), Stopwatch())


def reasons(result):
    return [position.result.reason.slug for position in result.positions]


@EITHER_WAY
def test_each_nest_gets_its_own_verdict_and_an_empty_one_erases_nothing(tmp_path, steps):
    result = inspect(write_tray_recipe(tmp_path, steps), tray(None, GOOD, PIT, BURR))
    assert [(each.number, each.name, each.result.verdict.slug, each.is_empty) for each in result.positions] == [
        (1, "A1", "reject", True),
        (2, "A2", "accept", False),
        (3, "B1", "reject", False),
        (4, "B2", "rework", False),
    ]
    assert (result.verdict, result.reason, len(result.defects)) == (Verdict.REJECT, Reason.DEFECT, 2)
    assert result.detail.startswith("Position B1: ")
    x, y, *_ = result.positions[2].result.defects[0].box
    assert abs(x - 73) <= 2 and abs(y - 193) <= 2


@EITHER_WAY
def test_the_tray_is_accepted_only_if_every_nest_holds_a_good_part(tmp_path, steps):
    recipe = write_tray_recipe(tmp_path, steps)
    assert inspect(recipe, tray(GOOD, GOOD, GOOD, GOOD)).verdict == Verdict.ACCEPT
    result = inspect(recipe, tray(BURR, GOOD, GOOD, None))
    assert (result.verdict, result.reason) == (Verdict.REJECT, Reason.EMPTY_NEST)


@pytest.mark.parametrize(("gain", "shift"), [(1, 0), (0.7, 0), (1.4, 0), (1, 6), (0.8, -5)])
def test_an_empty_nest_is_not_accepted_by_a_tool_that_would_pass_it(tmp_path, gain, shift):
    anything = ONLY_TOOLS | {"tools": [ONLY_TOOLS["tools"][0] | {"minus": 125}]}
    frame = cv2.convertScaleAbs(shifted(tray(seed=1), shift, shift), alpha=gain)
    assert reasons(inspect(write_tray_recipe(tmp_path, [], anything), frame)) == ["empty_nest"] * 4


@pytest.mark.parametrize("content", [plate(50, 74), plate(14, 14), plate(150, 74), np.full((74, 104), 8)])
def test_something_unrecognised_is_a_bad_part_and_not_an_empty_nest(tmp_path, content):
    result = inspect(write_tray_recipe(tmp_path, [LOCATOR]), tray(content, None, content, content))
    assert reasons(result) == ["wrong_part", "empty_nest", "wrong_part", "wrong_part"]
    assert not result.reason.is_fault


@EITHER_WAY
@pytest.mark.parametrize("contents", [(), (GOOD,) * 4, (GOOD, None, GOOD)], ids=["empty", "full", "mixed"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame // 12,
        lambda frame: frame * 0,
        lambda frame: frame * 0 + 255,
        lambda frame: frame * 0 + 45,
        lambda frame: np.random.default_rng(0).normal(45, 2, frame.shape).astype(np.uint8),
        lambda frame: np.vstack([frame[:135], frame[135:] * 0]),
    ],
    ids=["dark", "black", "white", "flat", "noise", "torn"],
)
def test_a_bad_picture_is_a_fault_of_the_station(tmp_path, steps, contents, spoil):
    result = inspect(write_tray_recipe(tmp_path, steps), spoil(tray(*contents)))
    assert result.reason.is_fault
    assert all(each.result.reason.is_fault for each in result.positions[2:])


def test_a_fault_in_one_nest_leaves_the_others_their_results(tmp_path):
    result = inspect(write_tray_recipe(tmp_path), tray(PIT, np.full((74, 104), 255), GOOD, None))
    assert reasons(result) == ["defect", "saturated", "ok", "empty_nest"]
    assert (result.reason, result.score, len(result.defects)) == (Reason.SATURATED, None, 1)


def test_a_part_outside_the_nests_keeps_the_tray_from_being_accepted(tmp_path):
    three = {"places": NESTS["places"][:3]}
    recipe = write_tray_recipe(tmp_path, nests=three)
    result = inspect(recipe, tray(GOOD, PIT, BURR, GOOD))
    assert reasons(result) == ["extra_part", "defect", "extra_part"] and len(result.defects) == 2
    assert re.search(r"outside the nests, at x 24\d and y (19|20)\d", result.detail)
    for gain, shift, speck in ((0.8, 6, None), (1.3, -6, plate(12, 12))):
        frame = cv2.convertScaleAbs(shifted(tray(GOOD, GOOD, GOOD, speck), shift, shift), alpha=gain)
        load_recipe(recipe).recipe.views[0].nests.require_nothing_outside(frame)
    area = {"tray_area": {"rectangle": [0, 0, 330, 135]}}
    assert inspect(write_tray_recipe(tmp_path, nests=three | area), tray(*[GOOD] * 4)).verdict == Verdict.ACCEPT


def test_the_compressed_image_of_a_tray_keeps_the_detail_of_every_part(tmp_path):
    recipe, frame = write_tray_recipe(tmp_path), tray(PIT, GOOD, GOOD, GOOD)
    stored = compress_frame(frame, load_recipe(recipe).recipe.views[0], inspect(recipe, frame).image_metrics, 95)
    assert cv2.absdiff(cv2.imdecode(np.frombuffer(stored.data, np.uint8), cv2.IMREAD_GRAYSCALE), frame).max() < 25


def test_a_fault_in_one_region_keeps_the_defects_of_the_other_regions(tmp_path):
    regions = [region_of(name=f"nest{n}", steps=[FIXED | {"x": 37 + 160 * n, "y": 37}]) for n in range(2)]
    recipe = write_recipe(tmp_path, view={"regions": regions})
    for contents, faulty in (((PIT, None), "nest1"), ((None, PIT), "nest0")):
        result = inspect(recipe, tray(*contents))
        assert result.reason.is_fault and (result.decision.region, result.positions) == (faulty, ())
        assert [defect.kind for defect in result.defects] == ["pit"]


def test_views_share_a_nest_by_its_name_and_must_agree_that_it_is_empty(tmp_path):
    places = [NESTS["places"][1], NESTS["places"][2], NESTS["places"][0], NESTS["places"][3] | {"name": "C1"}]
    side = view_of({"steps": [FIXED]}, name="side", exposure_us=200, nests=NESTS | {"places": places})
    recipe = write_tray_recipe(tmp_path, views=[view_of({"steps": [FIXED]}, nests=NESTS), side])
    result = inspect(recipe, tray(GOOD, None, None, GOOD), side=tray(PIT, None, GOOD, BURR))
    assert [each.name for each in result.positions] == ["A1", "A2", "B1", "B2", "C1"]
    assert reasons(result) == ["defect", "empty_nest", "wrong_part", "ok", "defect"]
    assert load_recipe(recipe).recipe.max_positions == 5


def test_two_threads_give_the_results_of_one(tmp_path):
    recipe = write_tray_recipe(tmp_path)
    (second := Worker("second")).start()
    pool = InferencePool(load_recipe(recipe), InferenceConfig(threads=2)).open()
    choices, rng = [GOOD, GOOD, PIT, BURR, None, np.full((74, 104), 255)], np.random.default_rng(0)
    single = Pipeline(load_recipe(recipe), InferenceConfig(threads=1))
    assert pool.has_halves
    for _ in range(20):
        frames = frames_from_pixels({"top": tray(*(choices[n] for n in rng.integers(6, size=4)))})
        split, whole = pool.inspect_on_all_cores(frames, Stopwatch(), second), single.inspect(frames, Stopwatch())
        assert (split.as_json(), split.image_metrics) == (whole.as_json(), whole.image_metrics)
    assert second.stop(20)


@pytest.mark.parametrize(
    ("nests", "message"),
    [
        ({"width": 200}, r"nest A2 ends at \(370, 130\), which is outside empty-tray of 330x270 px"),
        ({"places": [NESTS["places"][0]] * 2}, "two nests are named 'A1'"),
        ({"places": [NESTS["places"][0], {"name": "X", "x": 20, "y": 20}]}, "overlap by more than half"),
        ({"tray_area": {"circle": [10, 10, 50]}}, "tray_area reaches outside"),
        ({"empty_image": "missing"}, "there is no file 'missing'"),
    ],
)
def test_nests_that_cannot_work_are_refused_when_the_recipe_loads(tmp_path, nests, message):
    with pytest.raises(InputError, match=message):
        load_recipe(write_tray_recipe(tmp_path, nests=nests))


def test_a_frame_of_another_size_is_a_fault(tmp_path):
    assert inspect(write_tray_recipe(tmp_path), tray(GOOD)[:-2]).reason == Reason.FRAME_MISMATCH


def test_a_tool_outside_the_nest_is_refused_when_the_recipe_loads(tmp_path):
    tool = ONLY_TOOLS["tools"][0] | {"area": {"rectangle": [100, 0, 60, 60]}}
    with pytest.raises(InputError, match="outside the region, which is 150x120 px"):
        load_recipe(write_tray_recipe(tmp_path, [], ONLY_TOOLS | {"tools": [tool]}))
