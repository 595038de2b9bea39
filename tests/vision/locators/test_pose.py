"""The `part` step lays a part the same way at every angle, and is safe where the outline cannot tell the way."""

import cv2
import numpy as np
import pytest

from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.vision.geometry.region_image import RegionImage
from station.vision.geometry.transforms import transform_points
from station.vision.locators.outline import OutlineLocator
from tests.kit import plate
from tests.vision.toys import darkness, standing_in

FIND = {"step": "part", "threshold": 8, "length_px": [50, 300], "width_px": [30, 300], "min_fill": 0.3, "margin_px": 0}
ANGLES = range(0, 360, 37)
CIRCLE = [(160 + 100 * np.cos(angle), 160 + 100 * np.sin(angle)) for angle in np.radians(range(0, 360, 3))]
OUTLINES = {
    "bolt": [(60, 120), (120, 120), (120, 135), (260, 135), (260, 185), (120, 185), (120, 200), (60, 200)],
    "taper": [(60, 120), (260, 145), (260, 175), (60, 200)],
    "wedge": [(60, 120), (260, 160), (60, 200)],
    "trapezium": [(60, 120), (260, 120), (220, 200), (100, 200)],
    "square with a cut corner": [(80, 80), (240, 80), (240, 170), (170, 240), (80, 240)],
    "bar": [(60, 120), (260, 120), (260, 200), (60, 200)],
    "chipped bar": [(75, 120), (260, 120), (260, 200), (60, 200), (60, 135)],
    "bitten bar": [(60, 120), (70, 120), (70, 145), (120, 145), (120, 120), (260, 120), (260, 200), (60, 200)],
    "square": [(60, 60), (260, 60), (260, 260), (60, 260)],
    "disc": CIRCLE,
    "hexagon": CIRCLE[::20],
    "right triangle": [(60, 120), (260, 120), (60, 230)],
}
SPOT = (90, 160)
LEFT_END = {"rectangle": [0, 0, 70, 300]}


def turn(degrees):
    return cv2.getRotationMatrix2D((160, 160), -degrees, 1)


def shot(name, degrees, spot=None, grey=15):
    inside = cv2.fillPoly(np.zeros((320, 320), np.uint8), [np.round(OUTLINES[name]).astype(np.int32)], 1)
    part = plate(320, 320) * inside
    if spot:
        cv2.circle(part, spot, 8, grey, -1)
    return cv2.warpAffine(part, turn(degrees), (320, 320), flags=cv2.INTER_NEAREST)


def laid(name, degrees, spot=None, **step):
    """The cutout, and where `SPOT` lies in it."""
    region_image = OutlineLocator(**FIND | step).apply(RegionImage(shot(name, degrees, spot, 0)))
    return region_image, transform_points(
        transform_points(np.array(SPOT), turn(degrees)), np.linalg.inv(region_image.to_frame)
    )


def judging(folder, *steps, find=FIND, **region):
    def spots(image):
        return darkness(1)(cv2.dilate(np.where(image < 10, 255, image).astype(np.uint8), np.ones((5, 5))))

    gates = {"max_blank_area": 0.8, "max_blank_rows": 0.5}
    return standing_in(folder, "anomaly", spots, steps=[find, *steps], gates=gates, **region)


@pytest.mark.parametrize("name", ["bolt", "taper", "wedge", "trapezium", "square with a cut corner"])
def test_a_part_with_unlike_ends_is_laid_the_same_way_at_every_angle(name):
    region_images, places = zip(*(laid(name, degrees) for degrees in range(0, 360, 7)), strict=True)
    assert all(region_image.symmetry is None for region_image in region_images)
    assert np.ptp(places, axis=0).max() < 5
    assert places[0][0] < 40


def test_a_hole_chooses_the_end_but_could_be_a_defect():
    frames = [shot("bar", degrees) for degrees in ANGLES]
    for frame, degrees in zip(frames, ANGLES, strict=True):
        hole = transform_points(np.array(SPOT), turn(degrees))
        region_image = OutlineLocator(**FIND).apply(
            RegionImage(cv2.circle(frame, hole.astype(int).tolist(), 20, 0, -1))
        )
        assert transform_points(hole, np.linalg.inv(region_image.to_frame))[0] > 150
        assert region_image.symmetry.orientations == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", OUTLINES)
