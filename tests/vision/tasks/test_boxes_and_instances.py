import cv2
import numpy as np
import pytest

from station.domain.reasons import Reason
from station.domain.result import Verdict
from tests.kit import plate
from tests.vision.toys import StandIn, dark_blobs, iou, painted, standing_in

TILES = {"size": 128, "overlap": 32}
FITS = [
    {},
    {"scale": 0.5},
    {"width": 150, "height": 200},
    {"width": 150, "height": 150, "fit": "letterbox"},
    {"width": 96, "height": 200, "fit": "tiles"},
]


def always(*rows, **more):
    """Rows of x0, y0, x1, y1, score and label."""
    table = np.array(rows, float).reshape(-1, 6)
    return lambda _: {"boxes": table[:, :4], "scores": table[:, 4], "labels": table[:, 5]} | more


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("task", ["boxes", "instances"])
def test_a_box_comes_back_in_the_frames_pixels(tmp_path, task, fit):
    steps = [{"step": "rectangle", "x": 20, "y": 10, "width": 300, "height": 100}]
    judge = standing_in(tmp_path, task, dark_blobs, {"input": fit}, steps=steps)
    (defect,) = judge(plate(400, 200, (100, 50, 80, 20, 10))).defects
    assert (defect.kind, defect.box, defect.score) == ("pit", (100, 50, 80, 20), 0.9)
    assert (judge(plate(400, 200)).verdict, judge(plate(400, 200)).score) == (Verdict.ACCEPT, 0)


def test_the_score_is_the_highest_even_when_nothing_is_reported(tmp_path):
    judge = standing_in(tmp_path, "boxes", always((5, 5, 9, 9, 0.1, 0), (20, 5, 29, 9, 0.3, 1)))
    assert (judge(plate()).score, judge(plate()).defects) == (0.3, ())


@pytest.mark.parametrize(("last", "verdict"), [(0.8, Verdict.REJECT), (0.1, Verdict.REWORK)])
def test_a_list_that_one_reworkable_defect_fills_may_hide_a_worse_one(tmp_path, last, verdict):
    rows = [*[(0, 0, 40, 40, 0.9, 1)] * 999, (0, 0, 40, 40, last, 1)]
    judge = standing_in(tmp_path, "boxes", always(*rows), rules=[{"class": "burr", "verdict": "rework"}])
    assert judge(plate()).verdict == verdict


def test_duplicates_go_within_a_class_only(tmp_path):
    rows = [(0, 0, 40, 40, 0.8, 0), (2, 0, 42, 40, 0.9, 0), (2, 0, 42, 40, 0.7, 1), (20, 0, 60, 40, 0.6, 0)]
    found = standing_in(tmp_path, "boxes", always(*rows))(plate()).defects
    assert [(defect.kind, defect.score) for defect in found] == [("pit", 0.9), ("burr", 0.7), ("pit", 0.6)]


def test_a_detectors_class_good_is_no_defect(tmp_path):
    answer = always((0, 0, 40, 40, 0.9, 0), (0, 0, 9, 9, 0.2, 1))
    result = standing_in(tmp_path, "boxes", answer, {"classes": ["good", "pit"]})(plate())
    assert (result.verdict, result.score) == (Verdict.ACCEPT, 0.2)


@pytest.mark.parametrize("box", [(10, 10, 30, 20), (10, 10, 10, 10), (250, 180, 300, 300), (-9, -9, -1, -1)])
def test_an_instance_with_an_empty_mask_or_box_still_rejects(tmp_path, box):
    result = standing_in(tmp_path, "instances", always((*box, 0.9, 0), masks=np.zeros((1, 8, 8))))(plate())
    assert (result.verdict, result.reason) == (Verdict.REJECT, Reason.NO_RULE)
    assert painted(result, plate()).sum() == result.defects[0].area_px >= 1


@pytest.mark.parametrize("task", ["boxes", "instances"])
def test_only_what_reaches_out_of_an_ignored_shape_counts(tmp_path, task):
    judge = standing_in(tmp_path, task, dark_blobs, steps=[{"step": "ignore", "rectangle": [0, 0, 100, 100]}])
    inside = judge(plate(256, 192, (20, 20, 30, 30, 0), (150, 20, 9, 9, 55)))
    assert (inside.verdict, inside.score) == (Verdict.ACCEPT, pytest.approx(0.45))
    assert [defect.box for defect in judge(plate(256, 192, (20, 20, 90, 10, 0))).defects] == [(100, 20, 10, 10)]


