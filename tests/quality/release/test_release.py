import json
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from station.cli.recipes.recipe import app
from station.config.station_file import InferenceConfig
from station.config.yaml_file import write_yaml
from station.domain.errors import OperationError
from station.domain.frame import Frame
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.domain.status import STATION_ACTOR
from station.inspection import reinspection
from station.inspection.pipeline import Pipeline
from station.line.tracking.drift import DriftMonitor
from station.operations.recipes import release
from station.quality.perturbations import defocused, faded
from station.quality.release import drift_limits, reviewing
from station.quality.release.aims import ReleaseAims
from station.quality.release.findings import FAILS, INSUFFICIENT, NOTE, SUFFICIENT
from station.quality.release.known_bad import keep_bad_parts
from station.quality.release.parts import ReleasePart
from station.quality.release.replay import ReplayedPart
from station.recipe.loading import find_recipe, load_recipe
from station.sim.parts.rendered_set import RenderedSet
from station.store.audit import releases
from station.store.audit.audit_database import audit_entries
from station.store.audit.marks import VerdictMark, set_mark
from station.system.image_files import write_image
from station.system.progress import NoProgress
from station.system.stopwatch import Stopwatch
from tests.kit import COLOUR_VIEW, colour_plate, judge, view_of, write_recipe
from tests.quality.release.releasing import (
    BURR,
    FAINT,
    LOOSE,
    MISSED,
    PIT,
    labelled,
    small,
    station_in,
    trained_on,
    write_parts,
)
from tests.store.inspected_parts import ENGINEER, Inspection


def only_replaying_and_dimming(monkeypatch):
    """Painted damage and the other six kinds of drift take most of a review's time, and few tests are about them."""
    monkeypatch.setattr(drift_limits, "PERTURBATIONS", drift_limits.PERTURBATIONS[:1])
    monkeypatch.setattr(reviewing, "damage_test", lambda *_: None)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    only_replaying_and_dimming(monkeypatch)


@pytest.fixture
def whole_review(quick, monkeypatch):
    monkeypatch.undo()


@pytest.fixture
def context(tmp_path):
    write_recipe(tmp_path)
    made = station_in(tmp_path)
    trained_on(made)
    return made


@pytest.fixture
def samples(context):
    return labelled(context.folder / "captures" / "first")


def reviewed(context, samples=(), aims=LOOSE):
    return release.review_release(context, ENGINEER, "plate", samples, aims)


def codes(review, weight):
    return [finding.code for finding in review.findings if finding.weight == weight]


def refusal(work, *arguments):
    with pytest.raises(OperationError) as raised:
        work(*arguments)
    return raised.value.code


def held(context):
    return releases.is_released(context, release.load_release_candidate(context, "plate"))


@pytest.mark.usefixtures("whole_review")
def test_looking_releases_nothing_and_approving_does(context, samples):
    review = reviewed(context, samples)
    assert (review.grade, review.escapes.parts.total, review.false_rejects.parts.total) == (SUFFICIENT, 6, 6)
    assert review.damage.total.painted == 66 and not review.damage.misses_too_much
    drift = review.as_json()["drift"]
    assert [each["way"] for each in drift] == ["dimmer", "brighter", "blurred", "left", "right", "up", "down"]
    assert set(drift[0]) == {"way", "unit", "held", "changed_at", "change", "part", "set_aside", "late", "unwatched"}
    assert not held(context) and not audit_entries(context, 9)
    assert release.approve_release(context, ENGINEER, "plate", review).limits == review.limits
    (entry,) = audit_entries(context, 9)
    assert held(context) and (entry.who, entry.action, entry.after["thin_evidence"]) == ("engineer1", "release", False)


def test_insufficient_evidence_needs_a_reason_which_the_audit_trail_keeps(context):
    review = reviewed(context, labelled(context.folder / "few", defects=[PIT]))
    assert codes(review, INSUFFICIENT) == ["few_defective"]
    assert refusal(release.approve_release, context, ENGINEER, "plate", review, " \n") == "evidence_thin"
    assert refusal(release.approve_release, context, ENGINEER, "plate", review, "\x1b[2J") == "bad_reason"
    release.approve_release(context, ENGINEER, "plate", review, "pilot run")
    (entry,) = audit_entries(context, 9)
    assert (entry.action, entry.after["thin_evidence"], entry.after["reason"]) == ("release.thin", True, "pilot run")


