"""Each operation, through the channel of a whole line."""

import threading

import numpy as np
import pytest

from station.app.checks.station_check import check_station
from station.config.yaml_file import write_yaml
from station.devices.cameras.basler.driver import BaslerCamera
from station.domain.errors import OperationError
from station.domain.plc_interface import NO_CHECK, CommandOutcome, Notice, PlcCommand, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.domain.status import Actor
from station.inspection.pipeline import Pipeline
from station.line.commands import control
from station.line.recipes import switching
from station.line.recipes.loading import read_recipe
from station.line.tracking.drift import DRIFT_PARTS_IN_A_ROW
from station.operations.production import line
from station.quality.appearance.fitting import fit_appearance_check
from station.quality.appearance.regions import GoodRegion
from station.quality.appearance.saving import save_appearance_check
from station.recipe.drift_limits import DriftLimit
from station.recipe.library import RecipeLibrary
from station.recipe.schema import Region
from station.store.audit import master_checks
from station.store.audit.line_starts import has_line_run
from station.store.audit.releases import add_release
from station.store.images.captures import capture_folder, captured_frames_in
from station.vision.calibration.values import CalibrationStep
from tests.kit import eventually, plate, region_of, write_model, write_recipe
from tests.line.running import BAD, GOOD, OPERATOR, PATIENT, audited, recorded, running, write_station

ACCEPTED = (Verdict.ACCEPT, Reason.OK)
STRICT = {"gates": {"min_brightness": 200}}
MASTERS = {"parts": [{"name": "sound", "verdict": "accept"}, {"name": "pitted", "verdict": "reject", "class": "pit"}]}
REAL = {"transport": "usb"}
CAPPED = np.full((192, 256), 3, np.uint8)
ENGINEER = Actor("engineer1", "command line")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(switching, "SWITCH_S", 30)


def refusal(operation, *arguments, **keywords):
    with pytest.raises(OperationError) as raised:
        operation(*arguments, **keywords)
    return raised.value.code


def release(context, *limits):
    add_release(
        context, ENGINEER, read_recipe(context, RecipeLibrary.of(context).recipe("plate")), limits, "a test", {}
    )


def test_without_a_line_there_is_no_status_and_no_change(tmp_path):
    context = write_station(tmp_path)
    assert line.read_line_status(context) is line.read_last_part(context) is None
    assert refusal(line.reset_line, context, OPERATOR) == "no_line"


def test_a_switch_works_unarmed_is_audited_and_survives_a_restart(tmp_path):
    context = write_station(tmp_path)
    write_recipe(tmp_path, "strict", number=8, region=STRICT, **PATIENT)
    with running(context, armed=False) as rig:
        status = line.use_recipe(context, OPERATOR, "strict")
        assert (status.state, status.recipe.name, rig.read().check_in) == (StationState.UNARMED, "strict", NO_CHECK)
        assert audited(context) == [("operator1", "recipe.switch")]
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.DARK)
        assert rig.command(PlcCommand.CHANGE_RECIPE, 7) == CommandOutcome.DONE
        assert rig.part() == ACCEPTED
    assert audited(context)[1:] == [("PLC", "recipe.switch")]


def test_a_switch_that_fails_leaves_the_old_recipe_and_says_why(tmp_path):
    context = write_station(tmp_path)
    write_recipe(tmp_path, "broken", number=9, region={"model": "absent"})
    write_recipe(tmp_path, "unshootable", number=10, view={"exposure_us": 0.001})
    write_recipe(tmp_path, "twin", number=11)
    write_recipe(tmp_path, "other-twin", number=11)
    with running(context) as rig:
        for name, code, why in [
            ("broken", "recipe_unusable", "no model 'absent'"),
            ("unshootable", "device_refused", "ExposureTime"),
            ("twin", "recipe_unusable", "have the number 11"),
            ("../station", "recipe_unusable", "has no recipe"),
        ]:
            assert refusal(line.use_recipe, context, OPERATOR, name) == code
            assert why in rig.status.switch_problem
            assert rig.part() == ACCEPTED
        assert not line.use_recipe(context, OPERATOR, "plate").switch_problem
    assert len(audited(context)) == 1


def gate(monkeypatch, owner, name):
    """Calls wait at it until it is opened."""
    reached, opened, function = threading.Event(), threading.Event(), getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a: (reached.set(), opened.wait(20), function(*a))[2])
    return reached, opened


