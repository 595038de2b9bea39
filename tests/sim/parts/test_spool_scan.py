import math

import cv2
import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.domain.frame import Frame
from station.inspection.pipeline import Pipeline
from station.recipe.loading import find_recipe, load_recipe
from station.sim.parts.spool import DIAMETER, MM_PER_PIXEL
from station.sim.parts.spool_scan import LINES, LINES_PER_TURN, render_scan
from station.system.stopwatch import Stopwatch


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(load_recipe(find_recipe("spool-scan")), InferenceConfig(threads=1))


@pytest.fixture(scope="module")
def good():
    return render_scan(7)[0].frame


def judge(pipeline, frame):
    return pipeline.inspect({"surface": Frame(np.ascontiguousarray(frame).clip(0, 255).astype(np.uint8))}, Stopwatch())


def test_the_surface_comes_round_again_after_the_turn_that_the_calibration_gives(pipeline, good):
    (calibration,) = pipeline.loaded_recipe.calibrations.values()
    across, along = calibration.mm_per_pixel
    turn = round(math.pi * DIAMETER * across / along)
    rows = good.astype(float)
    differences = [np.abs(rows[lag : lag + 200] - rows[:200]).mean() for lag in range(turn - 20, turn + 21)]
    assert np.argmin(differences) == 20 and across == MM_PER_PIXEL != along


def test_a_scratch_on_the_seam_is_measured_whole(pipeline):
    (shot,) = next(shots for seed in range(99) if (shots := render_scan(seed, "scratch"))[0].mask[0].any())
    _, patches, boxes, _ = cv2.connectedComponentsWithStats(shot.mask)
    whole = patches[LINES_PER_TURN, shot.mask[0].argmax()]
    _, top, _, height, _ = boxes[whole]
    assert whole and top + height < LINES

    ends = np.argwhere(patches == whole) * (0.03, 0.02)
    found = [d for d in judge(pipeline, shot.frame).defects if d.box[1] < LINES_PER_TURN < d.box[1] + d.box[3]]
    assert [d.length_mm for d in found] == [pytest.approx(math.hypot(*np.ptp(ends, axis=0)), rel=0.15)]


def _noisy(frame):
    return frame + np.random.default_rng(0).normal(0, 1.7, frame.shape)


SPOILERS = {
    "dark": lambda frame: frame * 0.4,
    "no part": lambda frame: np.tile(frame[:, :40], 32),
    "out of focus": lambda frame: _noisy(cv2.GaussianBlur(frame, (0, 0), 1.5)),
    "not turning": lambda frame: _noisy(np.tile(frame[0], (LINES, 1))),
    "a blank strip": lambda frame: frame * (np.arange(LINES) // 16 != 50)[:, None],
    "one end out of view": lambda frame: np.pad(frame[:, 250:], ((0, 0), (0, 250)), constant_values=14),
    "too short": lambda frame: np.pad(np.delete(frame, np.s_[600:660], axis=1), ((0, 0), (30, 30)), mode="edge"),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_scan_that_cannot_be_judged_is_a_fault(pipeline, good, spoiler):
    result = judge(pipeline, SPOILERS[spoiler](good))
    assert result.reason.slug in ("dark", "no_part", "blurred", "empty", "torn")
