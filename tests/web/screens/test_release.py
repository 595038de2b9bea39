import re

import pytest

from station.quality.release.drift_limits import PERTURBATIONS
from station.quality.release.findings import LEFT_OUT_CAUSES
from station.recipe.library import RecipeLibrary
from station.store.audit.audit_database import audit_entries
from station.store.audit.releases import last_release
from station.system.image_files import write_image
from station.web.translations.labels import LABELS
from tests.kit import write_recipe
from tests.quality.release.releasing import FAINT, PIT, small, trained_on
from tests.web.fake_line import job_named


@pytest.fixture
def replay(app, context, engineer):
    trained_on(context)

    def run(defects=(PIT,) * 6, **form):
        folder = context.folder / "captures" / "first"
        for n, marks in enumerate([()] * 6 + [[mark] for mark in defects]):
            (pile := folder / ("bad" if marks else "good")).mkdir(parents=True, exist_ok=True)
            write_image(pile / f"{n:06}-top.png", small(*marks, seed=n))
        (folder / "station-capture.yaml").write_text("lost: 0\n")
        engineer.post("/release/replay", data={"recipe": "plate", "capture": "first", **form})
        assert job_named(app, "release").ended.wait(60)
        return engineer.get("/release?recipe=plate").text

    return run


def approve(client, html, **form):
    ticket = re.search(r'name="ticket" value="(\w+)"', html)[1]
    return client.post("/release/approve", data={"ticket": ticket, **form}, follow_redirects=True).text


def test_an_engineer_looks_and_then_releases(context, engineer, replay):
    assert "never been released" in engineer.get("/release").text
    html = replay(escapes=40, false_rejects=40)
    assert "The evidence is sufficient" in html and "0 / 6" in html and last_release(context, "plate") is None
    assert "Released by engineer1" in approve(engineer, html)
    approve(engineer, html)
    assert [entry.action for entry in audit_entries(context, 9)].count("release") == 1


def test_insufficient_evidence_takes_a_reason_which_stays_text(context, engineer, replay):
    html = replay()
    approve(engineer, html)
    assert "The evidence is insufficient" in html and last_release(context, "plate") is None
    assert "&lt;b&gt;pilot" in approve(engineer, html, reason="<b>pilot")


def test_only_the_replay_on_the_screen_can_be_released(context, engineer, replay):
    earlier = replay(escapes=40, false_rejects=40)
    html = replay(defects=[(20, 20, 9, 9, 50)] * 6)
    assert "cannot be released" in html and "000006-top.png" in html and "ticket" not in html
    assert (audit_entries(context, 1)[0].who, audit_entries(context, 1)[0].action) == ("engineer1", "release.failed")
    approve(engineer, earlier, reason="any")
    assert last_release(context, "plate") is None


@pytest.mark.parametrize("form", [{"recipe": "recipes/plate.yaml"}, {"capture": "../recipes"}, {"escapes": "nan"}])
def test_a_form_names_no_path_and_no_odd_aim(app, engineer, form):
    engineer.post("/release/replay", data={"recipe": "plate", **form})
    assert job_named(app, "release") is None


def test_other_roles_are_refused(operator, maintenance):
    for client in (operator, maintenance):
        posts = [client.post(f"/release/{path}") for path in ("replay", "approve", "withdraw", "remove-bad-part")]
        assert [answer.status_code for answer in (client.get("/release"), *posts)] == [403] * 5


def test_every_perturbation_and_cause_has_a_label():
    assert {perturbation.name for perturbation in PERTURBATIONS} <= LABELS["release_way"].keys()
    assert {f"left_out_{cause}" for cause in LEFT_OUT_CAUSES} <= LABELS["release_finding"].keys()


def test_a_replay_of_an_earlier_version_is_not_shown_as_the_present_ones(context, engineer, replay):
    assert "since it was replayed" not in replay(escapes=40, false_rejects=40)
    file = RecipeLibrary.of(context).recipe("plate")
    file.write_text(file.read_text() + "deadline_ms: 987\n")
    html = engineer.get("/release?recipe=plate").text
    assert "changed since it was replayed" in html and "The evidence is sufficient" not in html and "ticket" not in html


def test_an_untouched_form_replays_the_known_bad_parts(context, engineer, replay):
    approve(engineer, replay(defects=[PIT, FAINT]), reason="pilot")
    write_recipe(context.folder, region={"threshold": 0.7})
    html = replay(defects=(), capture="")
    assert "cannot be released" in html and "known bad part 2, first/000007-top.png" in html and "ticket" not in html
    form = {"recipe": "plate", "part": 2, "reason": "a stain, not a pit"}
    assert "part 2 is removed" in engineer.post("/release/remove-bad-part", data=form, follow_redirects=True).text
    assert "stopped before" not in replay(defects=(), capture="")


def test_a_withdrawn_or_failed_version_is_not_shown_as_released(context, engineer, replay):
    html = approve(engineer, replay(), reason="pilot")
    form = {"recipe": "plate", "release": re.search(r'name="release">\s*<option value="(\w+)"', html)[1]}
    assert "Give a reason" in engineer.post("/release/withdraw", data=form, follow_redirects=True).text
    html = engineer.post("/release/withdraw", data=form | {"reason": "<b>claim"}, follow_redirects=True).text
    assert "engineer1 withdrew" in html and "&lt;b&gt;claim" in html and "Released" not in html
    assert "Released on insufficient" in approve(engineer, replay(), reason="claim was mistaken")
    html = replay(defects=[(20, 20, 9, 9, 50)] * 6)
    assert "lost its release" in html and "Released" not in html and "tag good" not in engineer.get("/recipes").text
