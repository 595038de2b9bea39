"""The damage test, and the shipped recipes under it."""

import csv
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.domain.errors import CheckFailed
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.inspection.reinspection import OfflineRecipe
from station.quality.damage.damage_test import GoodPart, run_damage_test
from station.quality.damage.painters import COLOUR_DAMAGE, GROSS_DAMAGE, hole
from station.quality.damage.painting import paint_damage
from station.quality.evaluation.faster_model import require_as_much_caught
from station.quality.evaluation.held_out import model_candidates
from station.recipe.library import SHIPPED_FOLDER, RecipeLibrary
from station.recipe.loading import find_recipe, load_recipe
from station.recipe.schema import Region
from station.sim.parts.rendered_set import RenderedSet
from station.system.image_files import read_frame
from station.system.progress import NoProgress
from tests.kit import plate, region_of, write_recipe

UNSEEN_SEED = 41


def finding_changes_over(pixels, good):
    def judge(frames):
        found = np.count_nonzero(cv2.absdiff(frames["top"], good) > 3) > pixels
        return InspectionResult(Verdict.REJECT if found else Verdict.ACCEPT, Reason.OK)

    return judge


def judge_of(loaded_recipe):
    return OfflineRecipe(loaded_recipe, InferenceConfig(threads=1)).inspect


@pytest.mark.parametrize("kind", GROSS_DAMAGE)
def test_damage_stays_in_the_region(kind):
    steps = [{"step": "rectangle", "x": 40, "y": 20, "width": 160, "height": 120}, {"step": "resize", "width": 80}]
    frame = plate()
    painted = paint_damage(
        frame, Region.model_validate(region_of(steps=steps)), GROSS_DAMAGE[kind], np.random.default_rng(1)
    )
    changed = painted != frame
    assert changed[20:140, 40:200].sum() == changed.sum() > 100


def test_a_hole_has_its_stated_size_in_the_frame_and_avoids_what_is_ignored():
    steps = [{"step": "resize", "width": 128}, {"step": "ignore", "rectangle": [0, 0, 64, 96]}]
    region, frame, rng = Region.model_validate(region_of(steps=steps)), plate(), np.random.default_rng(0)
    for _ in range(10):
        dark = paint_damage(frame, region, partial(hole, diameter=20), rng) < 70
        assert dark.sum() == pytest.approx(np.pi * 10**2, rel=0.1) and dark[:, :128].sum() < 0.15 * dark.sum()


def test_a_copy_that_misses_smaller_holes_than_its_original_is_refused(tmp_path):
    good, loaded_recipe = plate(), load_recipe(write_recipe(tmp_path))
    judges = [finding_changes_over(pixels, good) for pixels in (15, 15, 110, 10**6)]
    keen, same, coarse, blind = run_damage_test(
        loaded_recipe, [GoodPart(lambda: {"top": good}, judges)], NoProgress(), 2
    )
    assert (keen.smallest.diameter_px, coarse.smallest.diameter_px, blind.smallest) == (4, 11, None)
    assert keen.total == coarse.total and (keen.total.caught, blind.total.caught) == (2 * len(GROSS_DAMAGE), 0)
    assert blind.misses_too_much and "missed: 2 hole, 2 bite" in blind.as_text()
    assert "in all 4 tries is 4 px across" in require_as_much_caught([keen, same], "")
    assert require_as_much_caught([coarse, keen], "")
    for worse in (coarse, blind):
        with pytest.raises(CheckFailed, match="must catch as much"):
            require_as_much_caught([keen, worse], "")


@pytest.mark.parametrize(
    ("reason", "is_caught"), [(Reason.NO_PART, True), (Reason.MODEL_FAILED, False), (Reason.INTERNAL_ERROR, False)]
)
def test_an_image_check_catches_damage_but_a_failure_of_the_station_does_not(tmp_path, reason, is_caught):
    part = GoodPart({"top": plate()}.copy, [lambda images: InspectionResult(Verdict.REJECT, reason)])
    (test,) = run_damage_test(load_recipe(write_recipe(tmp_path)), [part], NoProgress(), 1)
    assert test.total.caught == is_caught * test.total.painted and test.misses_too_much != is_caught


