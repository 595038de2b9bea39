"""A rule on size stops a defect that the model finds in pieces, or measures too short."""

import time

import cv2
import numpy as np
import pytest

from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from tests.kit import plate
from tests.vision.toys import dark_blobs, darkness, painted, standing_in

TASKS = ["segmentation", "anomaly", "boxes", "instances"]
TILES = {"size": 128, "overlap": 32}
SOUND = plate(400, 256)
BURR = 5
"""A mark of this grey is a burr, and one of any other a pit."""


def answer_of(task):
    def patches(image):
        return darkness(1)(image) | {"classes": np.stack([image != BURR, image == BURR]).astype(np.float32)}

    def objects(image):
        found = dark_blobs(image)
        return found | {"labels": np.isclose(found["scores"], 1 - BURR / 100).astype(int)}

    return {"segmentation": patches, "anomaly": darkness(2)}.get(task, objects)


def judging(folder, task, limits, *, answer=None, manifest=None, **region):
    kinds = ["anomaly"] if task == "anomaly" else ["pit", "burr"]
    rules = [{"class": kind, "verdict": "reject", **limits} for kind in kinds]
    return standing_in(folder, task, answer or answer_of(task), manifest, rules=rules, **region)


def dashed(piece, gap, path="straight", greys=(0,), frame=SOUND, y=100):
    """A crack of 360 px."""
    along = np.arange(360)
    x, y = {
        "straight": (20 + along, y + 0 * along),
        "slanted": (20 + along * 0.8, 20 + along * 0.6),
        "curved": (200 + 110 * np.cos(along / 110), 100 + 110 * np.sin(along / 110)),
    }[path]
    frame, points = frame.copy(), np.column_stack([x, y]).astype(np.int32)
    for n, start in enumerate(range(0, 361 - piece, piece + gap)):
        cv2.polylines(frame, [points[start : start + piece]], False, greys[n % len(greys)], 2)
    return frame


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("tiles", [{}, TILES])
def test_a_crack_in_pieces_is_measured_as_a_whole(tmp_path, task, tiles):
    judge = judging(tmp_path, task, {"length_px": 200}, tiles=tiles)
    for path in ("straight", "slanted", "curved"):
        for piece, gap in ((43, 6), (4, 12), (30, 30)):
            frame = dashed(piece, gap, path)
            result = judge(frame)
            (whole,) = result.defects
            assert result.reason == Reason.DEFECT and result.decision.is_by(whole), (path, piece, gap)
            assert whole.length_px > 200 and painted(result, frame)[frame == 0].mean() > 0.9


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("path", ["straight", "slanted", "curved"])
def test_a_line_is_joined_over_gaps_longer_than_its_pieces(tmp_path, task, path):
    assert judging(tmp_path, task, {"length_px": 200})(dashed(30, 55, path)).verdict == Verdict.REJECT


@pytest.mark.parametrize("task", TASKS)
def test_the_area_is_that_of_all_pieces_without_their_gaps(tmp_path, task):
    frame = plate(400, 256, *[(20 + 30 * n, 100, 20, 20, 0) for n in range(5)])
    assert judging(tmp_path, task, {"area_px": 2000})(frame).defects[0].area_px == pytest.approx(2000, rel=0.01)
    assert judging(tmp_path, task, {"area_px": 4200})(frame).verdict == Verdict.ACCEPT


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("greys", [(0, BURR), (0, 40, 40, 40, 40, 40, 40, 40)])
def test_pieces_of_another_class_or_a_low_score_are_joined(tmp_path, task, greys):
    if task in ("boxes", "instances"):
        greys = [grey + 19 * (grey == 40) for grey in greys]
    assert judging(tmp_path, task, {"length_px": 300})(dashed(20, 14, greys=greys)).reason == Reason.DEFECT


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "marks",
    [
        [(20 + 40 * n, 100, 10, 10, 0) for n in range(9)],
        [(100, 20 + 24 * n, 50, 2, 0) for n in range(9)],
        [(20, 100, 70, 2, 0), (130, 100, 4, 4, 0)],
    ],
)
def test_separate_marks_stay_separate(tmp_path, task, marks):
    result = judging(tmp_path, task, {"length_px": 110})(plate(400, 256, *marks))
    assert (result.verdict, len(result.defects)) == (Verdict.ACCEPT, len(marks))


@pytest.mark.parametrize("task", TASKS)
def test_joining_never_lowers_a_count(tmp_path, task):
    two_long = plate(400, 256, (20, 20, 100, 4, 0), (126, 20, 100, 4, 0))
    for limits in ({"count": 2}, {"count": 2, "length_px": 90}):
        assert judging(tmp_path, task, limits)(two_long).verdict == Verdict.REJECT
    three = judging(tmp_path, task, {"count": 3, "length_px": 90})
    assert [three(frame).verdict for frame in (two_long, dashed(20, 8))] == [Verdict.ACCEPT] * 2
    assert three(dashed(20, 8, frame=two_long)).verdict == Verdict.REJECT


