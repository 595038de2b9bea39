"""The locator `pattern`, on rendered parts whose true place is known."""

import cmath
import os
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

from station.domain import InputError, Reason
from station.vision.geometry import RegionImage, transform_points
from station.vision.locators import PatternLocator
from station.vision.steps import ClaheStep, StepFile
from tools.bench.exact_parts import TestCamera, box, disc, polygon
from tools.bench.locating import PARTS, head_direction, outcome, paints, pose_errors, taught

SIZE, PART, GROUND = (320, 300), 170, 40
BRACKET = PARTS["L bracket"][0]


def picture(drawing, degrees=0):
    return TestCamera(SIZE).take(GROUND, paints(drawing, PART, GROUND), degrees=degrees)


@cache
def part(name):
    image = picture(PARTS[name][0])
    return image, taught(image)


def turned(image, degrees, scale=1):
    matrix = cv2.getRotationMatrix2D((SIZE[0] / 2 - 0.5, SIZE[1] / 2 - 0.5), -degrees, scale)
    return cv2.warpAffine(image, matrix, SIZE, borderValue=(GROUND,))


def in_region(region_image, point, degrees):
    """The row and the column at which a point of the drawing lies."""
    point = point * cmath.rect(1, np.radians(degrees)) + complex(*SIZE) / 2
    x, y = transform_points(np.array([point.real, point.imag]), np.linalg.inv(region_image.to_frame))
    return int(y), int(x)


@pytest.mark.parametrize(("name", "levels"), [("L bracket", (170, 40)), ("washer with keyway", (50, 210))])
def test_the_pose_is_exact_through_a_distorting_lens(name, levels):
    errors = pose_errors(name, TestCamera((400, 360), barrel=0.03), levels, 2, np.random.default_rng(1))
    assert (errors.max(0) < (0.1, 0.1)).all()


@pytest.mark.parametrize("name", ["plate with one hole", "gear with keyway", "flange", "bar", "washer"])
def test_a_part_is_turned_to_lie_as_in_its_pattern(name):
    image, locator = part(name)
    assert locator.pattern.orientations == PARTS[name][1]
    upright = locator.apply(RegionImage(image)).image
    for degrees in (73, 190, 305):
        assert cv2.absdiff(locator.apply(RegionImage(turned(image, degrees))).image, upright).max() < 50


def test_anything_but_one_whole_part_is_a_fault():
    image, locator = part("L bracket")
    plate, plate_locator = part("plate with one hole")
    assert outcome(locator, np.full_like(image, GROUND)) == "NO_PART"
    assert outcome(locator, cv2.flip(image, 1)) == "NO_PART"
    assert outcome(plate_locator, cv2.flip(plate, 1)) == "NO_PART"
    assert outcome(locator, plate) == "NO_PART"
    assert outcome(locator, turned(image, 20, 0.85)) == "NO_PART"
    assert outcome(locator, image[:, :250]) == "PART_CUT_OFF"
    assert outcome(locator, np.hstack([image, turned(image, 100)])) == "EXTRA_PART"
    assert outcome(locator, np.hstack([image, plate])) == "EXTRA_PART"


@pytest.mark.parametrize(("length", "expected"), [(236, "found"), (265, "NO_PART"), (290, "NO_PART")])
def test_a_bar_whose_end_would_lie_outside_the_region_is_a_fault(length, expected):
    assert outcome(part("bar")[1], picture(([box(0, length, 60)], []), 25)) == expected


def test_loose_parts_are_all_listed_with_the_objects_that_are_no_part():
    image, locator = part("L bracket")
    frame = np.hstack([turned(image, 40), part("washer")[0], turned(image, 200)])
    found = sorted(locator.find_all(RegionImage(frame)), key=lambda each: each.centre)
    assert [each.fault and each.fault.reason for each in found] == [None, Reason.NO_PART, None]


