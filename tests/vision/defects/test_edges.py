"""A defect that runs off the region has an unknown size, unless the part ends there or another picture shows it."""

import numpy as np
import pytest

from station.domain.result import Verdict
from station.recipe.schema import View
from station.vision.defects.edges import is_cut_off
from station.vision.defects.rule_set import EDGES
from station.vision.findings.finding import WHOLE_BOX, Finding
from station.vision.geometry.region_image import RegionImage
from station.vision.inspected_region import InspectedRegion
from tests.kit import plate
from tests.vision.defects.test_sizes import TASKS, judging

CROP = {"step": "rectangle", "x": 100, "y": 64, "width": 192, "height": 128}
CRACKS = {
    "left": (0, 120, 130, 3, 0),
    "top": (200, 0, 3, 94, 0),
    "right": (262, 120, 130, 3, 0),
    "bottom": (200, 162, 3, 94, 0),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("limits", [{"length_px": 80}, {"area_px": 250}])
def test_a_crack_that_leaves_a_crop_is_not_taken_for_a_short_one(tmp_path, task, limits):
    judge = judging(tmp_path, task, limits, steps=[CROP])
    for crack in CRACKS.values():
        result = judge(plate(400, 256, crack))
        assert result.verdict == Verdict.REJECT and "reaches the region's edge" in result.detail
        assert all(reading.measured >= reading.limit for reading in result.decision.readings)
    assert judge(plate(400, 256, (112, 120, 30, 3, 0))).verdict == Verdict.ACCEPT


@pytest.mark.parametrize("edge", EDGES)
def test_a_recipe_names_the_edges_at_which_a_defect_is_measured_as_seen(tmp_path, edge):
    judge = judging(tmp_path, "segmentation", {"length_px": 80}, steps=[CROP], measure_at_edges=[edge])
    assert [name for name in EDGES if judge(plate(400, 256, CRACKS[name])).verdict == Verdict.ACCEPT] == [edge]


def test_the_frames_edge_counts_and_so_does_a_faint_piece_that_reaches_it(tmp_path):
    judge = judging(tmp_path, "segmentation", {"length_px": 120})
    strong, faint = (30, 100, 30, 3, 0), (0, 100, 24, 3, 40)
    verdicts = [judge(plate(400, 256, *marks)).verdict for marks in ([strong], [faint], [strong, faint])]
    assert verdicts == [Verdict.ACCEPT, Verdict.ACCEPT, Verdict.REJECT]


def test_a_located_part_ends_at_its_own_edge_but_not_at_that_of_a_crop(tmp_path):
    frame = np.full((256, 400), 70, np.uint8)
    frame[48:208, 40:360] = plate(320, 160).clip(110)
    part = {"step": "part", "threshold": 90, "length_px": [300, 340], "width_px": [140, 180], "margin_px": 0}
    half = {"step": "rectangle", "x": 0, "y": 0, "width": 160, "height": 144}
    steps = [part | {"feed_angle": 0}, half, {"step": "resize", "width": 320}]
    judge = judging(tmp_path, "segmentation", {"length_px": 80}, steps=steps)
    for x, verdict in ((40, Verdict.ACCEPT), (185, Verdict.REJECT)):
        marked = frame.copy()
        marked[120:123, x : x + 30] = 0
        result = judge(marked)
        assert (result.verdict, len(result.defects)) == (verdict, 1)


@pytest.mark.parametrize(
    ("turn_lines", "y", "length", "cut_off"),
    [(None, 0, 30, True), (800, 0, 30, False), (800, 970, 30, False), (800, 0, 250, True), (800, 750, 250, True)],
)
def test_the_end_of_a_scan_counts_unless_the_next_turn_shows_that_place_again(turn_lines, y, length, cut_off):
    scan, regions = {"lines": 1000, "turn_lines": turn_lines}, [{"name": "body", "model": "own"}]
    view = View.model_validate(
        {"name": "a", "camera": "main", "exposure_us": 40, "line_scan": scan, "regions": regions}
    )
    finding, region_image = (
        Finding("pit", 1, (100, y, 3, length), WHOLE_BOX),
        RegionImage(np.zeros((1000, 200), np.uint8)),
    )
    assert is_cut_off(finding, InspectedRegion(view, "body", region_image, (200, 1000)), ()) == cut_off