def test_the_line_stays_ready_while_models_load_and_a_part_in_flight_keeps_its_recipe(tmp_path, monkeypatch):
    context = write_station(tmp_path)
    write_recipe(tmp_path, "strict", number=8, region=STRICT, **PATIENT)
    with running(context) as rig:
        loading, loaded = gate(monkeypatch, switching, "load_pipeline")
        switch = threading.Thread(target=line.use_recipe, args=(context, OPERATOR, "strict"))
        switch.start()
        assert loading.wait(20) and rig.part() == ACCEPTED
        inspecting, inspected = gate(monkeypatch, Pipeline, "inspect")
        in_flight = rig.trigger()
        assert inspecting.wait(20)
        loaded.set()
        eventually(lambda: rig.read().state == StationState.CHANGING)
        assert rig.part() == (Verdict.REJECT, Reason.NOT_READY)
        inspected.set()
        switch.join()
        assert (rig.result(in_flight).verdict, rig.result(in_flight).recipe, rig.read().recipe) == (1, 7, 8)


@pytest.mark.parametrize("slow", [(switching, "load_pipeline"), (BaslerCamera, "configure")])
def test_a_switch_over_its_time_leaves_the_old_recipe(tmp_path, monkeypatch, slow):
    context = write_station(tmp_path)
    write_recipe(tmp_path, "strict", number=8, region=STRICT, view={"exposure_us": 900}, **PATIENT)
    with running(context) as rig:
        _, opened = gate(monkeypatch, *slow)
        monkeypatch.setattr(switching, "SWITCH_S", 0.3)
        rig.loop.call_soon_threadsafe(rig.loop.call_later, 0.5, opened.set)
        assert rig.command(PlcCommand.CHANGE_RECIPE, 8) == CommandOutcome.FAILED
        assert "would take over" in rig.status.switch_problem
        assert rig.part() == ACCEPTED and rig.exposure_us == 100
        monkeypatch.setattr(switching, "SWITCH_S", 30)
        assert rig.command(PlcCommand.CHANGE_RECIPE, 8) == CommandOutcome.DONE


def test_edits_reach_the_line_by_neither_a_crash_nor_a_calibration_but_by_a_deliberate_start(tmp_path):
    context = write_station(tmp_path)
    with running(context, crash=True) as rig:
        version = rig.status.recipe.version
        write_recipe(tmp_path, region=STRICT, **PATIENT)
        (tmp_path / "models/toy/model.onnx").write_bytes(b"half copied")
    with running(context) as rig:
        assert rig.status.recipe.version == line.reload_recipe(context, OPERATOR).recipe.version == version
        rig.scene = CAPPED
        line.calibrate_view(context, OPERATOR, CalibrationStep.DARK)
        assert rig.status.recipe.version != version and rig.part() == ACCEPTED
    write_model(tmp_path / "models/toy")
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.DARK)


def test_a_version_that_cannot_be_resumed_stops_the_line_until_a_reset(tmp_path):
    context = write_station(tmp_path)
    with running(context, crash=True) as rig:
        (tmp_path / f"data/archive/products/{rig.status.recipe.version}.json").unlink()
    write_recipe(tmp_path, description="edited", **PATIENT)
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.RECIPE_DIFFERS)
        assert line.reset_line(context, OPERATOR).ready and rig.part() == ACCEPTED


def test_a_hold_survives_a_crash_and_alone_allows_shots(tmp_path):
    context = write_station(tmp_path)
    with running(context, crash=True):
        assert refusal(line.take_live_frame, context, OPERATOR, "top") == "not_held"
        line.hold_line(context, OPERATOR)
    with running(context) as rig:
        assert (rig.status.held_by, rig.part()) == ("operator1", (Verdict.REJECT, Reason.HELD))
        assert not line.reset_line(context, OPERATOR).ready
        assert np.array_equal(line.take_live_frame(context, OPERATOR, "top"), GOOD)
        assert refusal(line.take_live_frame, context, OPERATOR, "side") == "no_such_view"
        assert refusal(line.begin_capture, context, OPERATOR, "new", count=1) == "held"
        assert line.resume_line(context, OPERATOR).ready and rig.part() == ACCEPTED
    assert [action for _, action in audited(context)] == ["line.hold", "line.reset", "line.resume"]


@pytest.mark.parametrize("family", ["ace2", "ace_gige", "ace_usb", "racer2"])
def test_shots_while_held_leave_a_wired_cameras_count_right(tmp_path, family):
    scans = family == "racer2"
    view = {"line_scan": {"lines": 192, "strip_lines": 50}} if scans else {}
    camera = {"trigger": {"line": 1}} | ({"encoder": {}} if scans else {})
    context = write_station(tmp_path, camera, window_ms=900, interval_ms=10_000, view=view)
    with running(context, family=family) as rig:
        assert rig.part() == ACCEPTED
        line.hold_line(context, OPERATOR)
        frames, shooter = (
            [],
            threading.Thread(target=lambda: frames.append(line.take_live_frame(context, OPERATOR, "top"))),
        )
        shooter.start()
        while scans and shooter.is_alive():
            assert rig.part() == (Verdict.REJECT, Reason.HELD)
            shooter.join(0.1)
        shooter.join()
        line.resume_line(context, OPERATOR)
        assert np.array_equal(frames[0], GOOD)
        assert [rig.part(BAD), rig.part()] == [(Verdict.REJECT, Reason.DEFECT), ACCEPTED]


