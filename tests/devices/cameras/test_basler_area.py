from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from pypylon import genicam

from station.config.cameras import CameraConfig
from station.devices.cameras.basler import camera_clock, driver
from station.devices.cameras.basler.driver import BaslerCamera
from station.domain.errors import Fault
from station.domain.pixels import as_8_bit
from station.domain.reasons import Reason
from station.recipe.schema import View
from station.sim.cameras import area_sensor, stream
from station.sim.cameras.camera import SimulatedCamera
from station.system.clock import now_ms
from tests.kit import plate, view_of

WAIT = 5000
PLATE = plate(64, 48)


class Rig:
    """A camera that sees a plate with a number in its corner. Edges are 10 ms apart, and in the past."""

    def __init__(self, family, stack):
        self.family = family
        self.shown = 0
        self.edge_ms = now_ms() - 60_000
        self.sim = SimulatedCamera(family, "42", self.scene, size=(64, 48))
        self._stack = stack

    def scene(self, at_ms):
        picture = PLATE.copy()
        picture[0, 0] = self.shown
        return picture

    def open(self, view=None, **changes):
        config = CameraConfig(**{"transport": "gige", "serial": "42", "trigger": {}} | changes)
        camera = self._stack.enter_context(closing(BaslerCamera(config, connect=self.sim.connect)))
        camera.configure(View(**view_of(**view or {})))
        return camera

    def edge(self, shown=0):
        self.shown = shown
        self.edge_ms += 10
        self.sim.edge(self.edge_ms)

    def node(self, *names, at=None):
        return next(value for name in names if (value := self.sim.sensor.nodes.get(name, at)) is not None)


@pytest.fixture(params=["ace_gige", "ace_usb", "ace2"])
def rig(request):
    with ExitStack() as stack:
        yield Rig(request.param, stack)


@pytest.mark.parametrize("family", ["ace_gige", "ace_usb", "ace2"])
@pytest.mark.parametrize("pixel_format", ["BayerRG12", "RGB8"])
def test_a_colour_view_switches_the_cameras_processing_off_and_a_grey_view_gets_it_back(family, pixel_format):
    sim = SimulatedCamera(family, "42", lambda _: np.full((48, 64, 3), (20, 100, 240), np.uint8), (64, 48), colour=True)
    names = ("BalanceRatio", "BalanceRatioAbs", "LightSourcePreset", "BslLightSourcePreset", "LightSourceSelector")

    def processing():
        return {sim.sensor.nodes.get(name, "Red" if "Ratio" in name else None) for name in names} - {None}

    with closing(BaslerCamera(CameraConfig(transport="gige", serial="42"), connect=sim.connect)) as camera:
        at_first = processing()
        camera.configure(View(**view_of(pixel_format=pixel_format, colour=True)))
        assert (as_8_bit(camera.shoot(WAIT).image) == (20, 100, 240)).all()
        assert processing() == {1, "Off"} and sim.sensor.nodes.get("BalanceWhiteAuto") == "Off"
        camera.configure(View(**view_of(pixel_format=pixel_format)))
        assert camera.shoot(WAIT).image.ndim == 2 and processing() == at_first != {1, "Off"}


def taken(camera, shots):
    """Each shot's count and the number that it shows."""
    return [(shot.count, shot.image[0, 0]) for shot in (camera.wait_for_edge(WAIT) for _ in range(shots))]


def refused(reason, match, action, *arguments, **more):
    with pytest.raises(Fault, match=match) as raised:
        action(*arguments, **more)
    assert raised.value.reason == reason


def test_a_software_shot_is_the_window_of_the_scene(rig):
    camera = rig.open(trigger=None, offset_x=8, offset_y=4, height=20)
    shot = camera.shoot(WAIT)
    assert np.array_equal(shot.image, PLATE[4:24, 8:])
    assert shot.count is None
    rig.edge()
    assert camera.wait_for_edge(0) is None


def test_a_burst_from_the_instant_of_readiness_loses_no_frame(rig):
    camera = rig.open()
    for number in range(1, 11):
        rig.edge(number)
    assert taken(camera, 10) == [(number, number) for number in range(1, 11)]
    assert camera.wait_for_edge(0) is None


def test_the_count_includes_ignored_lost_failed_and_overflowing_frames(rig):
    camera = rig.open()
    rig.edge(1)
    rig.sim.edge(rig.edge_ms + 0.01)
    for mishap in (rig.sim.ignore_next_trigger, rig.sim.lose_next_frame, rig.sim.fail_next_buffer):
        mishap()
        rig.edge()
    assert taken(camera, 1) == [(1, 1)]
    failed = camera.wait_for_edge(WAIT)
    assert (failed.image.reason, failed.count) == (Reason.GRAB_FAILED, None)
    for number in range(6, 36):
        rig.edge(number)
    assert taken(camera, 20) == [(number, number) for number in range(6, 26)]
    rig.edge(36)
    assert taken(camera, 1) == [(36, 36)]