@pytest.mark.parametrize("task", TASKS)
def test_a_hundred_specks_take_a_bounded_time(tmp_path, task):
    judge = judging(tmp_path, task, {"length_px": 2000})
    frame = plate(400, 256, *[(20 + n % 10 * 14, 20 + n // 10 * 14, 4, 4, 0) for n in range(100)])
    start = time.thread_time()
    result = judge(frame)
    assert time.thread_time() - start < 0.5
    assert (result.verdict, len(result.defects)) == (Verdict.ACCEPT, 100)


def shrunk(share):
    def answer(image):
        found = dark_blobs(image)
        corners = found["boxes"].reshape(-1, 2, 2)
        middle = corners.mean(1, keepdims=True)
        return found | {"boxes": (middle + share * (corners - middle)).reshape(-1, 4)}

    return answer


@pytest.mark.parametrize("task", ["boxes", "instances"])
@pytest.mark.parametrize("limits", [{"length_px": 141}, {"area_px": 10_000}])
def test_a_rule_allows_for_a_box_that_is_too_small(tmp_path, task, limits):
    def answer(image):
        found = shrunk(0.72)(image)
        return found | {"masks": np.ones_like(found["masks"])}

    judge = judging(tmp_path, task, limits, answer=answer)
    # The mark is hollow, so that the image does not correct the box.
    result = judge(plate(400, 256, (100, 60, 100, 100, 0), (102, 62, 96, 96, 125)))
    size = result.decision.readings[1]
    assert result.reason == Reason.DEFECT and "measuring error" in result.detail
    assert size.limit <= size.measured < limits[size.name]
    assert judge(plate(400, 256, (100, 60, 60, 60, 0), (102, 62, 56, 56, 125))).verdict == Verdict.ACCEPT


@pytest.mark.parametrize("share", [0.5, 0.1])
@pytest.mark.parametrize("path", ["straight", "slanted"])
def test_a_thin_mark_is_followed_beyond_its_box(tmp_path, share, path):
    judge = judging(tmp_path, "boxes", {"length_px": 360}, answer=shrunk(share))
    assert judge(dashed(360, 0, path)).defects[0].length_px == pytest.approx(360, abs=8)


def test_neither_an_edge_of_the_part_nor_an_ignored_line_is_followed(tmp_path):
    def pit(_):
        return {"boxes": [[100, 100, 116, 116]], "scores": [0.9], "labels": [0]}

    beside = plate(400, 256, (0, 100, 400, 3, 0))
    assert judging(tmp_path, "boxes", {"length_px": 60}, answer=pit)(beside).verdict == Verdict.ACCEPT
    steps = [{"step": "ignore", "rectangle": [116, 0, 300, 256]}]
    into = plate(400, 256, (100, 106, 200, 3, 0))
    assert judging(tmp_path, "boxes", {"length_px": 60}, answer=pit)(into).verdict == Verdict.REJECT
    assert judging(tmp_path, "boxes", {"length_px": 60}, answer=pit, steps=steps)(into).verdict == Verdict.ACCEPT


def test_a_manifest_states_how_short_its_model_measures(tmp_path):
    frame = plate(400, 256, (100, 60, 30, 40, 0))
    for ratios, verdict in (({}, Verdict.REJECT), ({"pit": 0.9}, Verdict.ACCEPT), ({"burr": 0.9}, Verdict.REJECT)):
        assert judging(tmp_path, "boxes", {"length_px": 60}, manifest={"size_ratio": ratios})(frame).verdict == verdict
    with pytest.raises(InputError, match="size_ratio names 'pits'"):
        judging(tmp_path, "boxes", {}, manifest={"size_ratio": {"pits": 0.9}})


def test_a_hole_is_measured_beyond_a_box_that_cuts_it(tmp_path):
    judge = judging(tmp_path, "boxes", {"length_px": 100}, answer=shrunk(0.8))
    assert judge(cv2.circle(plate(400, 256, (150, 70, 100, 100, 125)), (200, 120), 30, 0, -1)).defects[
        0
    ].length_px == pytest.approx(61, abs=4)


def test_a_round_hole_is_measured_across_and_not_by_its_boxs_diagonal(tmp_path):
    judge = judging(tmp_path, "boxes", {"length_px": 100})
    hole = cv2.circle(plate(400, 256, (150, 70, 100, 100, 125)), (200, 120), 30, 0, -1)
    result = judge(hole)
    assert result.verdict == Verdict.ACCEPT and result.defects[0].length_px == pytest.approx(61, abs=4)
    for grey in (0, 80):
        cracked = cv2.line(hole.copy(), (171, 91), (229, 149), grey, 1)
        assert judge(np.minimum(cracked, hole)).defects[0].length_px > 80


@pytest.mark.parametrize("share", [1, 0.72])
def test_no_oval_over_the_limit_passes_at_any_angle(tmp_path, share):
    judge = judging(tmp_path, "boxes", {"length_px": 80}, answer=shrunk(share))
    for angle, width in ((angle, width) for angle in range(0, 91, 15) for width in (6, 20, 40)):
        oval = cv2.ellipse(SOUND.copy(), (200, 120), (41, width), angle, 0, 360, 0, -1)
        assert judge(oval).verdict == Verdict.REJECT, (angle, width)
