"""The tools `distance`, `circle`, `angle` and `outline`, on rendered parts of known size."""

import cmath
import math

import cv2
import numpy as np
import pytest

from station.domain import Fault, Reason
from station.vision.calibration import Calibration, distortion_terms
from station.vision.geometry import RegionImage, shift_and_scale
from tools.bench.exact_parts import TestCamera, box, disc, polygon
from tools.bench.measuring import WIDE, plate_errors, region_of, tool_of, value_of

CAMERA = TestCamera((120, 100))
PX = WIDE | {"unit": "px"}
SIDES = [{"line": [15, 50, 45, 50]}, {"line": [105, 50, 75, 50]}]
WIDTH = tool_of("distance", between=SIDES, **PX)
BORE = tool_of("circle", circle=[60, 50, 30], **PX)
LENGTH = tool_of("outline", measure="length", **PX)
BAR, DISC = (box(0, 60, 50), 180), (disc(0, 60), 180)


def seen(*paints, ground=40, **options):
    return region_of(CAMERA.take(ground, paints, **options))


def test_the_whole_pipeline_is_within_a_tenth_of_a_pixel_through_a_distorting_lens(tmp_path):
    (errors,) = plate_errors(np.random.default_rng(31), tmp_path, 1, dark=True, deep=True)
    assert np.abs(errors[:5]).max() < 0.1 and np.abs(errors[5:]).max() < 0.2


@pytest.mark.parametrize("seed", range(12))
def test_any_size_is_measured_within_a_tenth_of_a_pixel(seed):
    rng = np.random.default_rng(seed)
    camera = TestCamera((120, 100), rng.uniform(0.6, 1.8), rng.uniform(1, 3))
    size, (ground, part) = rng.uniform(54, 66), rng.permutation([40, 190])
    options = {"shift": complex(*rng.uniform(-2, 2, 2)), "degrees": rng.uniform(-8, 8), "seed": seed, "deep": seed % 2}
    for tool, form in ((WIDTH, box(0, size, 50)), (BORE, disc(0, size))):
        assert value_of(tool, region_of(camera.take(ground, [(form, part)], **options))) == pytest.approx(size, abs=0.1)


@pytest.mark.parametrize("seed", range(30))
def test_noise_and_texture_never_give_a_value(seed):
    rng = np.random.default_rng(seed)
    texture = cv2.GaussianBlur(rng.normal(0, 1, (100, 120)), (0, 0), rng.uniform(0.3, 4))
    region = region_of((120 + rng.choice([0, 3, 20, 50]) * texture / texture.std()).clip(0, 255).astype(np.uint8))
    first = tool_of("distance", between=[each | {"choose": "first"} for each in SIDES], **PX)
    assert all(math.isnan(value_of(tool, region)) for tool in (WIDTH, first, BORE, LENGTH))


@pytest.mark.parametrize(
    ("tool", "paints", "remark"),
    [
        (WIDTH, [(box(0, 110, 50), 180)], "no edge was found"),
        (WIDTH, [(box(side, 1, 80), 180) for side in (-30, 30)], "no edge was found"),
        (WIDTH, [(box(0, 76, 50), 110), BAR], "more than one edge"),
        (WIDTH, [BAR, (box(-30 + 8j, 10, 14), 40)], "of the edge is straight"),
        (BORE, [DISC, (box(30, 14, 60), 40)], "of the edge is round"),
        (BORE, [(box(0, 52, 52), 180)], "of the edge is round"),
        (LENGTH, [(box(20, 100, 50), 180)], "touches the edge"),
        (LENGTH, [(disc(side, 30), 180) for side in (-25, 25)], "more than one object"),
    ],
)
def test_what_is_not_a_clear_edge_has_no_value_and_says_why(tool, paints, remark):
    result = tool.inspect(seen(*paints))
    (measurement,) = result.measurements
    assert measurement.value is None and not measurement.ok and not measurement.needs_rework
    assert remark in result.remark


def test_dust_on_an_edge_does_not_move_it():
    wide = tool_of("distance", between=[each | {"width_px": 40} for each in SIDES], **PX)
    for tool, part in ((wide, BAR), (BORE, DISC)):
        assert value_of(tool, seen(part, (disc(31, 4), 180))) == pytest.approx(60, abs=0.1)