def test_the_last_part_comes_reduced_with_its_records_key(tmp_path):
    context = write_station(tmp_path)
    with running(context) as rig:
        rig.part()
        rig.part(BAD)
        last = line.read_last_part(context, 64)
        assert (last.frames["top"].shape, last.scales["top"], last.frames["top"][11, 11]) == ((48, 64), 0.25, 0)
        assert last.key == rig.status.last_part and line.read_last_part(context, known=last.key) is None
    assert recorded(context, "session, number, verdict")[-1] == (last.key.session, last.key.number, "reject")


def test_masters_are_checked_at_changeover_and_after_calibration_by_the_plc_alone(tmp_path):
    context = write_station(tmp_path, masters=MASTERS)
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.MASTERS_DUE)
        assert rig.command(PlcCommand.CHECK_MASTERS) == CommandOutcome.DONE
        assert (rig.read().state, rig.read().ready, rig.status.masters.load) == (
            StationState.CHECKING_MASTERS,
            0,
            "sound",
        )
        assert (
            refusal(line.use_recipe, context, OPERATOR, "plate")
            == refusal(line.hold_line, context, OPERATOR)
            == "checking"
        )
        assert [rig.part(), rig.part(BAD)] == [(Verdict.REJECT, Reason.MASTER)] * 2
        assert rig.part() == ACCEPTED and 28_000 < rig.read().check_in <= 28_800

        assert rig.command(PlcCommand.CALIBRATE, CalibrationStep.DARK) == CommandOutcome.FAILED, "it sees a part"
        assert rig.read().ready
        rig.scene = CAPPED
        assert rig.command(PlcCommand.CALIBRATE, CalibrationStep.DARK) == CommandOutcome.DONE
        assert (rig.status.masters.due, rig.read().ready) == ("calibration", 0)
        line.begin_master_check(context, OPERATOR)
        rig.part()
        rig.part()
        assert "pitted: it must get reject" in rig.status.fault_detail
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.MASTERS_FAILED)
    assert [(check.outcome, check.actor) for check in master_checks.stored_master_checks(context)] == [
        ("failed", "operator1"),
        ("passed", "PLC"),
    ]
    assert master_checks.stored_master_checks(context)[-1].after_part <= 1
    assert recorded(context, "purpose, verdict, offered")[1:3] == [
        ("master", v, "reject") for v in ("accept", "reject")
    ]


def test_real_cameras_run_only_what_is_released_and_masters_keep_a_release(tmp_path):
    context = write_station(tmp_path, REAL, masters=MASTERS)
    write_recipe(tmp_path, "other", number=8)
    check = fit_appearance_check([GoodRegion(plate(seed=n), (256, 192), str(n)) for n in range(9)]).check
    save_appearance_check(check.to_bytes(), Region.model_validate(region_of()), tmp_path / "models" / "toy")

    def pass_masters():
        line.begin_master_check(context, OPERATOR)
        rig.part()
        rig.part(BAD)

    with running(context) as rig:
        pass_masters()
        assert (rig.status.state, rig.part()) == (StationState.UNRELEASED, (Verdict.REJECT, Reason.UNRELEASED))
        release(context)
        assert line.reload_recipe(context, ENGINEER).recipe.released and rig.part() == ACCEPTED
        assert refusal(line.use_recipe, context, OPERATOR, "other") == "not_released"
        assert rig.command(PlcCommand.CHANGE_RECIPE, 8) == CommandOutcome.FAILED

        rig.scene = CAPPED
        line.calibrate_view(context, OPERATOR, CalibrationStep.DARK, "top")
        assert not rig.status.recipe.released and rig.part() == (Verdict.REJECT, Reason.MASTERS_DUE)
        pass_masters()
        eventually(lambda: rig.status.recipe.released)
        assert rig.part() == ACCEPTED

        line.hold_line(context, OPERATOR)
        line.use_recipe(context, OPERATOR, "other")
        assert line.resume_line(context, OPERATOR).state == StationState.UNRELEASED


