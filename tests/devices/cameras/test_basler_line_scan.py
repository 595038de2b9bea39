from contextlib import ExitStack, closing

import numpy as np
import pytest

from station.config.cameras import CameraConfig, LineScan
from station.devices.cameras.basler.driver import BaslerCamera
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.recipe.schema import View
from station.sim.cameras.camera import SimulatedCamera
from station.system.clock import now_ms
from tests.kit import view_of

WAIT = 5000


def view(exposure_us=100, **scan):
    return View(**view_of(exposure_us=exposure_us, line_scan={"lines": 56, "strip_lines": 16, "stall_ms": 5000} | scan))


class Belt:
    def __init__(self, family, stack):
        self.family = family
        self.sim = SimulatedCamera(family, "42", lambda at_ms: self.part, size=(32, 1))
        self._random = np.random.default_rng(0)
        self._stack = stack

    def open(self, first_view, **changes):
        config = CameraConfig(**{"transport": "gige", "serial": "42", "trigger": {}, "encoder": {}} | changes)
        self.camera = self._stack.enter_context(closing(BaslerCamera(config, connect=self.sim.connect)))
        self.camera.configure(first_view)

    def lay(self, lines=56):
        self.part = self._random.integers(0, 256, (lines, 32), np.uint8)
        return self.part

    def feed(self, lines=56):
        self.lay(lines)
        self.sim.edge()
        return self.part

    def expect(self, count, outcome):
        shot = self.camera.wait_for_edge(WAIT)
        assert shot.count == count
        assert shot.image.reason == outcome if isinstance(outcome, Reason) else np.array_equal(shot.image, outcome)


@pytest.fixture(params=["racer", "racer2"])
def belt(request):
    with ExitStack() as stack:
        yield Belt(request.param, stack)


@pytest.fixture(params=["count", "signal"])
def ends(request):
    return request.param


@pytest.mark.parametrize("rate_hz", [None, 5000])
def test_strips_are_joined_and_the_count_outlasts_a_new_recipe(belt, ends, rate_hz):
    belt.open(view(ends=ends, rate_hz=rate_hz))
    for count, part in enumerate([belt.feed() for _ in range(3)], 1):
        belt.expect(count, part)
    belt.camera.configure(view(ends=ends, rate_hz=rate_hz, lines=40))
    part, at_ms = belt.lay(40), now_ms() - 20
    belt.sim.edge(at_ms)
    shot = belt.camera.wait_for_edge(WAIT)
    assert (shot.count, shot.exposed_ms) == (4, pytest.approx(at_ms, abs=1))
    assert np.array_equal(shot.image, part)


def test_a_part_is_joined_over_many_short_waits(belt, ends):
    belt.open(view(ends=ends))
    belt.sim.stop_belt()
    part = belt.feed()
    for _ in range(5):
        belt.sim.stop_belt(after_lines=10)
        assert belt.camera.wait_for_edge(1) is None
    belt.sim.start_belt()
    belt.expect(1, part)


@pytest.mark.parametrize("strip", range(4))
@pytest.mark.parametrize("mishap", ["lose_next_frame", "fail_next_buffer"])
def test_a_lost_or_failed_strip_spoils_its_own_part_only(belt, ends, mishap, strip):
    belt.open(view(ends=ends))
    getattr(belt.sim, mishap)(after=strip)
    belt.feed()
    second = belt.feed()
    belt.expect(1, Reason.LINES_LOST)
    belt.expect(2, second)


def test_lines_that_the_camera_was_too_busy_for_spoil_the_part(belt, ends):
    belt.open(view(ends=ends))
    belt.sim.lose_lines(1)
    belt.feed()
    belt.expect(1, Reason.LINES_LOST)
    belt.expect(2, belt.feed())


def test_the_rest_of_a_part_that_stopped_is_not_the_next_part(belt, ends):
    belt.open(view(ends=ends, stall_ms=10))
    belt.sim.stop_belt(after_lines=20)
    belt.feed()
    belt.expect(1, Reason.BELT_STOPPED)
    belt.sim.start_belt()
    belt.expect(2, belt.feed())


