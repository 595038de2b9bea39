import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st

from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.vision.decoding.tiling import cut_tiles, run_tiled
from station.vision.findings.settings import Tiles
from station.vision.model_spec import ModelInput
from tests.kit import judge, plate

FIND = {"step": "part", "threshold": 70, "length_px": [380, 420], "width_px": [180, 220], "margin_px": 0}
INNER = {"step": "rectangle", "x": 6, "y": 6, "width": 384, "height": 184}


def on_belt(part, degrees, centre=(400, 300)):
    matrix = cv2.getRotationMatrix2D((part.shape[1] / 2, part.shape[0] / 2), degrees, 1)
    matrix[:, 2] += np.subtract(centre, (part.shape[1] / 2, part.shape[0] / 2))
    return cv2.warpAffine(part, matrix, (800, 600), borderValue=(10,))


@pytest.mark.parametrize("degrees", [0, 17, -40, 90, 135])
def test_a_defect_on_a_turned_part_maps_back_to_the_frame(tmp_path, degrees):
    frame = on_belt(plate(400, 200, (100, 60, 40, 10, 255)), degrees)
    steps = [FIND, INNER, {"step": "resize", "width": 512}]
    (defect,) = judge(tmp_path, frame, steps=steps).defects
    assert defect.box == pytest.approx(cv2.boundingRect((frame > 225).astype(np.uint8)), abs=4)
    assert defect.length_px == pytest.approx(41, abs=3)
    assert defect.area_px == pytest.approx(400, rel=0.25)


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (np.full((600, 800), 10, np.uint8), Reason.NO_PART),
        (on_belt(plate(300, 200), 10), Reason.NO_PART),
        (on_belt(plate(400, 200), 0, (195, 300)), Reason.PART_CUT_OFF),
        (np.maximum(*(on_belt(plate(400, 200), 0, (400, y)) for y in (130, 450))), Reason.EXTRA_PART),
    ],
)
def test_anything_but_one_whole_part_is_a_fault(tmp_path, frame, reason):
    result = judge(tmp_path, frame, steps=[FIND, INNER])
    assert (result.verdict, result.reason, result.score) == (Verdict.REJECT, reason, None)


def test_the_default_fill_admits_a_disc_but_not_three_quarters_of_one(tmp_path):
    disc = plate(400, 400) * cv2.circle(np.zeros((400, 400), np.uint8), (200, 200), 150, 1, -1)
    steps = [FIND | {"length_px": [250, 350], "width_px": [250, 350]}]
    assert not judge(tmp_path, disc, steps=steps).reason.is_fault
    disc[200:, 200:] = 0
    assert judge(tmp_path, disc, steps=steps).reason == Reason.NO_PART


@pytest.mark.parametrize("direction", ["horizontal", "vertical"])
def test_only_the_groove_is_inspected(tmp_path, direction):
    edges = [(2, 50, 254, 4, 190), (2, 130, 254, 4, 190)]
    turn = np.asarray if direction == "horizontal" else lambda image: image.T.copy()
    steps = [{"step": "groove", "direction": direction, "width_px": [60, 100]}]
    (defect,) = judge(
        tmp_path, turn(plate(256, 192, *edges, (80, 80, 10, 10, 0), (20, 20, 9, 9, 0))), steps=steps
    ).defects
    assert defect.box == pytest.approx((80, 80, 10, 10), abs=2)
    assert judge(tmp_path, turn(plate(256, 192, edges[0])), steps=steps).reason == Reason.NO_PART


def test_an_ignore_mask_follows_later_steps_and_hides_only_itself(tmp_path):
    steps = [{"step": "ignore", "rectangle": [100, 100, 20, 20]}, INNER, {"step": "resize", "width": 768}]
    assert judge(tmp_path, plate(400, 200, (100, 100, 20, 20, 0)), steps=steps).verdict == Verdict.ACCEPT
    (defect,) = judge(tmp_path, plate(400, 200, (100, 100, 24, 20, 0)), steps=steps).defects
    assert defect.box == (120, 100, 4, 20)


@pytest.mark.parametrize(
    "region",
    [
        {"steps": [INNER]},
        {"steps": [{"step": "ignore", "rectangle": [0, 0, 999, 999]}]},
        {"steps": [{"step": "ignore", "rectangle": [0, 4, 999, 999]}]},
        {"steps": [{"step": "frame", "max_width": 200}]},
        {"zones": {"rim": {"circle": [900, 900, 5]}}},
    ],
)
def test_a_recipe_that_misses_the_frame_is_a_fault(tmp_path, region):
    assert judge(tmp_path, plate(), **region).reason == Reason.FRAME_MISMATCH


def test_clahe_raises_contrast_but_cannot_hide_a_dark_frame(tmp_path):
    faint, steps = plate(256, 192, (60, 60, 8, 8, 70)), [{"step": "clahe", "clip_limit": 10}]
    assert judge(tmp_path, faint).verdict == Verdict.ACCEPT
    assert judge(tmp_path, faint, steps=steps).verdict == Verdict.REJECT
    assert judge(tmp_path, plate() // 8, steps=steps).reason == Reason.DARK


def test_a_defect_across_seams_is_counted_once_at_its_full_size(tmp_path):
    (defect,) = judge(tmp_path, plate(700, 500, (50, 220, 600, 20, 0)), tiles={"size": 256, "overlap": 64}).defects
    assert (defect.box, defect.area_px) == ((50, 220, 600, 20), 12000)


@given(st.integers(16, 700), st.integers(16, 700), st.integers(128, 300), st.integers(32, 64))
def test_tiles_cover_every_pixel_and_stay_within_their_size(width, height, size, overlap):
    image = np.random.default_rng(0).integers(0, 255, (height, width), np.uint8)

    def run(tile):
        assert max(tile.shape) <= size and not tile.shape[0] % 16 and not tile.shape[1] % 16
        return {"half": tile[None, ::2, ::2]}

    tiles = cut_tiles(image, ModelInput(), Tiles(size=size, overlap=overlap))
    joined = run_tiled(lambda images: map(run, images), tiles)["half"][0]
    assert (joined[: (height + 1) // 2, : (width + 1) // 2] == image[::2, ::2]).all()


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (np.zeros((192, 256), np.uint8), Reason.DARK),
        (np.full((192, 256), 255, np.uint8), Reason.SATURATED),
        (np.full((192, 256), 128, np.uint8), Reason.EMPTY),
        (np.random.default_rng(0).integers(80, 170, (192, 256), np.uint8), Reason.EMPTY),
        (cv2.GaussianBlur(plate(), (0, 0), 3), Reason.BLURRED),
        (cv2.blur(plate(), (21, 1)), Reason.BLURRED),
        (plate(256, 192, (0, 150, 256, 42, 128)), Reason.TORN),
        (plate(8, 8), Reason.FRAME_MISMATCH),
    ],
)
def test_a_picture_that_the_model_would_pass_is_stopped_by_a_gate(tmp_path, frame, reason):
    assert judge(tmp_path, frame).reason == reason
