"""The brake cylinder's recipe sees the whole groove and nothing else, and measures it in true millimetres."""

import cv2
import numpy as np
import pytest

from station.domain.frame import frames_from_pixels
from station.domain.result import Verdict
from station.sim.parts.cylinder import DEFECTS, MM_PER_PIXEL, CylinderDefect, render_cylinder
from station.system.stopwatch import Stopwatch
from tests.sim.parts.shipped import judge_shots, pipeline_of

RECIPE = "brake-cylinder"
MID_SHOT = 37  # degrees from a shot's left side
MID_OVERLAP = 7


def region():
    return pipeline_of(RECIPE).loaded_recipe.recipe.views[0].regions[0]


def limit_of(kind):
    return next(rule.length_mm for rule in region().rules if rule.kind == kind)


def length_of(mask):
    corners = cv2.convexHull(cv2.findNonZero(mask)).reshape(-1, 2)
    return (np.linalg.norm(corners[:, None] - corners, axis=2).max() + 1) * MM_PER_PIXEL


@pytest.mark.parametrize("kind", DEFECTS)
def test_a_measured_length_is_at_most_3_percent_short_and_at_most_8_percent_over_the_boxs_diagonal(kind):
    lengths = (0.7, 1, 1.5, 2, 2.5, 3)
    shots = render_cylinder(
        3, [CylinderDefect(kind, mm, 60 * n + MID_SHOT, n / 2.5 - 1) for n, mm in enumerate(lengths)]
    )
    truth = [length_of(shot.mask) for shot in shots]
    diagonals = [np.hypot(*cv2.boundingRect(shot.mask)[2:]) * MM_PER_PIXEL for shot in shots]
    defects = [found for found in judge_shots(RECIPE, shots).defects if found.kind == kind]
    measured = [max(found.length_mm for found in defects if found.view == f"at-{60 * n}") for n in range(6)]
    assert truth == pytest.approx(lengths, rel=0.2)
    for length, true, diagonal in zip(measured, truth, diagonals, strict=True):
        assert 0.97 * true <= length <= 1.08 * diagonal
        assert kind != "sand_hole" or length <= 1.15 * true, "a round hole is measured by its outline, not by its box"


@pytest.mark.parametrize("kind", DEFECTS)
def test_defects_under_the_limit_are_seen_and_tolerated(kind):
    defects = [CylinderDefect(kind, 0.5 * limit_of(kind), 60 * n + MID_SHOT) for n in range(6)]
    result = judge_shots(RECIPE, render_cylinder(4, defects))
    assert result.verdict == Verdict.ACCEPT
    assert len({defect.view for defect in result.defects}) == 6


@pytest.mark.parametrize("kind", DEFECTS)
@pytest.mark.parametrize(("degrees", "offset"), [(MID_SHOT, -1), (120, 0), (2 * MID_OVERLAP, 1)])
def test_a_defect_over_the_limit_rejects_also_against_an_edge_or_across_a_shots_side(kind, degrees, offset):
    shots = render_cylinder(degrees, [CylinderDefect(kind, 1.25 * limit_of(kind), degrees, offset)])
    result = judge_shots(RECIPE, shots)
    assert result.verdict == Verdict.REJECT and result.detail.startswith(f"Rejected: {kind}")


def test_the_last_shot_overlaps_the_first():
    shots = render_cylinder(5, [CylinderDefect("sand_hole", 2, MID_OVERLAP)])
    assert [shot.mask.any() for shot in shots] == [True, False, False, False, False, True]
    assert length_of(shots[0].mask) == length_of(shots[-1].mask)
    assert {defect.view for defect in judge_shots(RECIPE, shots).defects} == {"at-0", "at-300"}


def test_marks_on_the_wall_would_reject_if_they_lay_in_the_groove():
    shots = render_cylinder(6)
    assert judge_shots(RECIPE, shots).verdict == Verdict.ACCEPT
    for shot in shots:
        shot.frame[310:490] = shot.frame[20:200] * 1.4
    assert judge_shots(RECIPE, shots).defects


@pytest.mark.parametrize("kind", DEFECTS)
def test_no_defect_just_over_the_limit_is_accepted(kind):
    shots = render_cylinder(
        7, [CylinderDefect(kind, 1.08 * limit_of(kind), 60 * n + MID_SHOT, n / 2.5 - 1) for n in range(6)]
    )
    over = [n for n, shot in enumerate(shots) if length_of(shot.mask) >= limit_of(kind)]
    frames = {f"at-{60 * n}": shot.frame for n, shot in enumerate(shots)}
    assert {
        pipeline_of(RECIPE).inspect(frames_from_pixels(frames), Stopwatch(), slice(n, n + 1)).decision.by for n in over
    } == {"rule"}