def test_no_reason_releases_a_recipe_that_lets_defects_through(context):
    review = reviewed(context, labelled(context.folder / "hard", defects=[PIT, MISSED]))
    assert codes(review, FAILS) == ["escapes"] and [part.source.name for part in review.wrong] == ["bad1.png"]
    assert refusal(release.approve_release, context, ENGINEER, "plate", review, "in a hurry") == "evidence_fails"


def test_a_failure_is_audited_and_only_a_full_pass_outweighs_it(context, samples):
    Inspection(context, simulated=True).run(frames={"top": small(seed=50)})
    earlier = reviewed(context)
    reviewed(context, labelled(context.folder / "hard", defects=[MISSED] * 3))
    (entry,) = audit_entries(context, 9)
    assert (entry.who, entry.action, entry.after["evidence"]) == ("engineer1", "release.failed", FAILS)
    assert refusal(release.approve_release, context, ENGINEER, "plate", earlier, "in a hurry") == "evidence_fails"
    assert refusal(release.release_recipe, context, ENGINEER, "plate", None, "in a hurry") == "evidence_fails"
    assert codes(reviewed(context, samples, ReleaseAims(escape_rate=0.5, false_reject_rate=0.4)), FAILS) == [
        "failed_before"
    ]
    write_recipe(context.folder, "copy", number=8)
    assert codes(release.review_release(context, ENGINEER, "copy", samples[:7], LOOSE), FAILS) == ["failed_before"]
    assert not held(context)
    release.approve_release(context, ENGINEER, "plate", reviewed(context, samples))
    assert held(context)


def test_a_changed_recipe_must_face_the_parts_that_failed_it(context):
    samples = labelled(context.folder / "faint", defects=[FAINT])
    write_recipe(context.folder, region={"threshold": 0.7})
    assert codes(reviewed(context, samples), FAILS) == ["escapes"]
    write_recipe(context.folder, region={"threshold": 0.71})
    assert codes(reviewed(context, [sample for sample in samples if sample.good]), FAILS) == ["failed_before"]
    write_recipe(context.folder)
    assert reviewed(context, samples).grade == INSUFFICIENT


def test_a_replay_without_good_parts_is_not_held_against_the_recipe(context, samples):
    assert codes(reviewed(context, [sample for sample in samples if not sample.good]), FAILS) == ["none_accepted"]
    assert reviewed(context, [sample for sample in samples if sample.good]).grade == INSUFFICIENT


def test_parts_stored_under_a_faded_lamp_move_no_limit(context):
    samples = labelled(context.folder / "burrs", defects=[BURR] * 6)
    first = release.approve_release(context, ENGINEER, "plate", reviewed(context, samples))
    line = Inspection(context, simulated=True)
    for n in range(3):
        line.run(frames={"top": faded(small(seed=50 + n), 0.83)})
    assert codes(reviewed(context), FAILS) == ["only_drifted"]
    beside = reviewed(context, samples)
    assert beside.limits == first.limits and (beside.drifted, beside.grade) == (3, SUFFICIENT)
    for n in range(20):
        line.run(frames={"top": small(seed=60 + n)})
    mended = reviewed(context)
    assert mended.drifted == 3 and mended.limits[0].nominal == pytest.approx(first.limits[0].nominal, rel=0.01)
    dim = write_parts(context.folder / "dim", [(f"{n}.png", n, "good", faded(small(seed=n), 0.83)) for n in range(40)])
    assert "moved" in codes(reviewed(context, dim), NOTE)


def test_pictures_that_the_gates_refuse_prove_nothing(context, samples):
    write_recipe(context.folder, region={"gates": {"min_brightness": 200}})
    review = reviewed(context, samples)
    assert review.escapes.parts.total == 0 and codes(review, FAILS) == ["none_accepted"]
    assert "6 of the 6 good parts are not accepted, mostly as dark" in review.findings[-1].detail


