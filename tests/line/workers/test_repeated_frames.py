"""A camera that repeats a frame, simulated below the real driver."""

import numpy as np
import pytest

from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.workers.repeated_frames import REMEMBERED, FrameHistory
from station.recipe.schema import View
from station.sim.cameras.camera import with_noise
from tests.kit import eventually, plate, view_of
from tests.line.running import BAD, GOOD, recorded, running, write_station

AREA = View(**view_of())
SCAN = View(**view_of(line_scan={"lines": 150, "strip_lines": 64}))
WIRED = {"trigger": {"line": 1}}
LINES = {"line_scan": {"lines": 192, "strip_lines": 64}}


@pytest.mark.parametrize(
    ("family", "camera", "view", "ring"),
    [("ace_usb", {}, {}, 1), ("ace2", WIRED, {}, 3), ("racer2", {"encoder": {}}, LINES, 5)],
)
def test_a_frozen_camera_passes_no_part_and_the_line_recovers_with_it(tmp_path, family, camera, view, ring):
    context = write_station(tmp_path, camera, window_ms=900, view=view, interval_ms=10_000)
    with running(context, family=family, noise=True) as rig:
        assert [rig.part() for _ in range(3)] == [(Verdict.ACCEPT, Reason.OK)] * 3
        rig.camera.freeze(ring)
        for _ in range(2):
            assert rig.part(BAD) == (Verdict.REJECT, Reason.CAMERA_FROZEN)
            eventually(lambda: rig.read().fault == Reason.CAMERA_FROZEN)
            eventually(lambda: rig.read().ready)
        rig.camera.unfreeze()
        assert [rig.part(GOOD), rig.part(BAD)] == [(Verdict.ACCEPT, Reason.OK), (Verdict.REJECT, Reason.DEFECT)]
    assert [fault for (fault,) in recorded(context, "fault")] == [0, 0, 0, 1, 1, 0, 0]


def test_a_frame_is_known_again_for_as_long_as_it_is_remembered():
    history, frames = FrameHistory(), np.random.default_rng(0).integers(90, 92, (REMEMBERED + 1, 16, 16), np.uint8)
    assert not any(history.add(frame, AREA) for frame in frames)
    assert f"{REMEMBERED} frames before" in history.add(frames[1], AREA).detail
    assert history.add(frames[0], AREA) is None


@pytest.mark.parametrize(("stale", "place"), [(0, 0), (1, 0), (0, 2), (1, 1)])
def test_one_stale_strip_spoils_a_scan_wherever_it_lies(stale, place):
    history, first, second = FrameHistory(), with_noise(GOOD[:150]), with_noise(GOOD[:150])
    strip = second[64 * place : 64 * place + 64]
    strip[:] = first[64 * stale :][: len(strip)]
    assert history.add(first, SCAN) is None
    assert f"strip {place + 1} " in history.add(second, SCAN).detail


def test_a_strip_that_repeats_within_one_scan_spoils_it():
    assert FrameHistory().add(np.tile(GOOD[:64], (2, 1)), SCAN).reason == Reason.CAMERA_FROZEN


@pytest.mark.parametrize("grey", [0, 255])
def test_clipped_pixels_may_repeat_but_a_small_part_among_them_may_not(grey):
    history, frame = FrameHistory(), np.full((2048, 2448), grey, np.uint8)
    frame[::7, 100] = 90  # A few defective pixels read the same in every frame.
    assert not any(history.add(frame, view) for view in (AREA, AREA, SCAN, SCAN))
    frame[1030:1130, 500:600] = plate(100, 100)
    assert history.add(frame, AREA) is None
    assert history.add(frame, AREA).reason == Reason.CAMERA_FROZEN