def test_faint_damage_is_stated_from_the_size_and_contrast_that_the_recipe_sees(tmp_path):
    good = plate()

    def judge(frames):
        darker = good.astype(int) - frames["top"]
        found = np.count_nonzero(darker > 20) > 200 or np.count_nonzero(darker > 45) > 40
        return InspectionResult(Verdict.REJECT if found else Verdict.ACCEPT, Reason.OK)

    parts = [GoodPart({"top": good}.copy, [judge])]
    (test,) = run_damage_test(load_recipe(write_recipe(tmp_path)), parts, NoProgress(), 1, faint=True)
    spots = "from 22 px across if it is 30 grey levels darker, and from 11 px across if it is 60 grey levels darker"
    assert f"It catches a dark spot {spots}." in test.what_is_caught()
    assert [each["kind"] for each in test.as_json()["faint"]["missed"]] == ["bright_spot"]


def test_a_hole_that_could_not_be_painted_is_not_reported_as_found(tmp_path):
    steps = [{"step": "ignore", "rectangle": [0, 0, 256, 180]}]  # the largest hole does not fit into what is left
    loaded_recipe, good = load_recipe(write_recipe(tmp_path, region={"steps": steps})), plate()
    blind = GoodPart({"top": good}.copy, [finding_changes_over(10**6, good)])
    (test,) = run_damage_test(loaded_recipe, [blind], NoProgress(), 1)
    assert test.holes[0].tally.painted == 0
    assert test.smallest is None and "was found" not in test.as_text() and test.misses_too_much


@pytest.mark.parametrize("file", RecipeLibrary(SHIPPED_FOLDER, SHIPPED_FOLDER).recipes(), ids=lambda file: file.stem)
def test_a_shipped_recipe_accepts_good_parts_and_no_gross_damage(file):
    loaded_recipe, samples = load_recipe(file), RenderedSet.of(file, UNSEEN_SEED)
    judge = judge_of(loaded_recipe)
    parts = [{view: shot.frame for view, shot in samples.part(n).shots.items()} for n in (0, 2)]
    assert not loaded_recipe.regions_without_appearance and all(
        judge(frames).verdict == Verdict.ACCEPT for frames in parts
    )
    (test,) = run_damage_test(loaded_recipe, [GoodPart(frames.copy, [judge]) for frames in parts], NoProgress(), 1)
    in_colour = any(view.colour for view in loaded_recipe.recipe.views)
    assert test.total.caught == test.total.painted == len(GROSS_DAMAGE) + in_colour * len(COLOUR_DAMAGE)
    assert test.smallest and (file.stem != "valve-spool" or test.smallest.diameter_mm < 1)


def test_the_casting_recipe_rejects_a_missing_hub():
    file = find_recipe("casting")
    judge, frame = judge_of(load_recipe(file)), RenderedSet.of(file, UNSEEN_SEED).part(0).shots["top"].frame
    centre = np.argwhere(frame > 90).mean(0)[::-1].round().astype(int).tolist()
    hubless = cv2.circle(frame.copy(), centre, 56, (28,), -1)
    assert judge({"top": hubless}).reason == Reason.APPEARANCE


def test_real_tiles_pass_a_check_that_has_not_seen_them_unless_they_are_damaged(tiles):
    loaded_recipe = load_recipe(find_recipe("magnetic-tile"))
    with (tiles / "parts.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["label"] == "good"]
    parts = []
    for model in model_candidates(loaded_recipe.models["magnetic-tile"])[1:]:
        judge = judge_of(replace(loaded_recipe, models={"magnetic-tile": model.files}))
        frames = ({"face": read_frame(tiles / row["file"])} for row in rows if row["fold"] == model.fold)
        parts += [(GoodPart(each.copy, [judge]), judge(each).reason) for each in frames]
    assert len(parts) == len(rows) and sum(reason == Reason.APPEARANCE for _, reason in parts) <= 0.02 * len(parts)
    good = [part for part, reason in parts if reason == Reason.OK]
    assert not run_damage_test(loaded_recipe, good[::9], NoProgress(), 6)[0].misses_too_much
