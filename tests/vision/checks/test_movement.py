"""A part that did not turn between its views, or slipped during its scan, must not be accepted."""

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from station.config.cameras import LineScan
from station.config.station_file import InferenceConfig
from station.domain.frame import Frame, frames_from_pixels
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.recipe.loading import find_recipe, load_recipe
from station.sim.parts.cylinder import render_cylinder
from station.sim.parts.spool_scan import LINES, render_scan
from station.system.stopwatch import Stopwatch
from tests.kit import judge, plate, region_of, view_of, write_recipe

ONE_THREAD = InferenceConfig(threads=1)


def shot_again(frame, noise=2, gain=1, right=0, down=0, seed=0):
    move = np.array([[1, 0, right], [0, 1, down]], float)
    moved = cv2.warpAffine(frame.astype(np.float32), move, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    noisy = gain * moved + noise * np.random.default_rng(seed).standard_normal(frame.shape, np.float32)
    return noisy.round().clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def cylinder():
    pipeline = Pipeline(load_recipe(find_recipe("brake-cylinder")), ONE_THREAD)
    views = [view.name for view in pipeline.loaded_recipe.recipe.views]

    def inspect(frames):
        return pipeline.inspect(frames_from_pixels(dict(zip(views, frames, strict=True))), Stopwatch())

    return inspect, [shot.frame for shot in render_cylinder(41)]


@pytest.mark.slow
@pytest.mark.parametrize("change", [{"noise": 0}, {}, {"gain": 0.9}, {"right": 3.5, "down": -12}, {"right": -14}])
def test_a_cylinder_is_a_fault_if_all_or_two_of_its_views_show_one_place(cylinder, change):
    inspect, frames = cylinder
    assert inspect(frames).verdict == Verdict.ACCEPT
    still = inspect([frames[0], *(shot_again(frames[0], **change, seed=n) for n in range(5))])
    assert (still.verdict, still.reason) == (Verdict.REJECT, Reason.PART_NOT_MOVED)
    two = inspect([*frames[:4], shot_again(frames[1], **change), frames[5]])
    assert (two.reason, two.detail) == (Reason.PART_NOT_MOVED, "The views at-60 and at-240 show the same place.")


def reason_for(folder, first, second, views):
    pipeline = Pipeline(load_recipe(write_recipe(folder, views=views)), ONE_THREAD)
    return pipeline.inspect(frames_from_pixels({"top": first, "next": second}), Stopwatch()).reason


def crop(x, name="face"):
    return region_of(name=name, steps=[{"step": "rectangle", "x": x, "y": 0, "width": 128, "height": 192}])


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ({}, Reason.PART_NOT_MOVED),
        ({"regions": [region_of(name="other", threshold=0.3), crop(0)]}, Reason.PART_NOT_MOVED),
        ({"exposure_us": 200}, Reason.OK),
        ({"gain_db": 6}, Reason.OK),
        ({"camera": "side"}, Reason.OK),
        ({"lights": [{"controller": "ring", "channel": 2, "intensity": 50}]}, Reason.OK),
        ({"regions": [crop(128)]}, Reason.OK),
    ],
)
def test_only_views_that_are_shot_and_cut_alike_must_differ(tmp_path, second, reason):
    assert reason_for(tmp_path, plate(), shot_again(plate()), [view_of(), view_of(name="next", **second)]) == reason


def test_a_fixture_that_stands_still_does_not_hide_that_the_part_turned(tmp_path):
    turned = shot_again(plate())
    turned[60:130, 150:220] = plate(70, 70, seed=1)
    for regions in ([region_of()], [crop(0, "fixture"), crop(128)]):
        views = [view_of(regions=regions), view_of(name="next", regions=regions)]
        assert reason_for(tmp_path, plate(), turned, views) == Reason.OK


def test_movement_in_an_ignored_area_does_not_count(tmp_path):
    moved, region = shot_again(plate()), {"steps": [{"step": "ignore", "rectangle": [150, 60, 70, 70]}]}
    moved[60:130, 150:220] = plate(70, 70, seed=1)
    views = [view_of(region), view_of(region, name="next")]
    assert reason_for(tmp_path, plate(), moved, views) == Reason.PART_NOT_MOVED


def slipping(frame, start, lines, speed):
    """For those lines, the part moves at that share of its speed. Each line gets noise of its own."""
    speeds = np.ones(len(frame))
    speeds[start : start + lines] = speed
    return shot_again(frame[(np.cumsum(speeds) - speeds[0]).astype(int)], noise=1)


@pytest.fixture(scope="module")
def spool():
    pipeline = Pipeline(load_recipe(find_recipe("spool-scan")), ONE_THREAD)
    return lambda *slip: pipeline.inspect({"surface": Frame(slipping(render_scan(7)[0].frame, *slip))}, Stopwatch())


def test_a_spool_that_turns_is_accepted(spool):
    assert spool(0, 0, 1).verdict == Verdict.ACCEPT


@pytest.mark.parametrize("slip", [(600, 60, 0), (0, 300, 0), (1400, 136, 0), (500, 200, 0.7), (0, LINES, 0.9)])
def test_a_spool_that_stops_or_slows_for_part_of_its_scan_is_a_fault(spool, slip):
    assert spool(*slip).reason == Reason.PART_NOT_MOVED


def test_any_line_scan_tells_a_standstill_from_a_plain_stretch(tmp_path):
    view, frame = {"line_scan": {"lines": 400}}, plate(256, 400)
    stopped = judge(tmp_path, slipping(frame, 160, 100, 0), view)
    assert (stopped.reason, stopped.detail) == (Reason.PART_NOT_MOVED, "The part stood still from about scan line 160.")
    frame[160:260] = np.repeat([100, 150, 100, 150], 64)
    assert judge(tmp_path, shot_again(frame), view).verdict == Verdict.ACCEPT


def test_a_pattern_that_repeats_along_the_scan_is_no_standstill(tmp_path):
    frame = plate(256, 400)
    frame[160:320] = np.tile(frame[:16], (10, 1))
    assert judge(tmp_path, shot_again(frame, noise=1), {"line_scan": {"lines": 400}}).verdict == Verdict.ACCEPT


def test_a_scan_must_be_longer_than_its_turn():
    with pytest.raises(ValidationError, match="at least 32 more"):
        LineScan(lines=1280, turn_lines=1273)
