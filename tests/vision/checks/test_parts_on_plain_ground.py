import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.vision.checks.fitted_limits import limits_around
from station.vision.checks.image_checks import CheckedPicture
from station.vision.checks.limits import ImageCheckLimits
from station.vision.steps.cutting import cut_region
from station.vision.steps.rectangle import RectangleStep
from tests.kit import plate
from tests.pictures import key_picture, noisy, reason_for, seen_picture
from tools.bench.locating import taught

SCREWS = Path(os.environ.get("STATION_TEST_DATA", "missing"), "screw")
SILHOUETTES = [
    {"blur": 0},
    {},
    {"ground": 280},
    {"part": 12, "ground": 220, "noise": 3},
    {"part": 20, "ground": 255, "noise": 2, "blur": 1.8},
]


def with_band(frame, rows, grey):
    frame = frame.copy()
    frame[rows] = grey
    return frame


def spoiled(frame):
    """Each way to spoil a frame, with the reason that it must give."""
    height = len(frame)
    middle = np.s_[height * 9 // 20 : height * 11 // 20]
    yield Reason.DARK, frame // 12
    yield Reason.BLURRED, cv2.GaussianBlur(frame, (0, 0), 4)
    yield Reason.BLURRED, cv2.blur(frame, (21, 1))
    yield from ((Reason.TORN, with_band(frame, middle, grey)) for grey in (0, 128))
    yield Reason.TORN, with_band(frame, np.s_[height // 2 :], 0)


@pytest.mark.parametrize("look", SILHOUETTES)
def test_a_silhouette_passes_until_it_is_spoiled(look):
    frames = [key_picture(angle, **look) for angle in (0, 20, 135)]
    for gates in (ImageCheckLimits(), limits_around([seen_picture(frame) for frame in frames])):
        assert [reason_for(frame, gates) for frame in frames] == [Reason.OK] * 3
        for reason, frame in spoiled(frames[1]):
            assert reason_for(frame, gates) == reason
        assert reason_for(noisy(np.full((240, 320), 220), 2), gates) == Reason.EMPTY
        assert reason_for(np.full((240, 320), 255, np.uint8), gates).is_fault


@pytest.mark.parametrize("light", [1.6, 2.5, 4])
@pytest.mark.parametrize("part", [0, 10])
def test_light_that_shrinks_a_silhouette_is_refused(light, part):
    right, bright = key_picture(part=part), key_picture(part=light * part, ground=light * 255)
    assert np.count_nonzero(bright < 128) < 0.97 * np.count_nonzero(right < 128)
    assert reason_for(bright) == reason_for(bright, limits_around([seen_picture(right)])) == Reason.SATURATED


def test_rows_that_are_lost_as_white_are_torn():
    assert reason_for(with_band(key_picture(), np.s_[110:130], 255)) == Reason.TORN


def test_a_crop_across_a_black_shaft_is_not_torn():
    crop = RectangleStep(step="rectangle", x=135, y=90, width=40, height=60)
    assert reason_for(key_picture(0), steps=[crop]) == Reason.OK


def test_colour_and_16_bits_are_checked_alike():
    for ground, reason in ((255, Reason.OK), (700, Reason.SATURATED)):
        assert reason_for(np.dstack([key_picture(ground=ground)] * 3).astype(np.uint16) * 257) == reason


def test_white_within_black_is_a_hole_only_without_a_model():
    frame = key_picture(part=255, ground=0)
    assert (reason_for(frame, has_model=False), reason_for(frame)) == (Reason.OK, Reason.SATURATED)


def test_a_plain_surface_that_is_half_covered_is_no_silhouette():
    frame = noisy(np.full((240, 320), 150), 4)
    frame[:, 160:] = 6
    assert reason_for(noisy(cv2.GaussianBlur(frame, (0, 0), 1), 1)).is_fault


def test_a_lit_part_on_a_black_belt_is_not_torn():
    cover = key_picture(part=255, ground=0) / 255
    frame = noisy(4 + cover * plate(320, 240), 1)
    assert reason_for(frame) == reason_for(frame, limits_around([seen_picture(frame)])) == Reason.OK
    assert reason_for(noisy(4 + 3 * cover * plate(320, 240), 1)) == Reason.SATURATED


def test_limits_that_were_chosen_for_a_surface_keep_their_meaning():
    frame = key_picture()
    with pytest.raises(Fault) as refused:
        CheckedPicture.of(frame, *cut_region(frame, ())).require(ImageCheckLimits(min_brightness=30), has_model=True)
    assert refused.value.reason == Reason.SATURATED
    assert "add 'picture: silhouette'" in refused.value.detail
    assert reason_for(frame, ImageCheckLimits(min_brightness=30, picture="silhouette")) == Reason.OK


@pytest.mark.slow
@pytest.mark.skipif(not SCREWS.is_dir(), reason="needs STATION_TEST_DATA")
def test_real_screws_pass_until_they_are_spoiled():
    frames = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in sorted(SCREWS.glob("*/*.jpg"))]
    assert {reason_for(frame) for frame in frames[::4]} == {Reason.OK}
    locator = taught(frames[0])
    for frame in frames[::10]:
        CheckedPicture.of(frame, *cut_region(frame, [locator])).require(ImageCheckLimits(), has_model=False)
    with pytest.raises(Fault, match="min_sharpness"):
        blurred = cv2.GaussianBlur(frames[0], (0, 0), 2.5)
        CheckedPicture.of(blurred, *cut_region(blurred, [locator])).require(ImageCheckLimits(), has_model=False)
    for sharp in frames[::60]:
        for reason, frame in [*spoiled(sharp), (Reason.SATURATED, cv2.convertScaleAbs(sharp, alpha=1.5))]:
            assert reason_for(frame) == reason
