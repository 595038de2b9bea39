import cv2
import numpy as np
import pytest

from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.recipe.loading import load_recipe
from tests.kit import judge, plate, region_of, write_recipe
from tests.vision.toys import StandIn, darkness, iou, judging, painted, standing_in, write_own

SQUARE = {"width": 64, "height": 64}


@pytest.mark.parametrize("stride", [1, 8, 16])
@pytest.mark.parametrize("tiles", [{}, {"size": 128, "overlap": 32}])
def test_a_coarse_map_gives_one_anomaly(tmp_path, stride, tiles):
    result = standing_in(tmp_path, "anomaly", darkness(stride), tiles=tiles)(plate(300, 200, (32, 96, 256, 16, 0)))
    assert [(defect.kind, defect.box) for defect in result.defects] == [("anomaly", (32, 96, 256, 16))]


def test_an_anomaly_is_outlined_above_what_the_sound_surface_scores(tmp_path):
    judge = standing_in(tmp_path, "anomaly", lambda image: {"defect": 0.4 + 0.2 * darkness(8)(image)["defect"]})
    assert [defect.box for defect in judge(plate(256, 192, (32, 96, 16, 16, 0))).defects] == [(32, 96, 16, 16)]
    judge = standing_in(tmp_path, "anomaly", lambda image: {"defect": np.full((1, 1, 1), 0.75)}, {"input": SQUARE})
    assert [defect.box for defect in judge(plate()).defects] == [(0, 0, 256, 192)]


def test_a_coarse_cell_that_is_partly_ignored_still_counts(tmp_path):
    judge = standing_in(tmp_path, "anomaly", darkness(16), steps=[{"step": "ignore", "rectangle": [0, 0, 60, 192]}])
    assert judge(plate(256, 192, (61, 20, 2, 2, 0))).verdict == Verdict.REJECT
    assert judge(plate(256, 192, (40, 20, 8, 8, 0))).verdict == Verdict.ACCEPT


def test_a_letterboxs_bars_do_not_score_and_ignored_shapes_keep_their_place(tmp_path):
    def answer(image):
        return {"defect": np.maximum(darkness(1)(image)["defect"], (image == 114).all(1)[:, None])}

    steps = [{"step": "ignore", "rectangle": [0, 0, 256, 32]}]
    judge = standing_in(tmp_path, "anomaly", answer, {"input": SQUARE | {"fit": "letterbox"}}, steps=steps)
    found = judge(plate(256, 128, (20, 8, 16, 16, 0), (100, 40, 16, 16, 0))).defects
    assert [defect.box for defect in found] == [(100, 40, 16, 16)]


def test_a_map_that_does_not_cover_its_input_evenly_does_not_load(tmp_path):
    with pytest.raises(InputError, match="size_multiple"):
        standing_in(tmp_path, "anomaly", lambda image: {"defect": darkness(8)(image)["defect"][:, 1:, 1:]})


def beside(folder, score, anomaly=None, **region):
    """The toy segmenter, and an anomaly model that gives `score()` everywhere."""
    write_own(folder, "odd", {"task": "anomaly", "input": SQUARE})
    runner = StandIn(lambda _: {"defect": np.full((1, 4, 4), score())}, lambda _: {"defect": np.zeros((1, 4, 4))})
    anomaly = {"model": "odd", "threshold": 0.8} | (anomaly or {})
    return judging(folder, {"odd": runner}, **region_of(anomaly=anomaly, **region))


@pytest.mark.parametrize("verdict", ["rework", "reject"])
@pytest.mark.parametrize("doubt", [None, 0.3])
def test_the_anomaly_model_can_only_harden_a_verdict_and_the_score_tells_the_same(tmp_path, verdict, doubt):
    order, scores = [Verdict.ACCEPT, Verdict.REWORK, Verdict.REJECT], []
    both = beside(tmp_path, lambda: scores[-1], {"verdict": verdict}, doubt=doubt)
    for grey in (125, 36, 0, 255):
        frame = plate(256, 192, (20, 20, 8, 8, grey))
        alone = judge(tmp_path, frame, doubt=doubt)
        for score in (0, 0.79, 0.81, 1):
            scores.append(score)
            together, own = both(frame), Verdict[verdict.upper()] if score > 0.8 else Verdict.ACCEPT
            assert together.verdict == max(alone.verdict, own, key=order.index)
            assert together.score >= alone.score and set(alone.defects) <= set(together.defects)
            assert (together.score < (doubt or 0.5)) == (together.verdict == Verdict.ACCEPT)
            if grey == 125 and score > 0.8:
                assert together.reason == Reason.ANOMALY
                (reading,) = together.decision.readings
                assert (together.decision.by, reading.measured, reading.limit) == ("anomaly", pytest.approx(score), 0.8)
                assert (together.score < 0.5) == (bool(doubt) and verdict == "rework")


def test_by_default_an_anomaly_goes_to_rework_and_a_failed_anomaly_model_rejects(tmp_path):
    assert beside(tmp_path, lambda: 0.9)(plate()).verdict == Verdict.REWORK
    assert beside(tmp_path, lambda: np.nan)(plate()).reason == Reason.MODEL_FAILED


@pytest.mark.parametrize(
    ("anomaly", "words"),
    [
        ({"model": "toy"}, "anomaly.threshold: This key is missing"),
        ({"model": "toy", "threshold": 0.5}, "anomaly.model: its task is segmentation"),
        ({"model": "lost", "threshold": 0.5}, "anomaly.model: no model 'lost'"),
    ],
)
def test_a_wrong_anomaly_section_does_not_load(tmp_path, anomaly, words):
    with pytest.raises(InputError, match=words):
        load_recipe(write_recipe(tmp_path, region={"anomaly": anomaly}))


def test_the_products_version_follows_the_anomaly_models_file(tmp_path):
    write_own(tmp_path, "odd", {"task": "anomaly"})
    recipe = write_recipe(tmp_path, region={"anomaly": {"model": "odd", "threshold": 0.5}})
    before = load_recipe(recipe)
    (tmp_path / "models/odd/model.onnx").write_bytes(b"another")
    after = load_recipe(recipe)
    assert before.version != after.version and before.model_versions["odd"] != after.model_versions["odd"]


def test_paint_follows_a_defect_through_turning_and_resizing(tmp_path):
    part = cv2.fillPoly(np.zeros((400, 500), np.uint8), [np.int32(cv2.boxPoints(((250, 200), (300, 160), 20)))], 1)
    frame = cv2.ellipse(np.where(part, plate(500, 400), 5).astype(np.uint8), (250, 190), (40, 30), 0, 0, 200, 255, 12)
    steps = [
        {"step": "part", "threshold": 40, "length_px": [280, 320], "width_px": [140, 180], "margin_px": 0},
        {"step": "rectangle", "x": 20, "y": 20, "width": 250, "height": 120},
        {"step": "resize", "width": 500, "height": 180},
    ]
    result = judge(tmp_path, frame, steps=steps)
    assert iou(painted(result, frame), frame == 255) > 0.9, result
    assert "footprint" not in str(result.as_json()) + repr(result)
