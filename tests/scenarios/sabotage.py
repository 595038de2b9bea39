"""Stations with one guard removed. Each runs in the line's own process, before the line is built."""

from station.devices.basler.driver import BaslerCamera
from station.domain.plc_interface import State
from station.domain.result import Verdict
from station.line.flight import Flight
from station.line.lamp import Lamp
from station.line.recorder import Recorder
from station.line.repeated_frames import FrameHistory
from station.line.sequencer import Sequencer
from station.prove.rig import run_rig
from station.store import database
from station.system.clock import now_ms


def takes_failed_buffers(*arguments):
    """A failed buffer holds the last frame's pixels, so the check for a frozen camera must go too."""
    BaslerCamera._is_complete = lambda *_: True
    return takes_repeated_frames(*arguments)


def takes_repeated_frames(*arguments):
    FrameHistory.add = lambda *_: None
    return run_rig(*arguments)


def times_frames_by_arrival(*arguments):
    BaslerCamera._exposed_ms = lambda *_: now_ms()
    return run_rig(*arguments)


def trusts_its_light(*arguments):
    Lamp._confirm = lambda lamp, part, _: lamp._lit(part.number, "ring", None)
    return run_rig(*arguments)


def stays_ready_and_records_no_rejects(*arguments):
    state = Sequencer.state
    Sequencer.state = lambda line: (
        State.READY if line._armed and not line.readiness._pauses else State.UNARMED,
        state(line)[1],
    )
    record = Recorder.record
    Recorder.record = lambda self, entry: getattr(entry, "offered", 0) == Verdict.REJECT or record(self, entry)
    return run_rig(*arguments)


def accepts_before_the_commit(*arguments):
    Flight._needs_record = lambda *_: False
    return run_rig(*arguments)


def keys_records_by_trigger_number(*arguments):
    row = database.part_row
    database.part_row = lambda record: row(record) | {"number": record.trigger}
    return run_rig(*arguments)