def test_a_mark_on_the_belt_is_left_out_but_a_burr_and_a_missing_piece_are_not():
    mark, burr, missing = 40 + 45j, 30 - 61j, 100 - 5j
    frame = picture(([*BRACKET[0], disc(mark, 14), box(burr, 8, 16)], [*BRACKET[1], disc(missing, 26)]), 130)
    region_image = part("L bracket")[1].apply(RegionImage(frame))
    places = [in_region(region_image, point, 130) for point in (mark, burr - 3j, missing - 5 - 5j)]
    excluded, plain = region_image.excluded_mask(region_image.size), region_image.with_plain_ground().image
    assert [excluded[place] for place in places] == [1, 0, 0]
    assert [plain[place] > 100 for place in places] == [False, True, False]
    assert not region_image.ignore_mask(region_image.size).any()


def screw(roll, degrees=0):
    crests = (complex(-30 + 20 * (n + (roll + side / 4) % 1), 14 * side) for n in range(7) for side in (-1, 1))
    head = polygon(-130 - 40j, -120 - 40j, -90 - 14j, -90 + 14j, -120 + 40j, -130 + 40j)
    return picture(([head, box(0, 250, 30), *(box(crest, 11, 11, 45) for crest in crests)], []), degrees)


def test_a_screw_is_aligned_by_its_head_wherever_its_crests_lie():
    locator = taught(pattern := screw(0))
    head = in_region(locator.apply(RegionImage(pattern)), -130, 0)
    for roll, degrees in ((0.25, 80), (0.5, 200), (0.75, 310)):
        found = in_region(locator.apply(RegionImage(screw(roll, degrees))), -130, degrees)
        assert np.abs(np.subtract(found, head)).max() <= 2


@pytest.mark.parametrize("layout", ["colour", "12 bits", "both"])
def test_steps_keep_colour_and_depth(layout):
    def converted(image):
        image = image if layout == "12 bits" else cv2.merge([image // 2, image, 255 - image])
        return image if layout == "colour" else image.astype(np.uint16) * 257

    image = part("L bracket")[0]
    locator, frame = taught(converted(image)), converted(turned(image, 250))
    region_image = ClaheStep(step="clahe").apply(locator.apply(RegionImage(frame)))
    assert np.degrees(np.arctan2(*region_image.to_frame[1::-1, 0])) == pytest.approx(-110, abs=0.1)
    for result in (region_image.image, region_image.blanked()):
        assert (result.dtype, result.ndim) == (frame.dtype, frame.ndim)


def test_a_picture_that_cannot_be_a_pattern_is_refused_with_its_name():
    noise = np.random.default_rng(0).normal(100, 2, (200, 200)).astype(np.uint8)
    for image in (noise, part("washer")[0][:, :230], np.zeros((1, 1), np.uint8)):
        with pytest.raises(InputError, match="pattern cannot be a pattern: it shows no part with ground all around"):
            taught(image)
    with pytest.raises(InputError, match=r"notes\.png is not a picture"):
        PatternLocator(step="pattern", image=StepFile.holding("notes.png", b"text")).prepare()


@pytest.mark.slow
def test_all_real_screws_are_aligned_head_first():
    if not (files := sorted(Path(os.environ.get("STATION_TEST_DATA", "unset")).glob("screw/*/*.jpg"))):
        pytest.skip("STATION_TEST_DATA does not name a folder that holds screw")
    images = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    locator = taught(images[0])
    turns = [head_direction(image) / complex(*locator.apply(RegionImage(image)).to_frame[:2, 0]) for image in images]
    assert max(abs(cmath.phase(turn / turns[0])) for turn in turns) < 0.05


def test_a_code_that_differs_on_each_part_does_not_hide_which_way_round_it_lies():
    def coded(seed, degrees=0):
        modules = np.argwhere(np.random.default_rng(seed).random((14, 14)) < 0.5)
        code = [box(complex(5 * x - 33 + seed, 5 * y - 33), 5, 5) for x, y in modules]
        return picture(([box(0, 230, 140)], [disc(85 + 40j, 24), disc(-85 + 45j, 24), *code]), degrees)

    locator = taught(coded(0))
    expected = in_region(locator.apply(RegionImage(coded(0))), 85 + 40j, 0)
    for seed, degrees in ((2, 10), (3, 190), (4, 250)):
        part = locator.apply(RegionImage(coded(seed, degrees)))
        assert not part.symmetry and in_region(part, 85 + 40j, degrees) == pytest.approx(expected, abs=1)