@pytest.mark.parametrize(
    ("line", "weight", "code"), [(None, "fails", "too_slow"), (1, INSUFFICIENT, "slow_beside_line")]
)
def test_the_time_is_held_against_the_deadline(context, samples, monkeypatch, line, weight, code):
    seconds, rests = iter(range(10**6)), []
    clock = {"perf_counter": seconds.__next__, "thread_time": seconds.__next__, "sleep": rests.append}
    monkeypatch.setattr(reinspection, "time", type("Clock", (), clock))
    status = line and SimpleNamespace(recipe=SimpleNamespace(name="other"))
    monkeypatch.setattr(release.line, "read_line_status", lambda context: status)
    assert code in codes(reviewed(context, samples[5:7]), weight)
    assert bool(rests) == bool(line)


def test_parts_that_the_model_was_trained_on_are_no_evidence(context):
    frames = [(f"{n}.png", f"p{n // 2}", "pit", small(PIT, seed=n)) for n in range(4)]
    samples = write_parts(context.folder / "twice", frames)
    trained_on(context, samples[0].digest)
    review = reviewed(context, samples)
    assert (review.counts["trained_on"], review.escapes.parts.total, review.escapes.images.total) == (2, 1, 2)
    (context.folder / "models" / "toy" / "seen.txt").unlink()
    assert "training_unknown" in codes(reviewed(context, samples), INSUFFICIENT)


def test_colour_images_that_the_model_was_trained_on_are_no_evidence(context):
    samples = write_parts(context.folder / "rusty", colour_parts())
    write_recipe(context.folder, view=COLOUR_VIEW)
    trained_on(context, samples[0].digest, samples[1].full_digest)
    assert reviewed(context, samples).counts["trained_on"] == 2


def test_known_bad_parts_survive_a_change_to_colour_or_are_reported_as_missing(context, samples):
    release.approve_release(context, ENGINEER, "plate", reviewed(context, samples))
    bad = sum(not sample.good for sample in samples)
    write_recipe(context.folder, view=COLOUR_VIEW)
    review = reviewed(context, write_parts(context.folder / "rusty", colour_parts()))
    assert (len(review.missing), review.counts["known_bad"], review.counts["refused"]) == (bad, 0, 0)
    keep_bad_parts(context, review.loaded_recipe, review.replayed)
    write_recipe(context.folder)
    review = reviewed(context)
    assert (len(review.missing), review.counts["known_bad"]) == (0, bad + 3)


def colour_parts():
    return [(f"{n}.png", f"p{n}", "pit", colour_plate(96, 80, (20, 20, 12, 8, (0, 0, 0.1)), seed=n)) for n in range(3)]


def test_stored_parts_show_changes_but_count_only_once_marked(context, samples):
    release.approve_release(context, ENGINEER, "plate", reviewed(context, samples))
    line = Inspection(context, simulated=True)
    _, marked, unmarked = (
        line.run(frames={"top": small(*m, seed=50 + n)}) for n, m in enumerate([(), [FAINT], [FAINT]])
    )
    line.run(frames={"top": small(PIT, seed=9)}, purpose="master")
    set_mark(context, ENGINEER, marked, VerdictMark(Verdict.ACCEPT, "", "", "engineer1", marked.time))
    unchanged = reviewed(context)
    assert unchanged.grade == INSUFFICIENT and "still_wrong" in codes(unchanged, INSUFFICIENT)
    write_recipe(context.folder, region={"threshold": 0.7})
    review = reviewed(context)
    assert review.counts | {"parts": 9, "known_bad": 6, "stored": 3, "unconfirmed": 2} == review.counts
    assert (review.false_rejects.parts.total, review.escapes.parts.total) == (1, 6)
    for changed in (review.changed_from_record, review.changed_from_release):
        assert {part.source.record for part in changed} == {marked.id, unmarked.id}
    write_recipe(context.folder, view={"exposure_us": 200})
    assert reviewed(context, samples).left_out == {"other_settings": 3}


