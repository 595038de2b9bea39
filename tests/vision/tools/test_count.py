"""The tool `count`."""

import numpy as np
import pytest

from station.vision.geometry import RegionImage
from tools.bench.exact_parts import TestCamera, box, disc
from tools.bench.locating import taught
from tools.bench.measuring import HOLE_PX, HOLES, false_holes, region_of, tool_of, value_of

KEYS = {"polarity": "dark", "diameter": [22, 26], "unit": "px", "nominal": 4}
THREE = [(box(-60, 120, 150), 170), *((disc(each, HOLE_PX), 40) for each in HOLES[:3])]
FOUR = [*THREE, (disc(HOLES[3], HOLE_PX), 40)]


def counted(paints, seed=0, deep=False, **keys):
    frame = TestCamera((130, 170)).take(40, paints, shift=60, seed=seed, deep=deep)
    return value_of(tool_of("count", **KEYS | keys), region_of(frame))


@pytest.mark.parametrize("deep", [False, True])
def test_holes_are_counted_in_their_area_and_with_their_polarity(deep):
    assert [counted(paints, deep=deep) for paints in (THREE[:1], THREE, FOUR)] == [0, 3, 4]
    assert counted(FOUR, deep=deep, area={"rectangle": [0, 0, 130, 85]}) == 2
    assert counted(FOUR, deep=deep, polarity="bright") == 0


@pytest.mark.parametrize("name", false_holes(np.random.default_rng(0), 170, 40))
def test_three_holes_and_something_else_are_never_four_holes(name):
    for seed in (11, 12):
        assert counted(THREE + false_holes(np.random.default_rng(seed), 170, 40)[name], seed) != 4


def test_a_hole_that_is_open_only_in_its_middle_is_not_counted():
    assert counted([*THREE, (disc(HOLES[3], HOLE_PX), 70), (disc(HOLES[3], 14), 40)]) != 4


def test_blobs_may_have_any_shape_but_need_the_right_size():
    square, speck = (box(HOLES[3], 21.3, 21.3, 20), 40), (disc(-60, 8), 40)
    assert counted([*THREE, square, speck], of="blobs") == 4


@pytest.mark.parametrize("seed", range(8))
def test_any_number_of_holes_of_any_size_is_counted(seed):
    rng = np.random.default_rng(seed)
    diameter, number = rng.uniform(8, 20), rng.integers(1, 13)
    places = rng.permutation([complex(x, y) for x in (-96, -60, -24) for y in (-54, -18, 18, 54)])[:number]
    paints = [(box(-60, 200, 200), 170), *((disc(at + complex(*rng.random(2)), diameter), 40) for at in places)]
    assert counted(paints, seed, diameter=[diameter - 1.5, diameter + 1.5]) == number


def test_a_spot_on_the_belt_beside_a_located_part_counts_only_in_an_area():
    camera, ground = TestCamera((260, 290)), 210
    plate = [(box(0, 120, 150), 120), *((disc(each + 60, HOLE_PX), 30) for each in HOLES[:3])]
    locator = taught(camera.take(ground, plate)).model_copy(update={"margin_px": 60})
    frame = camera.take(ground, [*plate, (disc(92, HOLE_PX), 30)], degrees=10)
    region = region_of(frame, image=locator.apply(RegionImage(frame)))
    whole = {"rectangle": [0, 0, *region.region_image.size]}
    assert [value_of(tool_of("count", **KEYS, of="blobs", area=area), region) for area in (None, whole)] == [3, 4]
