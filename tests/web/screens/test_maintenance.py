import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from station.cli.main import app as program
from station.domain.errors import CheckFailed
from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.domain.result import Verdict
from station.sim.calibration_targets import target_frame
from station.vision.calibration.values import CalibrationStep
from tests.kit import overwrite, plate
from tests.line.running import audited, running, write_station
from tests.sim.optics import FlawedOptics
from tests.web.fake_line import FakeLine

OPTICS = FlawedOptics((256, 192), (0.1, 0.1), vignetting=0.2, black=4)
CHANGES = ("hold", "resume", "calibrate", "rollback", "focus")


@pytest.fixture
def context(tmp_path):
    return write_station(tmp_path)


def post(client, what, **form):
    return client.post(f"/maintenance/{what}", data=form, follow_redirects=True).text


def waiting_on(page):
    return re.search(r'name="measurement" value="(\w+)"', page)[1]


def test_others_may_look_but_not_touch(operator, engineer, stranger):
    for client in (operator, engineer):
        for page in ("", "/history", "/devices", "/devices/now"):
            assert client.get(f"/maintenance{page}").status_code == 200
        assert client.get("/maintenance/live?view=top").status_code == 403
        assert {client.post(f"/maintenance/{what}").status_code for what in CHANGES} == {403}
    assert {stranger.post(f"/maintenance/{what}").status_code for what in CHANGES} <= {302, 303}


def test_the_sheet_needs_a_field_until_there_is_a_scale(maintenance):
    assert "width and height" in maintenance.get("/maintenance/target.svg").text
    assert "Pitch 3 mm" in maintenance.get("/maintenance/target.svg?width=50&height=40").text


@pytest.mark.realtime
def test_maintenance_calibrates_and_rolls_back(context, maintenance):
    with running(context) as rig:
        version = rig.status.recipe.version
        assert "Working" in maintenance.get("/maintenance/devices").text
        post(maintenance, "hold")
        assert not rig.status.ready
        assert "not dark" in post(maintenance, "calibrate", view="top", step=1)
        for step in CalibrationStep:
            rig.scene, pitch = target_frame(step, OPTICS), OPTICS.pitch_mm if step == CalibrationStep.SCALE else ""
            page = post(maintenance, "calibrate", view="top", step=step.value, pitch_mm=pitch)
            assert f"Saved as version {step + 1}" in page and "As left" in page
        page = post(maintenance, "calibrate", view="top", step=4, pitch_mm=2)
        assert "Keep it anyway" in page and 'value="2"' in page
        first, second = map(waiting_on, (page, post(maintenance, "calibrate", view="top", step=4, pitch_mm=20)))
        assert "can no longer be kept" in post(maintenance, "calibrate", view="top", step=4, measurement=first)
        assert "Saved as version 6" in post(maintenance, "calibrate", view="top", step=4, measurement=second)
        assert rig.status.recipe.version != version
        page = post(maintenance, "rollback", name="main", number=1)
        assert "Rollback to 1" in page and "Confirmed" in page
        assert rig.status.recipe.version == version
        post(maintenance, "resume")
        rig.arm()
        assert rig.part()[0] == Verdict.ACCEPT
    assert ("maintenance1", "calibration.rollback") in audited(context)


@pytest.mark.realtime
def test_the_live_picture_remembers_the_best_focus(context, maintenance, monkeypatch):
    def readings(scene):
        rig.scene = scene
        page = maintenance.get("/maintenance/live?view=top").text
        return [float(each) for each in re.findall(r'class="figure">([\d.]+)', page)]

    monkeypatch.setattr("station.web.screens.maintenance._LIVE_S", 0)
    with running(context) as rig:
        assert "Hold the line first" in maintenance.get("/maintenance/live?view=top").text
        post(maintenance, "hold")
        sharp, best, brightness, saturated = readings(plate())
        assert (best, saturated) == (sharp, 0) and brightness == pytest.approx(125, abs=2)
        blurred = cv2.GaussianBlur(plate(), (0, 0), 2)
        focus, best, *_ = readings(blurred)
        assert focus < 0.7 * sharp and best == sharp
        assert readings(np.minimum(plate(), 125) // 124 * 9)[1] == sharp
        post(maintenance, "focus")
        assert readings(blurred)[1] == focus


@pytest.mark.realtime
def test_the_command_line_and_the_plc_set_the_cameras_exposure(context):
    def run(*arguments):
        return CliRunner().invoke(program, ["calibrate", *arguments, str(context.folder)])

    with running(context) as rig:
        card = replace(OPTICS, black=0)
        run("hold")
        assert isinstance(run("exposure").exception, CheckFailed)
        rig.scene = target_frame(CalibrationStep.EXPOSURE, card)
        assert "exposure_us: found 100, left 100" in run("exposure").stdout
        overwrite(
            rig.camera, "_scene", lambda _: target_frame(CalibrationStep.EXPOSURE, card, 0.85 * rig.exposure_us / 100)
        )
        assert rig.command(PlcCommand.CALIBRATE, CalibrationStep.DARK) != CommandOutcome.DONE
        assert rig.command(PlcCommand.CALIBRATE, CalibrationStep.EXPOSURE) == CommandOutcome.DONE
        run("resume")
        assert rig.exposure_us == pytest.approx(100 / 0.85, rel=0.01)
    assert ("PLC", "calibration.exposure") in audited(context)


def test_the_screen_follows_a_hold_and_a_switch_by_someone_else(context, operator, monkeypatch):
    line = FakeLine(context, monkeypatch)
    for change in ({"held_by": "maintenance1"}, {"recipe": replace(line.status.recipe, version="w")}):
        watched = re.search(r'data-live="(/maintenance/changed.+?)"', operator.get("/maintenance").text)[1]
        assert operator.get(watched).text == ""
        line.set(**change)
        assert "data-reload" in operator.get(watched).text
    assert "Held by maintenance1" in operator.get("/maintenance").text