@pytest.mark.parametrize("start", [65534, 2**32 - 2])
def test_the_count_wraps(rig, start):
    camera = rig.open()
    rig.sim.set_counter(start)
    for _ in range(3):
        rig.edge()
    assert [count for count, _ in taken(camera, 3)] == [65535, 0, 1]


def test_software_shots_between_edges_take_no_wired_frame_and_shift_no_count(rig):
    camera = rig.open()
    rig.sim.delay_frames(3)
    for number in (1, 3, 5):
        rig.edge(number)
        rig.edge(number + 1)
        rig.shown = 99
        assert [camera.shoot(WAIT).image[0, 0] for _ in range(2)] == [99, 99]
        assert taken(camera, 2) == [(number, number), (number + 1, number + 1)]
    assert camera.wait_for_edge(5) is None


def test_an_edge_does_not_stand_in_for_a_lost_software_frame(rig, monkeypatch):
    camera = rig.open()
    rig.sim.lose_next_frame()
    retrieve = camera._device.RetrieveResult
    monkeypatch.setattr(camera._device, "RetrieveResult", lambda *given: (rig.sim.edge(), retrieve(*given))[1])
    assert camera.shoot(WAIT).image.reason == Reason.FRAME_MISSING
    assert taken(camera, 1) == [(1, 0)]


def test_an_edge_waiting_out_its_delay_is_not_the_software_shot(rig):
    camera = rig.open(trigger={"delay_us": 20_000})
    for count in (1, 2):
        rig.shown, at_ms = count, now_ms()
        rig.sim.edge(at_ms)
        rig.shown = 99
        assert camera.shoot(WAIT).image[0, 0] == 99
        shot = camera.wait_for_edge(WAIT)
        assert (shot.count, shot.image[0, 0], shot.exposed_ms) == (count, count, pytest.approx(at_ms + 20, abs=1))


def test_a_new_recipe_forgets_frames_but_not_the_count(rig):
    camera = rig.open()
    rig.edge(1)
    camera.shoot(WAIT)
    rig.edge(2)
    camera.configure(View(**view_of(exposure_us=200)))
    rig.edge(3)
    assert taken(camera, 1) == [(3, 3)]


def test_a_late_frame_keeps_the_time_of_its_exposure(rig):
    camera = rig.open()
    rig.sim.delay_frames(30)
    rig.sim.hang(0.01)
    rig.sim.edge(at_ms := now_ms() - 5)
    assert camera.wait_for_edge(WAIT).exposed_ms == pytest.approx(at_ms, abs=1)


def test_drift_is_followed_and_a_jump_of_the_clock_is_a_fault(rig, monkeypatch):
    camera = rig.open()
    later_ms = now_ms() + 3_600_000
    for module in (camera_clock, driver, area_sensor, stream):
        monkeypatch.setattr(module, "now_ms", lambda: later_ms)
    rig.sim.edge(later_ms - 5)
    assert camera.wait_for_edge(0).exposed_ms == pytest.approx(later_ms - 5, abs=0.01)
    later_ms += 1001
    rig.sim.sensor._powered_ms += 50
    refused(Reason.CAMERA_LOST, "jumped", camera.poll)


def test_a_slow_latch_is_set_aside_and_a_camera_that_is_always_slow_is_lost(rig, monkeypatch):
    camera = rig.open()
    lag_ms = 1000

    def slow_clock():
        nonlocal lag_ms
        lag_ms += 40
        return now_ms() + lag_ms

    true_ticks = rig.sim.sensor.ticks
    rig.edge()
    monkeypatch.setattr(camera_clock, "now_ms", slow_clock)
    monkeypatch.setattr(rig.sim.sensor, "ticks", lambda at_ms: true_ticks(at_ms + lag_ms))
    assert camera.wait_for_edge(WAIT).exposed_ms == pytest.approx(rig.edge_ms, abs=4)
    camera.close()
    refused(Reason.CAMERA_LOST, "too slowly", rig.open)


def test_only_the_check_of_the_buffer_stops_the_previous_picture(rig, monkeypatch):
    camera = rig.open()
    monkeypatch.setattr(BaslerCamera, "_is_complete", lambda self, result: True)
    rig.edge(1)
    rig.sim.fail_next_buffer()
    rig.edge(2)
    assert taken(camera, 2) == [(1, 1), (2, 1)]


@pytest.mark.parametrize("damage", [{"ticks": 0}, {"ticks": 2**62}, {"chunks": {}}, {"chunks": {"ChunkOther": 1}}])
def test_a_frame_without_a_valid_timestamp_or_count_is_a_fault(rig, monkeypatch, damage):
    camera = rig.open()
    retrieve = camera._device.RetrieveResult
    monkeypatch.setattr(camera._device, "RetrieveResult", lambda *given: replace(retrieve(*given), **damage))
    rig.edge()
    assert camera.wait_for_edge(WAIT).image.reason == Reason.GRAB_FAILED