def test_an_instance_is_in_a_zone_by_its_mask_and_a_box_by_its_box(tmp_path):
    frame = cv2.line(plate(), (20, 20), (120, 120), 0, 5)
    region = {"zones": {"seat": {"rectangle": [90, 20, 30, 30]}}}
    region["rules"] = [{"class": "pit", "verdict": "reject", "zone": "seat"}, {"class": "pit", "verdict": "accept"}]
    assert standing_in(tmp_path, "boxes", dark_blobs, **region)(frame).verdict == Verdict.REJECT
    assert standing_in(tmp_path, "instances", dark_blobs, **region)(frame).verdict == Verdict.ACCEPT


@pytest.mark.parametrize("task", ["boxes", "instances"])
def test_defects_across_seams_are_found_once_and_whole(tmp_path, task):
    judge, random, sound = (
        standing_in(tmp_path, task, dark_blobs, tiles=TILES),
        np.random.default_rng(0),
        plate(400, 330),
    )
    for _ in range(40):
        frame, boxes = sound.copy(), []
        for top, bottom in ((5, 195), (210, 325)):
            start, end = random.integers((5, top), (395, bottom), (2, 2))
            end = start + (end - start) // random.choice([1, 1, 8])
            mark = cv2.line(np.zeros_like(frame), start.tolist(), end.tolist(), 1, 5)
            frame[mark > 0] = 0
            boxes.append(cv2.boundingRect(mark))
        result = judge(frame)
        found = sorted((defect.box for defect in result.defects), key=lambda box: box[1])
        assert len(found) == 2 and np.allclose(found, boxes, atol=int(task == "instances"))
        assert task == "boxes" or iou(painted(result, frame), frame == 0) > 0.85


def test_neighbours_across_one_seam_stay_two_and_a_faint_end_is_joined(tmp_path):
    frame = plate(224, 128, (20, 20, 190, 6, 0), (20, 28, 190, 6, 55), (20, 28, 20, 6, 0))
    found = standing_in(tmp_path, "boxes", dark_blobs, tiles=TILES)(frame).defects
    assert sorted(defect.box for defect in found) == [(20, 20, 190, 6), (20, 28, 190, 6)]


@pytest.mark.parametrize("tiles", [{}, TILES])
@pytest.mark.parametrize(("count", "reason"), [(100, Reason.OK), (101, Reason.TOO_MANY_DEFECTS)])
def test_too_many_tolerated_defects_reject(tmp_path, tiles, count, reason):
    rules = [{"class": "pit", "verdict": "reject", "area_px": 500}]
    frame = plate(256, 192, *[(5 + n % 12 * 20, 5 + n // 12 * 20, 3, 3, 0) for n in range(count)])
    result = standing_in(tmp_path, "boxes", dark_blobs, rules=rules, tiles=tiles)(frame)
    assert (result.reason, len(result.defects)) == (reason, 100)


@pytest.mark.parametrize(
    "wrong",
    [
        {"scores": [np.nan]},
        {"scores": [1.5]},
        {"scores": [-3.0]},
        {"scores": [0.1, 0.1]},
        {"labels": [2]},
        {"labels": [-1]},
        {"labels": [0.5]},
        {"boxes": [[0, 0, np.inf, 9]]},
        {"boxes": [[0, 0, 9]]},
        {"boxes": [[50, 50, 9, 9]], "scores": [0.9]},
        {"masks": np.ones((2, 4, 4))},
        {"masks": np.ones((1, 0, 0))},
        {"masks": np.full((1, 4, 4), -8.0)},
    ],
)
def test_a_wrong_output_is_a_fault(tmp_path, wrong):
    sound = always((0, 0, 9, 9, 0.1, 0), masks=np.ones((1, 4, 4)))
    result = standing_in(tmp_path, "instances", StandIn(lambda image: sound(image) | wrong, sound))(plate())
    assert (result.verdict, result.reason) == (Verdict.REJECT, Reason.MODEL_FAILED)
