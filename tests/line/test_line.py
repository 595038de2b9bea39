"""The line's own timing, apart from its logic."""

import asyncio

from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.line import Line
from station.line.workers.camera_worker import CameraWorker
from tests.line.running import running, write_station


def test_a_plc_that_only_reads_gets_the_reject_at_the_deadline_without_the_regular_tick(tmp_path, monkeypatch):
    monkeypatch.setattr(Line, "_tick", lambda *_: asyncio.sleep(0))
    monkeypatch.setattr(CameraWorker, "take_frames", lambda *_: None)
    with running(write_station(tmp_path, deadline_ms=50, span_ms=40)) as rig:
        assert [rig.part(), rig.part()] == [(Verdict.REJECT, Reason.FRAME_MISSING)] * 2
