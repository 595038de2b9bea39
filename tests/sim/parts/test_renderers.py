"""Castings, brake cylinders and tiles: their pictures and masks, and what their shipped recipes make of them."""

from functools import cache

import cv2
import numpy as np
import pytest

from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.sim.parts import casting, cylinder
from station.sim.parts.rendered_set import RENDERERS
from tests.sim.parts.shipped import judge_frames, judge_shots, pipeline_of

RECIPES = ("brake-cylinder", "casting", "magnetic-tile")
DEFECTS = [(recipe, defect) for recipe in RECIPES for defect in RENDERERS[recipe].defects]
REWORKED = ("burr", "uneven")
# The tile model, which knows only photographs, takes the dark brink of about half of the rendered chips for a crack.
NAMES = {"break": {"break", "crack"}}


@cache
def good(recipe):
    return RENDERERS[recipe].render(7, None)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_seed_fixes_the_picture(recipe):
    renderer = RENDERERS[recipe]
    first, again, other = (renderer.render(seed, renderer.defects[0])[0].frame for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(("recipe", "module"), [("casting", casting), ("brake-cylinder", cylinder)])
def test_the_calibration_is_the_renderers(recipe, module):
    (calibration,) = pipeline_of(recipe).loaded_recipe.calibrations.values()
    assert (calibration.width, calibration.height) == module.FRAME_SIZE
    assert calibration.mm_per_pixel == (module.MM_PER_PIXEL, module.MM_PER_PIXEL)


@pytest.mark.parametrize(("recipe", "defect"), DEFECTS)
def test_the_mask_marks_where_the_part_differs_from_its_good_twin(recipe, defect):
    shots = RENDERERS[recipe].render(7, defect)
    mask = np.stack([shot.mask for shot in shots])
    change = np.stack([cv2.absdiff(shot.frame, twin.frame) for shot, twin in zip(shots, good(recipe), strict=True)])
    assert mask.dtype == change.dtype == np.uint8 and mask.shape == change.shape
    assert mask.max() == 255 and change[mask > 0].mean() > 10
    assert (mask[change > 25] > 0).mean() > 0.85


@pytest.mark.parametrize("recipe", RECIPES)
def test_good_parts_are_accepted(recipe):
    for seed in range(4):
        shots = RENDERERS[recipe].render(seed, None)
        assert not any(shot.mask.any() for shot in shots)
        assert judge_shots(recipe, shots).verdict == Verdict.ACCEPT


@pytest.mark.parametrize(("recipe", "defect"), DEFECTS)
def test_a_defect_is_named_and_gets_its_verdict(recipe, defect):
    for seed in range(2):
        result = judge_shots(recipe, RENDERERS[recipe].render(seed, defect))
        assert result.verdict == (Verdict.REWORK if defect in REWORKED else Verdict.REJECT)
        assert result.reason == Reason.DEFECT
        assert NAMES.get(defect, {defect}) & {found.kind for found in result.defects}


@pytest.mark.parametrize("scrap", ["hole", "scratch"])
def test_a_burr_does_not_send_a_scrap_casting_to_rework(scrap):
    verdicts = {judge_shots("casting", [casting.render_casting(seed, ("burr", scrap))]).verdict for seed in range(10)}
    assert verdicts == {Verdict.REJECT}


def _rows_lost(frame, first, count):
    rows = np.arange(len(frame))[:, None]
    return frame * ((rows < first) | (rows >= first + count))


def _without_the_part(frame):
    """Only what lies along the top of the picture: the belt, or the plain wall of the bore."""
    return np.resize(np.vstack([frame[:20], frame[19::-1]]), frame.shape)


SPOILERS = {
    "dark": lambda frame: frame // 3,
    "empty": lambda frame: np.random.default_rng(0).normal(110, 2, frame.shape).astype(np.uint8),
    "out of focus": lambda frame: cv2.GaussianBlur(frame, (0, 0), 4),
    "moving": lambda frame: cv2.blur(frame, (15, 1)),
    "half lost": lambda frame: _rows_lost(frame, len(frame) // 2, len(frame)),
    "a strip lost": lambda frame: _rows_lost(frame, len(frame) // 2, 12),
    "no part": _without_the_part,
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("recipe", ["brake-cylinder", "casting"])
def test_one_picture_that_cannot_be_judged_is_a_fault(recipe, spoiler):
    *others, last = (shot.frame for shot in good(recipe))
    result = judge_frames(recipe, [*others, SPOILERS[spoiler](last)])
    assert result.verdict == Verdict.REJECT and Reason.DARK <= result.reason <= Reason.EXTRA_PART