@pytest.mark.parametrize(
    ("keys", "width"), [({"choose": "first"}, 76), ({"choose": "last"}, 60), ({"polarity": "bright_to_dark"}, 60)]
)
def test_one_of_several_edges_can_be_chosen(keys, width):
    tool = tool_of("distance", between=[each | keys for each in SIDES], **PX)
    assert value_of(tool, seen((box(0, 76, 70), 180), (box(0, 60, 50), 40))) == pytest.approx(width, abs=0.1)


def test_two_colours_of_one_grey_level_have_an_edge():
    region = seen((box(0, 60, 50), (40, 60, 200)), ground=(160, 120, 40))
    assert [value_of(tool, region) for tool in (WIDTH, LENGTH)] == pytest.approx([60, 60], abs=0.2)


def test_a_circle_gives_its_position_and_its_distance_from_an_edge():
    region, free = seen((box(0, 100, 90), 180), (disc(12.3 - 7.6j, 30), 40)), {"nominal": 0, "plus": 50, "minus": 50}
    found = tool_of("circle", circle=[70, 44, 15], x=free, y=free, **PX).inspect(region).measurements
    expected = {"circle": 30, "circle_x": 12.3, "circle_y": -7.6}
    assert {each.name: each.value for each in found} == pytest.approx(expected, abs=0.1)
    to_edge = tool_of("distance", between=[{"line": [2, 70, 20, 70]}, {"circle": [70, 44, 15]}], **PX)
    assert value_of(to_edge, region) == pytest.approx(62.3, abs=0.1)


@pytest.mark.parametrize("degrees", [88, 92])
@pytest.mark.parametrize("nominal", [88, 92])
def test_an_angle_is_not_taken_for_its_supplement(degrees, nominal):
    corner, side = -40 - 30j, cmath.rect(70, math.radians(degrees))
    lean = cmath.rect(1, math.radians(nominal - 90))
    start, end = 20 + 55j - 10 * lean, 20 + 55j + 10 * lean
    searches = [[60, 10, 60, 30], [start.real, start.imag, end.real, end.imag]]
    between = [{"line": line, "width_px": 40} for line in searches]
    tool = tool_of("angle", between=between, nominal=nominal, plus=1, minus=1)
    region = seen((polygon(corner, corner + 90, corner + 90 + side, corner + side), 180))
    assert value_of(tool, region) == pytest.approx(degrees, abs=0.2)


@pytest.mark.parametrize("degrees", [0, 23, 45, 101])
def test_the_outline_is_the_same_at_any_angle(degrees):
    region = seen((box(0, 70, 30), 180), (disc(0, 10), 40), degrees=degrees)
    tools = [tool_of("outline", measure=each, **PX) for each in ("length", "width", "area")]
    length, width, area = (value_of(tool, region) for tool in tools)
    assert (length, width) == pytest.approx((70, 30), abs=0.15) and area == pytest.approx(2100, rel=0.005)


def test_millimetres_follow_each_axis_of_the_scale_and_survive_a_resize():
    frame = CAMERA.take(40, [BAR])
    image = RegionImage(frame).moved(cv2.resize(frame, (240, 200)), shift_and_scale(0, 0, 0.5, 0.5))
    region = region_of(frame, Calibration(serial="1", width=120, mm_per_pixel=(0.1, 0.2)), image)
    sizes = [value_of(tool_of("outline", measure=each, **WIDE), region) for each in ("length", "width")]
    assert sizes == pytest.approx([10, 6], abs=0.04)


def test_a_search_outside_a_frame_is_a_fault():
    with pytest.raises(Fault) as raised:
        WIDTH.inspect(region_of(CAMERA.take(40, [BAR])[:, :100]))
    assert raised.value.reason == Reason.FRAME_MISMATCH


def test_the_lens_correction_equals_its_polynomial():
    calibration = TestCamera((640, 480), barrel=0.08, tilt=0.02).calibration()
    points, distortion = np.random.default_rng(0).uniform(0, 480, (50, 2)), calibration.distortion
    expected = distortion_terms(points, 640, 480) @ np.array([distortion.x, distortion.y]).T
    assert calibration.undistort(points) == pytest.approx(expected, abs=1e-6)


def test_a_soft_shadow_does_not_count_as_a_piece_of_the_part():
    camera = TestCamera((240, 200))
    light = cv2.GaussianBlur(camera.take(200, [(box(12 + 12j, 120, 60), 110)]), (0, 0), 9)
    covered = camera.take(0, [(box(0, 120, 60), 255)]) / 255
    image = np.rint(light + (50.0 - light) * covered).astype(np.uint8)
    assert value_of(LENGTH, region_of(image)) == pytest.approx(120, abs=0.7)
