"""A release gives an appearance check to a recipe that has none."""

import json
from dataclasses import replace

import numpy as np
import pytest

from station.core.config import Inference
from station.core.reasons import Reason
from station.core.recipe import Region
from station.core.stopwatch import Stopwatch
from station.operations import release
from station.quality.appearance.saving import save_with_model
from station.quality.release import drift_limits
from station.store import archive, releases
from station.vision.appearance.check import AppearanceCheck
from station.vision.pipeline import Pipeline
from tests.kit import region_of, write_recipe
from tests.quality.releasing import LOOSE, PIT, labelled, lenient_check, site_in, small, write_parts
from tests.quality.test_release import codes, held, refusal, reviewed
from tests.store.kept import ENGINEER

TAPED = small((10, 40, 70, 20, 125), seed=77)


@pytest.fixture(autouse=True)
def only_dimming(monkeypatch):
    monkeypatch.setattr(drift_limits, "WAYS", drift_limits.WAYS[:1])


@pytest.fixture
def site(tmp_path):
    write_recipe(tmp_path)
    return site_in(tmp_path, "gige", "4000")


def reason_for(frame, product):
    return Pipeline(product, Inference(threads=1)).inspect({"top": frame}, Stopwatch()).reason


def test_an_older_release_no_longer_holds_for_real_cameras_and_the_next_one_fits_the_check(site):
    before = release.candidate(site, "plate")
    releases.add_release(site, ENGINEER, before, [], "", {})
    assert not held(site) and reason_for(TAPED, before) == Reason.OK

    review = reviewed(site, labelled(site.folder / "captures" / "first", good=12))
    assert "appearance_fitted" in codes(review, "note") and review.damage.total.caught > 55
    assert review.as_json()["painted_damage"]["painted"] == 66 and json.dumps(review.as_json())
    assert not (site.folder / "appearance").exists()

    version = release.approve(site, ENGINEER, "plate", review, "pilot").version
    after = release.candidate(site, "plate")
    assert held(site) and after.version == version != before.version
    assert reason_for(TAPED, after) == reason_for(TAPED, archive.restore_checked(site, version)) == Reason.APPEARANCE
    assert reason_for(small(seed=77), after) == Reason.OK

    view = after.view(None)
    assert after.model_of(view, view.regions[0]).appearance_for(view.regions[0]) == after.appearances["top", "face"]

    # A changed rule keeps the check. Losing the file loses the release.
    write_recipe(site.folder, region={"threshold": 0.4})
    assert not release.candidate(site, "plate").unchecked_regions
    write_recipe(site.folder)
    after.appearances["top", "face"].path.unlink()
    assert not held(site)


def test_a_check_is_fitted_again_only_on_request(site):
    def streaked(seed):
        frame = small(seed=seed)
        frame[:, ::6] += 40
        return frame

    release.approve(site, ENGINEER, "plate", reviewed(site, labelled(site.folder / "captures" / "first")), "pilot")
    new = write_parts(site.folder / "captures" / "new", [(f"{n}.png", n, "good", streaked(n)) for n in range(9)])
    review = reviewed(site, new)
    assert not review.new_checks and review.left_out["other_product"] == 9 and held(site)
    assert any("--fit-appearance" in finding.detail for finding in review.findings)

    review = release.review(site, ENGINEER, "plate", new, LOOSE, fit_again=True)
    release.approve(site, ENGINEER, "plate", review, "a new grinding wheel")
    assert held(site) and reason_for(streaked(50), release.candidate(site, "plate")) == Reason.OK


def test_a_recipe_that_misses_painted_damage_needs_a_reason(site):
    blind = replace(AppearanceCheck.from_bytes(lenient_check()), limits=np.full(3, 1e9))
    save_with_model(blind.to_bytes(), Region.model_validate(region_of()), site.folder / "models" / "toy")
    review = reviewed(site, labelled(site.folder / "captures" / "first"))
    assert "damage_missed" in codes(review, "thin") and review.damage.gross["missing_feature"].caught == 0


@pytest.mark.parametrize(("good", "unseen"), [(12, 0), (60, 30)])
def test_false_rejects_are_counted_only_on_parts_that_the_new_check_has_not_learned(site, monkeypatch, good, unseen):
    monkeypatch.setattr(release, "damage_test", lambda *_: None)
    review = reviewed(site, labelled(site.folder / "captures" / "first", good=good))
    assert (review.false_rejects.parts.total, review.new_checks[0].fit.images) == (unseen, good - unseen)


def test_too_few_good_images_release_nothing(site):
    review = reviewed(site, labelled(site.folder / "captures" / "first", good=2, defects=[PIT]))
    assert codes(review, "fails") == ["appearance_unfitted"] and not review.objection
    assert refusal(release.approve, site, ENGINEER, "plate", review, "urgent") == "evidence_fails"
