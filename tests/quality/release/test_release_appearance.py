"""A release gives an appearance check to a recipe that has none."""

import json
from dataclasses import replace

import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.domain.frame import Frame
from station.domain.reasons import Reason
from station.inspection.pipeline import Pipeline
from station.operations.recipes import release
from station.quality.appearance.saving import save_appearance_check
from station.quality.release import drift_limits, reviewing
from station.quality.release.findings import FAILS, INSUFFICIENT, NOTE
from station.recipe.appearance_files import picture_hash
from station.recipe.schema import Region
from station.store import recipe_archive
from station.store.audit import releases
from station.system.stopwatch import Stopwatch
from station.vision.appearance.check import AppearanceCheck
from tests.kit import ONLY_TOOLS, region_of, write_recipe
from tests.quality.release.releasing import LOOSE, PIT, labelled, lenient_check, small, station_in, write_parts
from tests.quality.release.test_release import codes, held, refusal, reviewed
from tests.store.inspected_parts import ENGINEER

TAPED = small((10, 40, 70, 20, 125), seed=77)


@pytest.fixture(autouse=True)
def only_dimming(monkeypatch):
    monkeypatch.setattr(drift_limits, "PERTURBATIONS", drift_limits.PERTURBATIONS[:1])


@pytest.fixture
def context(tmp_path):
    write_recipe(tmp_path)
    return station_in(tmp_path, "gige", "4000")


def reason_for(frame, loaded_recipe):
    return Pipeline(loaded_recipe, InferenceConfig(threads=1)).inspect({"top": Frame(frame)}, Stopwatch()).reason


def test_an_older_release_no_longer_holds_for_real_cameras_and_the_next_one_fits_the_check(context):
    before = release.load_release_candidate(context, "plate")
    releases.add_release(context, ENGINEER, before, [], "", {})
    assert not held(context) and reason_for(TAPED, before) == Reason.OK

    review = reviewed(context, labelled(context.folder / "captures" / "first", good=12))
    assert "appearance_fitted" in codes(review, NOTE) and review.damage.total.caught > 55
    assert review.as_json()["painted_damage"]["painted"] == 66 and json.dumps(review.as_json())
    assert not (context.folder / "appearance").exists()

    version = release.approve_release(context, ENGINEER, "plate", review, "pilot").version
    after = release.load_release_candidate(context, "plate")
    assert held(context) and after.version == version != before.version
    assert (
        reason_for(TAPED, after)
        == reason_for(TAPED, recipe_archive.load_and_verify_archived_recipe(context, version))
        == Reason.APPEARANCE
    )
    assert reason_for(small(seed=77), after) == Reason.OK

    view = after.view(None)
    assert (
        after.model_of(view, view.regions[0]).appearance_for(picture_hash(view.regions[0]))
        == after.appearances["top", "face"]
    )

    # A changed rule keeps the check. Losing the file loses the release.
    write_recipe(context.folder, region={"threshold": 0.4})
    assert not release.load_release_candidate(context, "plate").regions_without_appearance
    write_recipe(context.folder)
    after.appearances["top", "face"].path.unlink()
    assert not held(context)


def test_a_check_is_fitted_again_only_on_request(context):
    def streaked(seed):
        frame = small(seed=seed)
        frame[:, ::6] += 40
        return frame

    release.approve_release(
        context, ENGINEER, "plate", reviewed(context, labelled(context.folder / "captures" / "first")), "pilot"
    )
    new = write_parts(context.folder / "captures" / "new", [(f"{n}.png", n, "good", streaked(n)) for n in range(9)])
    review = reviewed(context, new)
    assert not review.new_checks and review.left_out["other_product"] == 9 and held(context)
    assert any("--fit-appearance" in finding.detail for finding in review.findings)

    review = release.review_release(context, ENGINEER, "plate", new, LOOSE, fit_again=True)
    release.approve_release(context, ENGINEER, "plate", review, "a new grinding wheel")
    assert held(context) and reason_for(streaked(50), release.load_release_candidate(context, "plate")) == Reason.OK


def test_the_version_in_use_inspects_each_part_once_although_a_check_is_fitted(context, monkeypatch):
    monkeypatch.setattr(reviewing, "damage_test", lambda *_: None)
    samples = labelled(context.folder / "captures" / "first", good=4, defects=[PIT])
    in_use = release.approve_release(context, ENGINEER, "plate", reviewed(context, samples), "pilot").version
    write_recipe(context.folder, region={"threshold": 0.45})
    versions, inspect = [], Pipeline.inspect
    monkeypatch.setattr(Pipeline, "inspect", lambda s, *a: versions.append(s.loaded_recipe.version) or inspect(s, *a))
    review = release.review_release(context, ENGINEER, "plate", samples, LOOSE, fit_again=True)
    assert versions.count(in_use) == len(samples) and all(
        part.before == part.result.verdict for part in review.replayed
    )


def test_a_recipe_that_misses_painted_damage_needs_a_reason(context):
    blind = replace(AppearanceCheck.from_bytes(lenient_check()), limits=np.full(3, 1e9))
    save_appearance_check(blind.to_bytes(), Region.model_validate(region_of()), context.folder / "models" / "toy")
    review = reviewed(context, labelled(context.folder / "captures" / "first"))
    assert "damage_missed" in codes(review, INSUFFICIENT) and review.damage.gross["missing_feature"].caught == 0


@pytest.mark.parametrize(("good", "unseen"), [(12, 0), (60, 30)])
def test_false_rejects_are_counted_only_on_parts_that_the_new_check_has_not_learned(context, monkeypatch, good, unseen):
    monkeypatch.setattr(reviewing, "damage_test", lambda *_: None)
    review = reviewed(context, labelled(context.folder / "captures" / "first", good=good))
    assert (review.false_rejects.parts.total, review.new_checks[0].fit.images) == (unseen, good - unseen)


def test_too_few_good_images_release_nothing(context):
    review = reviewed(context, labelled(context.folder / "captures" / "first", good=2, defects=[PIT]))
    assert codes(review, FAILS) == ["appearance_unfitted"] and not review.objection
    assert refusal(release.approve_release, context, ENGINEER, "plate", review, "urgent") == "evidence_fails"


def test_a_region_without_a_model_is_released_only_with_its_appearance_check(context):
    write_recipe(context.folder, region=ONLY_TOOLS)
    before = release.load_release_candidate(context, "plate")
    releases.add_release(context, ENGINEER, before, [], "", {})
    assert not held(context) and reason_for(TAPED, before) == Reason.OK

    review = reviewed(context, labelled(context.folder / "captures" / "first", good=12))
    version = release.approve_release(context, ENGINEER, "plate", review, "pilot").version
    after = recipe_archive.load_and_verify_archived_recipe(context, version)
    assert held(context) and json.dumps(review.as_json())
    assert [reason_for(frame, after) for frame in (small(seed=77), TAPED)] == [Reason.OK, Reason.APPEARANCE]