def test_a_defect_in_a_zone_gets_the_zones_verdict_at_every_angle(tmp_path, name):
    x, y = laid(name, 0)[1].round().astype(int).tolist()
    rules = [{"class": "anomaly", "verdict": "reject", "zone": "seat"}, {"class": "anomaly", "verdict": "rework"}]
    judge = judging(tmp_path, zones={"seat": {"circle": [x, y, 12]}}, rules=rules)
    assert judge(shot(name, 20)).verdict == Verdict.ACCEPT
    assert {judge(shot(name, degrees, SPOT)).decision.number for degrees in ANGLES} == {1}


@pytest.mark.parametrize(("name", "elsewhere"), [("bolt", (230, 160)), ("bar", (160, 160)), ("disc", (160, 160))])
def test_a_zone_reaches_no_further_than_the_outline_requires(tmp_path, name, elsewhere):
    judge = judging(tmp_path, zones={"seat": LEFT_END})
    assert {judge(shot(name, degrees, elsewhere)).defects[0].zones for degrees in ANGLES} == {()}


@pytest.mark.parametrize("name", ["bolt", "bar", "chipped bar", "bitten bar", "square", "disc"])
def test_an_ignored_end_never_hides_a_defect_on_the_other_end(tmp_path, name):
    judge = judging(tmp_path, {"step": "ignore", **LEFT_END})
    assert {judge(shot(name, degrees, (230, 160))).reason for degrees in ANGLES} == {Reason.NO_RULE}


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("bolt", [LEFT_END]),
        ("bar", [LEFT_END, {"rectangle": [130, 0, 80, 300]}]),
        ("disc", [{"circle": [100, 100, 85]}]),
    ],
)
def test_a_shape_that_holds_in_every_position_is_ignored(tmp_path, name, shapes):
    judge = judging(tmp_path, *({"step": "ignore", **shape} for shape in shapes))
    assert {judge(shot(name, degrees, SPOT)).verdict for degrees in ANGLES} == {Verdict.ACCEPT}


def test_a_shape_before_the_part_step_stays_in_the_frame(tmp_path):
    judge = judging(tmp_path, FIND, find={"step": "ignore", "circle": [*SPOT, 12]})
    assert [judge(shot("bar", degrees, SPOT)).verdict for degrees in (0, 180)] == [Verdict.ACCEPT, Verdict.REJECT]


@pytest.mark.parametrize(("name", "y"), [("bolt", 10), ("bar", 10), ("square", 70)])
def test_a_crop_never_misses_its_end(tmp_path, name, y):
    judge = judging(tmp_path, {"step": "rectangle", "x": 4, "y": y, "width": 60, "height": 60})
    assert judge(shot(name, 20)).verdict == Verdict.ACCEPT
    assert {judge(shot(name, degrees, SPOT)).reason for degrees in ANGLES} == {Reason.NO_RULE}


def test_a_round_part_can_only_be_cropped_around_its_centre(tmp_path):
    crop = {"step": "rectangle", "x": 40, "y": 40, "width": 120, "height": 120}
    assert judging(tmp_path, crop)(shot("disc", 0)).verdict == Verdict.ACCEPT
    refused = judging(tmp_path, crop | {"width": 60})(shot("disc", 0))
    assert refused.reason == Reason.FRAME_MISMATCH and "feed_angle" in refused.detail


@pytest.mark.parametrize("name", ["bolt", "bar", "square", "disc"])
@pytest.mark.parametrize("feed_angle", [0, 90, 180])
def test_a_part_that_is_fed_at_a_known_angle_is_laid_by_that(name, feed_angle):
    for off in (-3, 3):
        region_image, place = laid(name, feed_angle + off, feed_angle=feed_angle)
        assert region_image.symmetry is None and place == pytest.approx((30, region_image.size[1] / 2), abs=5)


def test_a_part_across_its_feed_angle_is_a_fault(tmp_path):
    assert judging(tmp_path, find=FIND | {"feed_angle": 0})(shot("bar", 60)).reason == Reason.NO_PART