def test_an_overlong_part_is_one_fault(belt):
    belt.open(view(ends="signal"))
    belt.feed(200)
    belt.expect(1, Reason.PART_TOO_LONG)
    belt.expect(2, belt.feed(30))


def test_a_part_that_ends_with_a_strip_needs_proof_that_no_strip_followed(belt):
    belt.open(view(ends="signal", stall_ms=10))
    first, second = belt.feed(32), belt.feed(48)
    belt.expect(1, first)
    belt.expect(2, second if belt.family == "racer2" else Reason.LINES_LOST)
    belt.sim.lose_next_frame(after=2)
    belt.feed(33)
    belt.expect(3, Reason.LINES_LOST)


@pytest.mark.parametrize("rest", [5, 40])
def test_a_part_that_was_in_view_at_the_start_is_not_whole(belt, rest):
    belt.sim.sensor.part_present = True
    belt.open(view(ends="signal"))
    belt.feed(rest)
    belt.expect(1, Reason.LINES_LOST)
    belt.expect(2, belt.feed())


def test_software_starts_parts_without_restarting_the_camera(belt, monkeypatch):
    belt.open(view(), trigger=None)
    belt.sim.sensor.counters.values.update({"Framecounter": 2**32 - 9, "Counter2": 2**32 - 9})
    monkeypatch.setattr(belt.sim.sensor, "start", lambda: pytest.fail("restarted"))
    for _ in range(200):
        part = belt.lay()
        assert np.array_equal(belt.camera.shoot(WAIT).image, part)


def test_software_parts_recover_from_each_fault(belt):
    belt.open(view(), trigger=None)
    for reason, timeout_ms, mishap in [
        (Reason.LINES_LOST, WAIT, belt.sim.fail_next_buffer),
        (Reason.LINES_LOST, WAIT, belt.sim.lose_next_frame),
        (Reason.LINES_LOST, WAIT, lambda: belt.sim.lose_lines(3)),
        (Reason.BELT_STOPPED, 10, belt.sim.stop_belt),
        (Reason.BELT_STOPPED, 10, lambda: belt.sim.stop_belt(after_lines=20)),
    ]:
        belt.lay()
        mishap()
        assert belt.camera.shoot(timeout_ms).image.reason == reason
        belt.sim.start_belt()
        part = belt.lay()
        assert np.array_equal(belt.camera.shoot(WAIT).image, part)


def test_a_camera_that_froze_at_a_fixed_rate_is_given_up(belt):
    belt.open(view(rate_hz=5000), trigger=None)
    belt.lay()
    belt.sim.ignore_next_trigger()
    with pytest.raises(Fault) as raised:
        belt.camera.shoot(10)
    assert raised.value.reason == Reason.FRAME_MISSING


def test_the_encoder_is_set_as_the_station_file_says(belt):
    belt.open(view(), encoder={"line_a": 3, "line_b": 2, "pre_divider": 2, "multiplier": 4, "divider": 5})
    converter = "FrequencyConverter" if belt.family == "racer" else "BslFrequencyConverter"
    stages = [belt.sim.sensor.nodes.get(converter + stage) for stage in ("PreDivider", "Multiplier", "PostDivider")]
    assert stages == [2, 4, 5]
    belt.feed()
    assert belt.camera.wait_for_edge(1) is None, "the phases are swapped, so the belt runs backwards"


@pytest.mark.parametrize(
    ("match", "first_view", "changes"),
    [
        ("needs line_scan", View(**view_of()), {}),
        ("give rate_hz", view(), {"encoder": None}),
        ("needs a trigger", view(ends="signal"), {"trigger": None}),
        ("rate_hz = 5000: the camera would use 1980", view(exposure_us=500, rate_hz=5000), {}),
    ],
)
def test_what_cannot_be_scanned_is_refused(belt, match, first_view, changes):
    with pytest.raises(Fault, match=match) as raised:
        belt.open(first_view, **changes)
    assert raised.value.reason == Reason.CAMERA_SETTING


def test_settings_that_contradict_each_other_do_not_load():
    with pytest.raises(ValueError, match="must exceed the 2560 ms"):
        LineScan(lines=500, rate_hz=100)
    with pytest.raises(ValueError, match="line of their own"):
        CameraConfig(transport="gige", serial="1", trigger={"line": 2}, encoder={})
