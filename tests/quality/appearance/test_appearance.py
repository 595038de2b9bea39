"""The appearance check, fitted on plates that have a bore and a slot, beside a model that knows only pits and burrs."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.domain.errors import InputError
from station.domain.frame import Frame
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.quality.appearance import fitting
from station.quality.appearance.regions import GoodRegion, good_regions
from station.quality.appearance.saving import save_appearance_check
from station.recipe.appearance_files import picture_hash
from station.recipe.loading import load_recipe
from station.recipe.schema import Region
from station.system.stopwatch import Stopwatch
from station.vision.appearance.check import AppearanceCheck
from station.vision.appearance.file import APPEARANCE_FILE
from tests.kit import OIL, RUST, colour_plate, plate, region_of, write_recipe

WHOLE = Region.model_validate(region_of())
PIT = (30, 90, 9, 9, 5)


def part(*marks, seed=1000, bore=True):
    image = plate(160, 128, (100, 20, 10, 88, 160), *marks, seed=seed)
    return cv2.circle(image, (56, 50), 16, (75,), -1) if bore else image


def regions(frames, region=WHOLE):
    return [each for n, frame in enumerate(frames) for each in good_regions(frame, str(n), f"{n}.png", region, None)]


@pytest.fixture(scope="module")
def fitted():
    fit = fitting.fit_appearance_check(regions(part(seed=n) for n in range(30)))
    assert not fit.outliers and not fit.learned_outliers
    return fit.check.to_bytes()


@pytest.fixture
def judge(tmp_path, fitted):
    def judge(frame, **region):
        recipe = write_recipe(tmp_path, region=region)
        save_appearance_check(fitted, WHOLE, tmp_path / "models" / "toy")
        return Pipeline(load_recipe(recipe), InferenceConfig(threads=1)).inspect({"top": Frame(frame)}, Stopwatch())

    return judge


def test_unseen_good_parts_pass_also_under_a_slightly_different_lamp(fitted):
    check = AppearanceCheck.from_bytes(fitted)
    frames = [cv2.convertScaleAbs(part(seed=100 + n), alpha=0.85 + 0.003 * n) for n in range(100)]
    assert sum(check.differences(frame).max() >= 1 for frame in frames) <= 1


def test_a_missing_bore_is_rejected_where_it_is_missing(judge):
    assert judge(part()).verdict == Verdict.ACCEPT
    result = judge(part(bore=False))
    assert (result.verdict, result.reason, result.decision.by) == (Verdict.REJECT, 9, "appearance")
    assert not result.reason.is_fault
    (defect,) = result.defects
    x, y, width, height = defect.box
    assert defect.kind == "appearance" and result.decision.is_by(defect)
    assert x < 56 < x + width and y < 50 < y + height and max(width, height) < 80


@pytest.mark.parametrize(
    "frame",
    [
        part((20, 80, 60, 24, 125)),
        part()[:, ::-1].copy(),
        np.hstack([part(), part(seed=5)]),
        plate(160, 128),
    ],
    ids=["tape", "the wrong way round", "two parts", "another product"],
)
def test_what_the_model_does_not_know_is_rejected(judge, frame):
    assert judge(frame).reason == Reason.APPEARANCE


@pytest.mark.parametrize(
    "rule",
    [{"verdict": "reject", "area_px": 200}, {"verdict": "reject", "count": 3}, {"verdict": "accept", "zone": "foot"}],
    ids=["size", "count", "explicitly"],
)
def test_a_tolerated_defect_does_not_trip_the_check_and_hides_nothing_else(judge, fitted, rule):
    assert AppearanceCheck.from_bytes(fitted).differences(part(PIT)).max() > 1
    region = {"rules": [{"class": "pit", **rule}], "zones": {"foot": {"rectangle": [0, 80, 160, 48]}}}
    result = judge(part(PIT), **region)
    assert result.verdict == Verdict.ACCEPT and [defect.kind for defect in result.defects] == ["pit"]
    assert judge(part(PIT, bore=False), **region).reason == Reason.APPEARANCE


@pytest.mark.parametrize("size", [{}, {"area_px": 50}])
@pytest.mark.parametrize("mark", [(20, 80, 36, 36, 5), (10, 110, 80, 2, 5)], ids=["hole", "wire"])
def test_large_damage_does_not_pass_as_one_pit_of_the_three_that_are_allowed(judge, size, mark):
    rules = [{"class": "pit", "verdict": "reject", "count": 3, **size}]
    assert judge(part(mark), rules=rules).reason == Reason.APPEARANCE


@pytest.mark.parametrize("rules", [[], [{"class": "pit", "verdict": "reject", "area_px": 9000}]])
def test_large_damage_that_passes_only_for_its_score_is_rejected(judge, rules):
    region = {"threshold": 0.95, "rules": [{"class": "burr", "verdict": "reject", "score": 0.2}, *rules]}
    assert judge(part((20, 80, 36, 36, 25)), **region).reason == Reason.APPEARANCE


def test_a_tolerated_bent_line_does_not_hide_what_it_surrounds(judge):
    rules, bent = [{"class": "pit", "verdict": "reject", "area_px": 3000}], [(16, 16, 76, 2, 5), (16, 16, 2, 94, 5)]
    bent += [(16, 108, 76, 2, 5)]
    assert judge(part(*bent), rules=rules).verdict == Verdict.ACCEPT
    assert judge(part(*bent, bore=False), rules=rules).reason == Reason.APPEARANCE


def test_a_defect_for_rework_is_not_scrapped_for_its_appearance(judge):
    assert judge(part((20, 80, 30, 30, 255))).verdict == Verdict.REWORK


def test_nothing_in_an_ignored_shape_counts(judge):
    steps, label = [{"step": "ignore", "rectangle": [112, 64, 48, 64]}], (116, 68, 40, 56, 190)
    assert judge(part(label)).reason == Reason.APPEARANCE
    assert judge(part(label), steps=steps).verdict == Verdict.ACCEPT
    assert judge(part(label, bore=False), steps=steps).reason == Reason.APPEARANCE
    narrow = [{"step": "ignore", "rectangle": [134, 0, 4, 128]}]
    assert judge(part((135, 10, 2, 100, 190))).reason == Reason.APPEARANCE
    assert judge(part((135, 10, 2, 100, 190)), steps=narrow).verdict == Verdict.ACCEPT


def test_a_check_is_only_for_pictures_that_are_cut_alike(judge, tmp_path):
    judge(part(), steps=[{"step": "frame", "min_width": 50}])
    assert not load_recipe(tmp_path / "recipes" / "plate.yaml").regions_without_appearance
    judge(part(), steps=[{"step": "rectangle", "x": 0, "y": 0, "width": 80, "height": 80}])
    assert load_recipe(tmp_path / "recipes" / "plate.yaml").regions_without_appearance == ["top/face"]


def test_a_check_that_knows_both_ways_round_is_not_for_parts_that_must_come_one_way():
    step = {"step": "part", "threshold": 40, "length_px": [100, 200], "width_px": [50, 100]}
    free, other_threshold, guided = (
        picture_hash(Region.model_validate(region_of(steps=[step | more])))
        for more in ({}, {"threshold": 50}, {"feed_angle": 0})
    )
    assert free == other_threshold != guided


def test_a_missing_or_damaged_file_stops_the_recipe_from_loading(judge, tmp_path, fitted):
    judge(part())
    file, recipe = tmp_path / "models" / "toy" / APPEARANCE_FILE, tmp_path / "recipes" / "plate.yaml"
    file.write_bytes(fitted[:-100])
    with pytest.raises(InputError, match=r"appearance\.npz: the appearance check has been changed or damaged"):
        Pipeline(load_recipe(recipe), InferenceConfig(threads=1))
    file.unlink()
    with pytest.raises(InputError, match=r"appearance\.npz: the appearance check cannot be read"):
        Pipeline(load_recipe(recipe), InferenceConfig(threads=1))


def test_damage_to_the_file_is_never_read_as_another_check(fitted):
    rng, expected = np.random.default_rng(0), AppearanceCheck.from_bytes(fitted).differences(part())
    for _ in range(200):
        at = int(rng.choice([rng.integers(len(fitted)), rng.integers(400), len(fitted) - 1 - rng.integers(900)]))
        data = (
            fitted[:at] + bytes([fitted[at] ^ int(rng.integers(1, 256))]) + fitted[at + 1 :] * int(rng.random() < 0.8)
        )
        try:
            check = AppearanceCheck.from_bytes(data)
        except ValueError:
            continue
        assert np.array_equal(check.differences(part()), expected)


def test_damaged_parts_among_the_good_ones_are_named_and_not_learned():
    fit = fitting.fit_appearance_check(regions(part(seed=n, bore=n > 2) for n in range(30)))
    assert fit.outliers == ["0.png", "1.png", "2.png"] and "0.png, 1.png, 2.png, which may be damaged" in fit.as_text()
    assert fit.check.differences(part(bore=False)).max() > 1


@pytest.mark.parametrize(("parts", "without_bore"), [(24, 4), (24, 9), (6, 1)])
def test_a_second_form_of_good_part_is_learned_and_named(parts, without_bore):
    fit = fitting.fit_appearance_check(regions(part(seed=n, bore=n >= without_bore) for n in range(parts)))
    assert not fit.outliers and fit.check.differences(part()).max() < 1
    assert without_bore == 1 or fit.check.differences(part(bore=False)).max() < 1
    assert fit.learned_outliers == [f"{n}.png" for n in range(without_bore)] and "learned 0.png" in fit.as_text()


def test_one_damaged_part_among_ten_is_not_learned():
    fit = fitting.fit_appearance_check(regions(part(seed=n, bore=n > 0) for n in range(10)))
    assert (fit.outliers, fit.learned_outliers) == (["0.png"], []) and fit.check.differences(part(bore=False)).max() > 1


def test_a_part_whose_ends_look_alike_may_come_either_way_round():
    check = fitting.fit_appearance_check(
        [replace(each, turns=2) for each in regions(part(seed=n) for n in range(15))]
    ).check
    assert check.differences(part()[::-1, ::-1].copy()).max() < 1 < check.differences(part(bore=False)).max()


@pytest.mark.parametrize("size", [(16, 16), (2000, 16)])
def test_three_copies_of_one_small_or_narrow_picture_give_a_check(size):
    image = plate(*size)
    check = AppearanceCheck.from_bytes(
        fitting.fit_appearance_check([GoodRegion(image, size, "one")] * 3).check.to_bytes()
    )
    assert check.differences(image).max() < 1 <= check.differences(np.full_like(image, 120)).max()


def test_a_region_of_the_wrong_size_is_rejected_for_its_size(judge):
    result = judge(cv2.resize(part(), None, fx=2, fy=1))
    (reached,) = result.decision.readings
    assert (result.reason, reached.name, reached.measured) == (9, "width_px", 320) and reached.limit < 320
    assert result.detail.startswith("Rejected: face is 320x128 px, but a good part is ")


@pytest.mark.slow
def test_a_stain_or_a_coating_of_the_same_grey_level_does_not_resemble_good_colour_parts():
    def coated(seed, *stains):
        return colour_plate(160, 128, (100, 20, 10, 88, (1.2, 1, 0.8)), *stains, seed=seed)

    check = fitting.fit_appearance_check(regions(coated(n) for n in range(15))).check
    check = AppearanceCheck.from_bytes(check.to_bytes())
    assert all(check.differences(coated(100 + n, (0, 0, 160, 128, (0.91, 0.9, 0.89)))).max() < 1 for n in range(20))
    for stain in ((30, 60, 14, 14, RUST), (60, 20, 14, 14, OIL), (0, 0, 160, 128, (0.88, 1, 1.05))):
        assert check.differences(coated(200, stain)).max() > 1