def test_a_defect_that_only_the_released_version_stops_fails_the_recipe(context):
    samples = labelled(context.folder / "more", defects=[*[PIT] * 11, FAINT])
    release.approve_release(context, ENGINEER, "plate", reviewed(context, samples))
    write_recipe(context.folder, region={"threshold": 0.7})
    assert codes(reviewed(context, samples), FAILS) == ["new_escapes"]


@pytest.mark.usefixtures("whole_review")
def test_a_part_with_several_views_is_judged_whole(context):
    write_recipe(context.folder, views=[view_of(), view_of(name="far top")])
    shots = [("a", "top", ()), ("a", "far top", ()), ("b", "top", ()), ("b", "far top", [PIT]), ("c", "top", ())]
    frames = [(f"{p}_{v}.png", p, "pit" if m else "good", small(*m, seed=n)) for n, (p, v, m) in enumerate(shots)]
    review = reviewed(context, write_parts(context.folder / "views", frames))
    assert [(part.source.good, part.accepted) for part in review.replayed] == [(True, True), (False, False)]
    assert review.left_out == {"incomplete": 1} and {limit.view for limit in review.limits} == {"top", "far top"}


def test_nothing_simulated_releases_a_recipe_for_real_cameras(context, samples):
    release.approve_release(context, ENGINEER, "plate", reviewed(context, samples))
    Inspection(context, simulated=True).run()
    real = station_in(context.folder, "usb", width=96)
    assert not held(real)
    with pytest.raises(OperationError, match=r"12 rendered images.*\n.*7 parts from a simulated camera"):
        reviewed(real, labelled(context.folder / "drawn", source="rendered"))
    assert reviewed(real, samples).grade == SUFFICIENT
    assert codes(reviewed(real, labelled(context.folder / "elsewhere")), INSUFFICIENT) == ["foreign"]
    assert refusal(reviewed, station_in(context.folder, "usb", width=640), samples) == "nothing_to_replay"


def test_a_release_holds_for_one_version_on_these_cameras(context, samples):
    review = reviewed(context, samples)
    other_camera = station_in(context.folder, serial="0815-0001")
    assert refusal(release.approve_release, other_camera, ENGINEER, "plate", review) == "review_outdated"
    release.approve_release(context, ENGINEER, "plate", review)
    assert held(context) and not held(other_camera)
    files = review.loaded_recipe.models["toy"]
    retaught = replace(files, manifest=files.manifest.model_copy(update={"sha256": "1" * 64}))
    assert releases.release_of(context, replace(review.loaded_recipe, models={"toy": retaught})) is None
    write_recipe(context.folder, region={"threshold": 0.6})
    assert releases.confirm_by_masters(context, release.load_release_candidate(context, "plate")) is None
    assert refusal(release.approve_release, context, ENGINEER, "plate", review) == "review_outdated"


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_only_a_rounded_copy_is_released_for_one_device(context, precision):
    loaded_recipe = release.load_release_candidate(context, "plate")
    files = loaded_recipe.models["toy"]
    files = replace(files, manifest=files.manifest.model_copy(update={"precision": precision}))
    releases.add_release(context, ENGINEER, loaded_recipe := replace(loaded_recipe, models={"toy": files}), [], "", {})
    other = replace(context, config=context.config.model_copy(update={"inference": InferenceConfig(device="openvino")}))
    assert releases.is_released(context, loaded_recipe)
    assert releases.is_released(other, loaded_recipe) == (precision == "float32")


def test_a_recalibration_suspends_a_release_until_masters_pass(context, samples):
    def calibrated(scale):
        write_yaml(
            context.folder / "calibration" / "c.yaml", {"serial": "1", "width": 96, "mm_per_pixel": [scale, scale]}
        )
        return release.load_release_candidate(context, "plate")

    write_recipe(context.folder, view={"calibration": "c"})
    calibrated(0.1)
    first = release.approve_release(context, ENGINEER, "plate", reviewed(context, samples))
    loaded_recipe = calibrated(0.2)
    assert releases.release_of(context, loaded_recipe).suspended and not held(context)
    assert releases.confirm_by_masters(context, loaded_recipe, STATION_ACTOR) == first and held(context)
    assert [entry.action for entry in audit_entries(context, 9)] == ["release.confirm", "release"]
    assert releases.release_of(context, calibrated(0.3)).suspended


