import cv2
import numpy as np
import pytest

from station.domain import InputError, Reason, Verdict
from station.recipe import load_recipe
from tests.inspection.test_nests import GOOD, PIT, inspect, reasons
from tests.kit import plate, region_of, view_of, write_recipe
from tests.trays import INSIDE, LOCATOR

WITH_GROUND = LOCATOR | {"margin_px": 20}


def belt(*parts):
    """Each part is given as its picture, its centre, and the degrees by which it is turned clockwise."""
    frame = np.full((400, 640), 60, np.uint8)
    for picture, (x, y), degrees in parts:
        middle = np.subtract(picture.shape[::-1], 1) / 2
        matrix = cv2.getRotationMatrix2D(middle.tolist(), -degrees, 1)
        matrix[:, 2] += (x - 0.5, y - 0.5) - middle
        cv2.warpAffine(picture, matrix, (640, 400), frame, borderMode=cv2.BORDER_TRANSPARENT)
    return cv2.convertScaleAbs(frame + np.random.default_rng(0).normal(0, 0.7, frame.shape))


def write_loose_recipe(folder, steps=(LOCATOR, INSIDE), **loose_parts):
    return write_recipe(folder, view={"loose_parts": loose_parts}, region={"steps": list(steps)})


def test_each_part_gets_its_own_verdict_and_they_are_numbered_from_the_left(tmp_path):
    frame = belt((GOOD, (500, 100), 0), (PIT, (300, 290), 30), (GOOD, (100, 200), 75))
    result = inspect(write_loose_recipe(tmp_path), frame)
    assert reasons(result) == ["ok", "defect", "ok"] and result.verdict == Verdict.REJECT
    assert [each.name for each in result.positions] == ["1", "2", "3"]
    assert np.allclose([each.centre for each in result.positions], [(100, 200), (300, 290), (500, 100)], atol=1.5)
    assert np.allclose([(each.angle + 10) % 180 for each in result.positions], [85, 40, 10], atol=1.5)


@pytest.mark.parametrize(
    ("others", "reason"),
    [
        ([(GOOD, (300, 200), 0), (GOOD, (403, 200), 0)], "wrong_part"),
        ([(GOOD, (300, 200), 0), (GOOD, (340, 230), 40)], "wrong_part"),
        ([(plate(60, 60), (300, 200), 0)], "wrong_part"),
        ([(GOOD, (588, 200), 0)], "part_cut_off"),
        ([(GOOD, (630, 200), 0)], "wrong_part"),
    ],
    ids=["touching", "overlapping", "foreign", "at the edge", "half outside"],
)
def test_an_object_that_cannot_be_inspected_has_a_position_and_rejects_the_frame(tmp_path, others, reason):
    result = inspect(write_loose_recipe(tmp_path), belt((GOOD, (100, 200), 0), *others))
    assert reasons(result) == ["ok", reason] and result.verdict == Verdict.REJECT


def test_no_part_and_too_many_parts_are_faults_without_positions(tmp_path):
    recipe = write_loose_recipe(tmp_path, max_parts=2)
    none, many = inspect(recipe, belt()), inspect(recipe, belt(*((GOOD, (x, 200), 0) for x in (100, 300, 500))))
    assert (none.reason, none.positions, many.reason, many.positions) == (Reason.NO_PART, (), Reason.EXTRA_PART, ())
    assert load_recipe(recipe).recipe.max_positions == 2


def test_a_defect_on_a_near_neighbour_does_not_count_for_the_part(tmp_path):
    recipe, pit_at_edge = write_loose_recipe(tmp_path, [WITH_GROUND]), plate(104, 74, (3, 30, 8, 8, 20))
    assert reasons(inspect(recipe, belt((GOOD, (200, 200), 0), (pit_at_edge, (311, 200), 0)))) == ["ok", "defect"]
    assert reasons(inspect(recipe, belt((GOOD, (200, 200), 0), (GOOD, (306, 200), 0)))) == ["extra_part"] * 2


def test_a_crop_before_the_locator_keeps_other_things_out_of_the_search(tmp_path):
    crop = {"step": "rectangle", "x": 150, "y": 20, "width": 480, "height": 370}
    frame = belt((plate(60, 380), (60, 200), 0), (PIT, (300, 200), 0))
    (position,) = inspect(write_loose_recipe(tmp_path, [crop, LOCATOR, INSIDE]), frame).positions
    assert position.result.reason == Reason.DEFECT and np.allclose(position.box, (248, 163, 104, 74), atol=1)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([{"regions": [region_of()]}], "region face needs the step pattern or the step part"),
        (
            [{"regions": [region_of(steps=[LOCATOR]), region_of(name="rim", steps=[WITH_GROUND])]}],
            "region rim must have the same steps as region face",
        ),
        ([{"name": name, "regions": [region_of(steps=[LOCATOR])]} for name in "ab"], "only one view"),
    ],
)
def test_a_recipe_that_cannot_find_loose_parts_is_refused(tmp_path, views, message):
    with pytest.raises(InputError, match=message):
        load_recipe(write_recipe(tmp_path, views=[view_of(loose_parts={}, **view) for view in views]))