def test_a_software_trigger_without_a_frame_is_a_fault(rig):
    camera = rig.open(trigger=None)
    rig.sim.lose_next_frame()
    refused(Reason.FRAME_MISSING, "no frame|not ready", camera.shoot, 5)


def test_the_wires_are_set_as_the_station_file_says(rig):
    camera = rig.open(trigger={"line": 3, "edge": "falling", "debounce_us": 50}, strobe={"inverted": True})
    assert rig.node("TriggerActivation", at="FrameStart") == "FallingEdge"
    assert rig.node("LineDebouncerTimeAbs", "LineDebouncerTime", "BslInputFilterTime", at="Line3") == 50
    output = "Out1" if rig.family == "ace_gige" else "Line2"
    settings = [rig.node(name, at=output) for name in ("LineMode", "LineSource", "LineInverter")]
    assert settings == ["Output", "ExposureActive", True]
    rig.edge()
    assert camera.wait_for_edge(0) is None, "the wire is on line 1"


def test_impossible_wiring_is_refused_and_leaves_the_camera_free(rig):
    refused(Reason.CAMERA_SETTING, "Line7", rig.open, trigger={"line": 7})
    refused(Reason.CAMERA_SETTING, "LineMode = Output", rig.open, strobe={"line": 1})
    refused(Reason.CAMERA_SETTING, "both on line 3", rig.open, trigger={"line": 3}, strobe={"line": 3})
    assert not rig.sim.is_held


def test_gain_is_given_in_the_family_s_own_unit(rig):
    camera = rig.open()
    assert rig.node("Gain", "GainRaw") == (136 if rig.family == "ace_gige" else 0)
    own, other = ({"gain_raw": 200}, {"gain_db": 6}) if rig.family == "ace_gige" else ({"gain_db": 6}, {"gain_raw": 9})
    camera.adjust(View(**view_of(exposure_us=250, **own)))
    assert (rig.node("ExposureTime", "ExposureTimeAbs"), rig.node("Gain", "GainRaw")) == (250, *own.values())
    refused(Reason.CAMERA_SETTING, f"give {next(iter(own))}", camera.adjust, View(**view_of(**other)))


def test_values_that_the_camera_refuses_or_alters_are_named():
    with ExitStack() as stack:
        for match, view, changes in [
            ("would use 10", {"exposure_us": 12}, {}),
            ("ExposureTimeAbs = 5", {"exposure_us": 5}, {}),
            ("Width = 33", {}, {"width": 33}),
            ("PixelFormat = BayerRG8", {"pixel_format": "BayerRG8"}, {}),
            ("not a line-scan camera", {"line_scan": {"lines": 100}}, {}),
        ]:
            refused(Reason.CAMERA_SETTING, match, Rig("ace_gige", stack).open, view, **changes)


def test_another_program_s_settings_do_not_survive(rig):
    nodes = rig.sim.sensor.nodes
    nodes.set("ReverseX", True)
    camera = rig.open()
    nodes.set("TriggerSelector", nodes.table["TriggerSelector"].choices[0])
    nodes.set("TriggerMode", "On")
    nodes.set("ExposureAuto", "Continuous")
    nodes.set("GainAuto", "Continuous")
    nodes.set("TestPattern" if rig.family == "ace2" else "TestImageSelector", "Testimage1")
    camera.configure(View(**view_of()))
    rig.edge()
    assert np.array_equal(camera.wait_for_edge(WAIT).image, rig.scene(0))


def test_an_idle_camera_is_lost_and_found_again_and_again(rig):
    for _ in range(3):
        camera = rig.open()
        assert camera.wait_for_edge(1) is None
        rig.edge(7)
        assert taken(camera, 1) == [(1, 7)]
        rig.sim.unplug()
        refused(Reason.CAMERA_LOST, "removed", camera.wait_for_edge, 1)
        refused(Reason.CAMERA_LOST, "removed", camera.configure, View(**view_of()))
        refused(Reason.CAMERA_LOST, "serial number 42", rig.open)
        rig.sim.plug()


def test_a_camera_that_is_still_held_opens_once_it_is_let_go(rig):
    rig.sim.refuse_opens(2)
    for _ in range(2):
        refused(Reason.CAMERA_LOST, "another application", rig.open)
    first = rig.open()
    refused(Reason.CAMERA_LOST, "another application", rig.open)
    first.close()
    assert rig.open().shoot(WAIT).image.shape == PLATE.shape


def test_an_unknown_model_is_named(rig):
    rig.sim.model = replace(rig.sim.model, name="daA1280-54um")
    refused(Reason.CAMERA_SETTING, "daA1280-54um.*is not supported", rig.open)
    assert not rig.sim.is_held


def test_the_simulation_knows_only_its_family_s_names_and_locks_the_window(rig):
    device = rig.open()._device
    foreign = device.ExposureTime if rig.family == "ace_gige" else device.ExposureTimeAbs
    for node, value in ((foreign, 100.0), (device.Width, 32), (device.TriggerSource, "Line9")):
        with pytest.raises(genicam.GenericException):
            node.SetValue(value)
