"""What earlier releases, marks and captures mean for the next replay."""

import json
import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from station.cli.recipes.recipe import app
from station.datasets.reading.mask_detection import pixel_digest
from station.domain.errors import OperationError
from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.capture.writer import CaptureWriter
from station.operations.production import line
from station.operations.recipes import release
from station.quality.release.findings import FAILS, INSUFFICIENT, SUFFICIENT
from station.store.audit import known_bad, releases
from station.store.audit.audit_database import audit_entries, write_audit_entry
from station.store.audit.marks import VerdictMark, set_mark
from station.store.images import captures
from station.store.images.index import image_store_folder
from station.store.images.stored_images import stored_images_of
from station.system.image_files import write_image
from tests.kit import view_of, write_recipe
from tests.line.running import PATIENT, running, write_station
from tests.quality.release.releasing import (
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
from tests.quality.release.test_release import codes, held, only_replaying_and_dimming, refusal, reviewed
from tests.store.inspected_parts import ENGINEER, Inspection

LAX = {"threshold": 0.7}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    only_replaying_and_dimming(monkeypatch)


@pytest.fixture
def context(tmp_path):
    write_recipe(tmp_path)
    trained_on(made := station_in(tmp_path))
    return made


@pytest.fixture
def first(context):
    """The images of a release. The last of them shows a faint pit."""
    samples = labelled(context.folder / "captures" / "first", defects=[*[PIT] * 5, FAINT])
    approved(context, samples)
    return samples


def approved(context, samples):
    return release.approve_release(context, ENGINEER, "plate", reviewed(context, samples), "pilot")


def others(context, name="second", defect=PIT, change=lambda frame: frame):
    frames = [(f"{n}.png", n, "pit" if n % 2 else "good", small(*[defect][: n % 2], seed=500 + n)) for n in range(12)]
    return write_parts(context.folder / "captures" / name, [(*row[:3], change(row[3])) for row in frames])


def command(context, verb, *options):
    return CliRunner().invoke(app, [verb, "plate", str(context.folder), *options])


@pytest.mark.parametrize("since", ["not chosen", "deleted", "overwritten", "sorted as good", "other exposure"])
def test_accepting_a_bad_part_of_an_earlier_release_fails(context, first, since):
    faint, samples = next(each for each in first if each.image.name == "bad5.png"), others(context)
    if since == "deleted":
        shutil.rmtree(faint.image.parent)
    elif since == "overwritten":
        write_image(faint.image, small(seed=1))
    elif since == "sorted as good":
        samples += write_parts(context.folder / "again", [("moved.png", "m", "good", faint.read())])
    write_recipe(context.folder, region=LAX, view={"exposure_us": 200} if since == "other exposure" else {})
    review = reviewed(context, samples)
    assert codes(review, FAILS) == ["new_escapes"] and review.counts["known_bad"] == 6
    assert refusal(release.approve_release, context, ENGINEER, "plate", review, "x") == "evidence_fails"
    write_recipe(context.folder)
    assert held(context)


def test_known_bad_parts_do_not_dilute_the_escapes_of_the_chosen_images(context, first):
    review = reviewed(context, labelled(context.folder / "hard", defects=[MISSED]))
    assert review.escapes.images.rate < LOOSE.escape_rate and codes(review, FAILS) == ["escapes"]


def test_known_bad_parts_count_where_the_released_version_is_lost_and_their_own_loss_shows(context, first):
    shutil.rmtree(context.database.with_name("archive") / "products")
    write_recipe(context.folder, region=LAX)
    assert codes(reviewed(context, others(context)), FAILS) == ["new_escapes"]
    write_recipe(context.folder)
    kept = known_bad.known_bad_parts(context, "plate")
    known_bad.known_bad_image_file(context, kept[0].images["top"]).unlink()
    write_image(known_bad.known_bad_image_file(context, kept[1].images["top"]), small(seed=1))
    review = reviewed(context, others(context))
    assert len(review.missing) == 2 and codes(review, INSUFFICIENT) == ["known_bad_missing"]


@pytest.mark.parametrize("view", [{}, {"exposure_us": 200}, {"name": "renamed"}])
def test_accepting_a_part_that_is_marked_as_bad_fails(context, view):
    part = Inspection(context, simulated=True).run(frames={"top": small(FAINT, seed=50)})
    earlier = reviewed(context, samples := others(context))
    set_mark(context, ENGINEER, part, VerdictMark(Verdict.REWORK, "pit", "top"))
    assert refusal(release.approve_release, context, ENGINEER, "plate", earlier) == "review_outdated"
    write_recipe(context.folder, region=LAX, view=view)
    assert codes(reviewed(context, samples), FAILS) == ["new_escapes"]


def escaped(context, **evidence):
    """An older, lax version accepts a faint pit and keeps no lossless frames of it. A person marks the part as bad."""
    write_recipe(context.folder, region=LAX)
    settings = context.config.evidence.model_copy(update={"accepts_one_in": 100, **evidence})
    sparing = replace(context, config=context.config.model_copy(update={"evidence": settings}))
    inspection = Inspection(sparing, simulated=True)
    inspection.run(frames={"top": small(seed=49)})  # the first accept is the sample
    part = inspection.run(frames={"top": small(FAINT, seed=50)})
    assert part.outcome == "accept" and not stored_images_of(context, part.key).files
    set_mark(context, ENGINEER, part, VerdictMark(Verdict.REJECT, "pit", "top"))
    write_recipe(context.folder)
    return part


def test_a_marked_escape_is_replayed_from_its_compressed_image(context):
    part, samples = escaped(context), others(context)
    strict = reviewed(context, samples)
    assert (strict.counts["stored"], strict.escapes.parts.total) == (2, 6)
    release.approve_release(context, ENGINEER, "plate", strict)
    write_recipe(context.folder, region=LAX)
    lax = reviewed(context, samples)
    assert codes(lax, FAILS) == ["new_escapes"] and [each.source.record for each in lax.wrong] == [part.id]


def test_marked_parts_without_an_image_are_named(context):
    escaped(context, jpeg_quality=0)
    stopped = Inspection(context, simulated=True).run(frames={"top": small(PIT, seed=51)})
    set_mark(context, ENGINEER, stopped, VerdictMark(Verdict.REWORK, "pit", "top"))
    shutil.rmtree(image_store_folder(context))
    review = reviewed(context, others(context))
    assert review.left_out == {"no_image": 1} and codes(review, INSUFFICIENT) == ["known_bad_missing"]


def test_a_looser_copy_has_the_bad_parts_of_its_original_until_a_person_removes_them(context):
    escaped(context)
    approved(context, labelled(context.folder / "captures" / "first", defects=[*[PIT] * 5, FAINT]))
    write_recipe(context.folder, "copy", number=8, region=LAX)
    review = release.review_release(context, ENGINEER, "copy", samples := others(context), LOOSE)
    assert codes(review, FAILS) == ["new_escapes"] and [part.is_new_escape for part in review.wrong] == [True] * 2
    release.remove_bad_parts(context, ENGINEER, "copy", [part.source.known_bad.id for part in review.wrong], "grade B")
    assert release.review_release(context, ENGINEER, "copy", samples, LOOSE).grade == SUFFICIENT
    assert [len(known_bad.known_bad_parts(context, name)) for name in ("plate", "copy")] == [6, 5] and held(context)


@pytest.mark.parametrize("cause", ["damaged image", "new view"])
def test_a_bad_part_that_cannot_be_copied_from_the_original_is_reported(context, cause):
    part = Inspection(context, simulated=True).run(frames={"top": small(PIT, seed=50)})
    set_mark(context, ENGINEER, part, VerdictMark(Verdict.REJECT, "pit", "top"))
    views = ["top", "side"] if cause == "new view" else ["top"]
    if cause == "damaged image":
        stored_images_of(context, part.key).files["top"].write_bytes(b"damaged")
    write_recipe(context.folder, "copy", number=8, views=[view_of(name=view) for view in views])
    frames = [(f"a_{view}.png", "a", "good", small(seed=n)) for n, view in enumerate(views)]
    review = release.review_release(context, ENGINEER, "copy", write_parts(context.folder / "new", frames), LOOSE)
    (finding,) = (finding for finding in review.findings if finding.code == "known_bad_missing")
    assert finding.weight == INSUFFICIENT and f"(record {part.id}) of recipe plate" in finding.detail
    assert not known_bad.known_bad_image_file(context, pixel_digest(small(PIT, seed=50))).exists()


def test_a_renamed_recipe_can_be_withdrawn_under_its_new_name(context, first):
    (context.folder / "recipes" / "plate.yaml").rename(context.folder / "recipes" / "renamed.yaml")
    (standing,) = release.releases_to_withdraw(context, "renamed")
    release.withdraw_release(context, ENGINEER, "renamed", "claim", standing.version)
    assert not releases.is_released(context, release.load_release_candidate(context, "renamed"))


def test_an_image_that_changes_after_the_replay_is_not_kept_unseen(context):
    review = reviewed(context, samples := others(context))
    write_image(next(each.image for each in samples if not each.good), small(seed=1))
    assert refusal(release.approve_release, context, ENGINEER, "plate", review) == "review_outdated" and not held(
        context
    )


def test_a_wrongly_labelled_part_is_removed_by_its_number_with_a_reason(context, first):
    write_recipe(context.folder, region=LAX)
    options = "--images", str(others(context)[0].image.parent), "--reason", "x", "--json"
    (wrong,) = json.loads(command(context, "release", *options).stdout)["wrong"]
    assert refusal(release.remove_bad_parts, context, ENGINEER, "plate", [1, 2**70], "x") == "no_known_bad_part"
    assert command(context, "remove-bad-part", "--part", str(wrong["known_bad"]), "--reason", "a stain").exit_code == 0
    assert (
        audit_entries(context, 1)[0].after == {"reason": "a stain"}
        and len(known_bad.known_bad_parts(context, "plate")) == 5
    )
    assert reviewed(context, others(context)).grade == SUFFICIENT


@pytest.mark.parametrize("action", ["recipe.start", "recipe.switch", "recipe.restore"])
def test_after_going_back_the_replay_compares_with_the_version_in_use(context, action):
    old = approved(context, samples := others(context)).version
    Inspection(context, simulated=True).run(frames={"top": small(FAINT, seed=50)})
    write_recipe(context.folder, region=LAX)
    new = approved(context, samples).version
    assert reviewed(context, samples).previous == new
    write_audit_entry(context, ENGINEER, action, "plate", None, {"version": old})
    write_audit_entry(context, ENGINEER, "recipe.save", "plate", None, {"version": new})
    review = reviewed(context, samples)
    assert review.previous == old and len(review.changed_from_release) == 1


def test_a_failed_version_loses_its_release_and_its_old_images_do_not_bring_it_back(context, first):
    write_recipe(context.folder, "copy", number=8)
    release.approve_release(context, ENGINEER, "copy", release.review_release(context, ENGINEER, "copy", first, LOOSE))
    approved(context, first)
    earlier = reviewed(context, others(context))
    aims = "--escape-rate", "0.4", "--false-reject-rate", "0.4"
    done = command(
        context, "release", "--images", str(others(context, "hard", MISSED)[0].image.parent), "--dry-run", *aims
    )
    assert done.exit_code == 1 and "lost its release" in done.stdout
    assert not held(context) and not releases.valid_releases(context, "copy")
    assert [entry.action for entry in audit_entries(context, 3)] == ["release.withdraw"] * 2 + ["release.failed"]
    assert refusal(release.approve_release, context, ENGINEER, "plate", earlier) == "review_outdated"
    assert codes(reviewed(context, first), FAILS) == ["failed_before"]
    approved(context, others(context))
    assert held(context)


def test_a_release_that_was_lost_to_wrong_labels_comes_back_once_they_are_corrected(context):
    def capture(label):
        frames = [(f"{n}.png", n, label if n < 3 else "good", small(seed=700 + n)) for n in range(6)]
        return write_parts(context.folder / "captures" / "sorted", frames)

    assert approved(context, labelled(context.folder / "few", defects=[PIT])).reason
    assert reviewed(context, capture("pit")).withdrawn
    assert codes(reviewed(context, capture("good")[3:]), FAILS) == ["failed_before"]
    assert approved(context, capture("good")).reason and held(context)


def test_a_failure_by_a_marked_part_ends_with_the_mark_but_not_with_the_loss_of_its_image(context):
    part = Inspection(context, simulated=True).run(frames={"top": small(FAINT, seed=50)})
    set_mark(context, ENGINEER, part, VerdictMark(Verdict.REWORK, "pit", "top"))
    write_recipe(context.folder, region=LAX)
    assert codes(reviewed(context, few := labelled(context.folder / "few", defects=[PIT])), FAILS) == ["new_escapes"]
    shutil.rmtree(image_store_folder(context))
    assert codes(reviewed(context, few), FAILS) == ["failed_before"]
    set_mark(context, ENGINEER, part, None)
    assert reviewed(context, few).grade == INSUFFICIENT


def test_the_command_withdraws_one_version(context, first):
    old = releases.last_release(context, "plate").version
    write_recipe(context.folder, region={"threshold": 0.45})
    approved(context, first)
    assert refusal(release.withdraw_release, context, ENGINEER, "plate", " ") == "reason_needed"
    assert json.loads(command(context, "withdraw", "--reason", "claim", "--json").stdout)["still_released"] == [old]
    assert not held(context) and audit_entries(context, 1)[0].after["reason"] == "claim"
    with pytest.raises(OperationError, match=f"--version.*{old}"):
        release.withdraw_release(context, ENGINEER, "plate", "claim")
    assert command(context, "withdraw", "--reason", "claim", "--version", old[:8]).exit_code == 0
    assert not releases.valid_releases(context, "plate")


def test_a_running_line_is_the_version_in_use_and_drops_ready_with_its_release(tmp_path):
    trained_on(context := write_station(tmp_path, {"transport": "usb"}))
    old = approved(context, samples := others(context))
    with running(context) as rig:
        write_recipe(tmp_path, **PATIENT, region={"threshold": 0.45})
        approved(context, samples)
        assert reviewed(context, samples).previous == old.version and rig.status.ready
        assert refusal(release.withdraw_release, context, ENGINEER, "plate", "claim") == "which_release"
        release.withdraw_release(context, ENGINEER, "plate", "claim", old.version)
        assert rig.status.state == StationState.UNRELEASED
        assert line.use_recipe(context, ENGINEER, "plate").ready
        assert reviewed(context, others(context, "hard", MISSED)).withdrawn
        assert not rig.read().ready and rig.part() == (Verdict.REJECT, Reason.UNRELEASED)


def with_a_bore(frame):
    frame = frame.copy()
    frame[40:60, 40:60] = 0
    return frame


def blackened(frame):
    """The model finds no pit on it."""
    return (frame // 2 - 10 * (frame > 20)).clip(min=40).astype(frame.dtype)


@pytest.mark.parametrize("change", [with_a_bore, blackened], ids=["all rejected", "all accepted"])
def test_another_products_capture_is_left_out_and_costs_nothing(context, change):
    approved(context, others(context))
    review = reviewed(context, others(context, "other", change=change))
    assert review.left_out == {"other_product": 12} and held(context) and not review.failures
    assert "still valid" in command(context, "release", "--images", str(context.folder / "captures" / "other")).stdout
    assert reviewed(context, [each for each in others(context) if each.good]).grade == SUFFICIENT


def test_another_products_capture_does_not_block_a_first_release(context):
    assert codes(reviewed(context, others(context, "other", change=with_a_bore)), FAILS) == ["none_accepted"]
    assert reviewed(context, labelled(context.folder / "few", defects=[PIT])).grade == INSUFFICIENT


@pytest.mark.parametrize("known_by", ["release", "stored parts"])
def test_a_recipe_that_rejects_its_own_product_fails(context, known_by):
    if known_by == "release":
        approved(context, labelled(context.folder / "first"))
    else:
        Inspection(context, simulated=True).run(frames={"top": small(seed=50)})
    write_recipe(context.folder, region={"gates": {"min_brightness": 200}})
    assert "false_rejects" in codes(reviewed(context, others(context)), FAILS)


@pytest.mark.parametrize("noted_in", ["capture", "records"])
def test_images_from_a_replaced_camera_are_left_out(context, first, noted_in):
    folder, inspection = captures.capture_folder(context, "mixed"), Inspection(context, simulated=True)
    inspection.run(frames={"top": small(seed=50)}, cameras={"top": "0815-0000"})
    for number, serial, marks in ((1, "0815-0000", [MISSED]), (2, "0815-0001", [])):
        context = station_in(context.folder, serial=serial)
        CaptureWriter(context, "mixed", 1, release.load_release_candidate(context, "plate").recipe)
        write_image(folder / ("bad" if marks else "good") / f"{number:06}-top.png", small(*marks, seed=number))
        captures.append_record_key(folder, number, inspection.run(purpose="capture", cameras={"top": serial}).key)
    if noted_in == "records":
        (folder / captures.CAPTURE_FILE).write_text("lost: 0\n")
    else:
        (folder / captures.RECORDS_FILE).unlink()
    review = reviewed(context, release.read_release_images(folder))
    assert review.left_out == {"other_camera": 1 + 6 + 1}
    assert [part.source.name for part in review.replayed] == ["000002-top.png"]