def margin_of(review, perturbation):
    return next(margin for margin in review.margins if margin.perturbation.name == perturbation)


def test_the_limit_lies_before_the_first_escape(context):
    review = reviewed(context, labelled(context.folder / "burrs", defects=[BURR] * 3))
    margin, limit = margin_of(review, "dimmer"), review.limits[0]
    assert margin.change == "escape" and 10 <= margin.held <= 14  # 255 falls to 225 at 12%
    assert limit.measure == "brightness" and 0.89 < limit.low / limit.nominal < 0.95


@pytest.mark.usefixtures("whole_review")
def test_a_gate_that_refuses_a_defective_part_does_not_hide_its_escape(context):
    speck = (20, 20, 2, 2, 0)
    assert judge(context.folder, defocused(small(speck, seed=0), 4), gates={"min_sharpness": 4}).reason.is_fault
    margin = margin_of(reviewed(context, labelled(context.folder / "specks", defects=[speck] * 2)), "blurred")
    assert margin.change == "escape" and 0.4 <= margin.held < 0.7


def test_one_part_right_at_the_threshold_is_set_aside_but_many_are_not(context):
    marginal = (30, 20, 10, 10, 226)
    one = margin_of(reviewed(context, labelled(context.folder / "one", defects=[marginal, BURR])), "dimmer")
    assert one.set_aside == 1 and one.held >= 10
    many = reviewed(context, labelled(context.folder / "many", defects=[marginal] * 6))
    assert margin_of(many, "dimmer").held <= 1 and "late" in codes(many, INSUFFICIENT)


def test_the_command_exits_1_unless_the_evidence_is_enough(context, samples):
    def run(*options):
        folder = str(samples[0].image.parent)
        done = CliRunner().invoke(app, ["release", "plate", str(context.folder), "--images", folder, *options])
        return done.exit_code, json.loads(done.stdout)["released"] if "--json" in options else done.stdout

    code, text = run()
    assert code == 1 and "takes 59 defective parts" in text and "Not released" in text
    assert run("--json", "--dry-run", "--escape-rate", "0.4", "--false-reject-rate", "0.4") == (0, False)
    assert not held(context)
    assert run("--json", "--reason", "pilot run") == (0, True) and held(context)


@pytest.fixture(scope="module")
def judged():
    """The judgement of a rendered casting, by its index. Those with an even index are good."""
    samples = RenderedSet.of(find_recipe("casting"), seed=5)
    pipeline = Pipeline(load_recipe(find_recipe("casting")), InferenceConfig(threads=1))

    @cache
    def judge_part(index):
        return pipeline.inspect(
            {view: Frame(shot.frame) for view, shot in samples.part(index).shots.items()}, Stopwatch()
        )

    return judge_part


@pytest.mark.usefixtures("whole_review")
@pytest.mark.parametrize("defective", [0, 14])
def test_limits_from_one_accepted_part_do_not_stop_steady_parts(judged, defective, tmp_path):
    write_image(file := tmp_path / "any.png", small(seed=0))
    parts = [
        ReplayedPart(ReleasePart({"top": file}, str(n), n == 0), judged(n), [f"{n:08x}"], 1, False, None)
        for n in (0, *range(1, 2 * defective, 2))
    ]
    # The smallest drift gives this recipe a fault, so its limits are as narrow as they can be.
    fault = replace(judged(0), verdict=Verdict.REJECT, reason=Reason.DARK)
    sensitive = SimpleNamespace(loaded_recipe=load_recipe(find_recipe("casting")), inspect=lambda *_: fault)
    limits, _ = drift_limits.find_limits(parts, sensitive, NoProgress())
    assert limits[0].low and limits[0].high
    watch = DriftMonitor(limits)

    steady = [judged(index) for index in range(100, 180, 2)]
    assert {watch.add(result) for result in steady} == {None}
    assert all(watch.review(result) is result for result in steady)