def test_another_cameras_calibration_lets_the_station_start_and_check_says_the_same(tmp_path, monkeypatch):
    calibration = {"serial": "0815-0000", "width": 256, "height": 192, "mm_per_pixel": [0.1, 0.1]}
    write_yaml(tmp_path / "calibration/lens.yaml", calibration)
    context = write_station(tmp_path, REAL, view={"calibration": "lens"})
    release(context)
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.WRONG_CALIBRATION)
        detail = rig.status.fault_detail
    for outside in ("check_camera", "check_link"):
        monkeypatch.setattr(f"station.app.checks.station_check.{outside}", lambda *_: "")
    monkeypatch.setattr("station.app.checks.station_check.check_services", lambda *_, **__: ())
    (problem,) = (problem for check in check_station(tmp_path) for problem in check.problems)
    assert "made for camera 0815-0000" in detail and detail in problem


def test_a_capture_needs_no_model_and_its_parts_never_meet_the_active_recipe(tmp_path):
    context = write_station(tmp_path)
    write_recipe(tmp_path, "new", number=8, region={"model": "untaught"}, view={"exposure_us": 700}, **PATIENT)
    with running(context) as rig:
        assert line.begin_capture(context, ENGINEER, "first", count=2, recipe="new").state == StationState.CAPTURING
        assert rig.exposure_us == 700
        assert [rig.part(), rig.part(BAD)] == [(Verdict.REJECT, Reason.CAPTURED)] * 2
        assert {result.recipe for result in rig.read().results} == {7}
        eventually(lambda: not rig.status.capture.running)
        assert rig.part() == (Verdict.REJECT, Reason.CAPTURE_ENDED)
        assert line.reset_line(context, OPERATOR).ready and rig.exposure_us == 100
        line.begin_capture(context, ENGINEER, "second", count=9, exposure_us=300)
        assert not line.end_capture(context, ENGINEER).ready and rig.part() == (Verdict.REJECT, Reason.CAPTURE_ENDED)
        assert line.reset_line(context, OPERATOR).ready and rig.part() == ACCEPTED
        assert refusal(line.begin_capture, context, ENGINEER, "third", count=0) == "bad_request"
        assert refusal(line.begin_capture, context, ENGINEER, "third", count=1, exposure_us=0.001) == "device_refused"
        line.begin_capture(context, ENGINEER, "third", count=9, exposure_us=300)
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.CAPTURE_ENDED) and rig.exposure_us == 100
    assert len(list(captured_frames_in(capture_folder(context, "first")))) == 2
    assert recorded(context, "purpose, recipe")[:3] == [("capture", "new")] * 2 + [("production", "plate")]


def test_a_release_brings_its_drift_limits_and_their_stop_outlasts_a_restart(tmp_path):
    context = write_station(tmp_path)
    limit = DriftLimit(
        view="top", region="face", measure="brightness", nominal=125, spread=0.5, parts=99, odd=2, high=145
    )
    with running(context) as rig:
        release(context, limit)
        line.reload_recipe(context, ENGINEER)
        assert {rig.part(GOOD + 14) for _ in range(15)} == {ACCEPTED}
        assert (rig.read().notice, rig.read().ready) == (Notice.DRIFT, 1) and 0.6 < rig.status.drift["brightness"] < 0.8
        for _ in range(DRIFT_PARTS_IN_A_ROW):
            rig.part(GOOD + 24)
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.DRIFT) and "brightness of top/face" in rig.status.fault_detail
        assert rig.command(PlcCommand.RESET) == CommandOutcome.DONE and rig.part() == ACCEPTED


def test_changes_wait_for_a_broken_ledger_in_order_and_are_then_refused(tmp_path, monkeypatch):
    context, audit, broken = write_station(tmp_path), control.write_audit_entry, [True]

    def audit_unless_broken(*arguments):
        if broken:
            raise OperationError("ledger_failed", "locked")
        audit(*arguments)

    monkeypatch.setattr(control, "write_audit_entry", audit_unless_broken)
    monkeypatch.setattr(control, "MAX_WAITING", 2)
    with running(context) as rig:
        eventually(lambda: has_line_run(context))
        line.reload_recipe(context, OPERATOR)
        monkeypatch.setattr(control, "SAVE_TIMEOUT_S", 0.1)
        rig.write(command_number=1, command=PlcCommand.RESET)
        assert refusal(line.reset_line, context, OPERATOR) == "not_saved" and rig.read().outcome == CommandOutcome.BUSY
        assert refusal(line.hold_line, context, OPERATOR) == "not_audited" and rig.part() == ACCEPTED
        assert refusal(line.reset_line, context, OPERATOR) == "not_audited"
        assert rig.command(PlcCommand.RESET) == rig.command(PlcCommand.CHANGE_RECIPE, 7) == CommandOutcome.FAILED
        assert not audited(context)
        broken.clear()
        eventually(lambda: len(audited(context)) == 2)
    assert audited(context) == [("PLC", "line.reset"), ("operator1", "line.reset")]
