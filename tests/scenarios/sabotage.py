"""Stations with one guard removed. Each runs in the line's own process, before the line is built.

A patch that no longer fits the code would break the station, and the proof would count that as a fault that it found.
So every such error is written to a file in the station's folder, and `require_applied` fails the test with it.
"""

import traceback
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps

from station.devices.cameras.basler.driver import BaslerCamera
from station.domain.plc_interface import StationState
from station.domain.result import Verdict
from station.line.tracking import part_tracker, plc_handshake
from station.line.tracking.events import LightChecked
from station.line.tracking.plc_handshake import PlcHandshake
from station.line.workers.light_worker import LightWorker
from station.line.workers.record_writer import RecordWriter
from station.line.workers.repeated_frames import FrameHistory
from station.prove.line_process import run_line_with_faults
from station.store.records import record_store
from station.store.records.entries import PartRecord
from station.system.clock import now_ms

ERRORS_FILE = "sabotage-errors.txt"


def require_applied(folder):
    """Fail unless each station under this folder got its patches, and none of them raised an error."""
    files = list(folder.glob(f"*/{ERRORS_FILE}"))
    assert files, "no station was patched"
    errors = "".join(file.read_text() for file in files)
    assert not errors, errors


def sabotaged(list_patches):
    """Turn a function that yields (owner, name, replacement) into the body of a patched line's process."""

    @wraps(list_patches)
    def body(context, *arguments):
        folder = context.folder
        with _errors_noted(folder):
            for owner, name, replacement in list_patches():
                getattr(owner, name)  # raises if the name is gone
                setattr(owner, name, _errors_noted(folder)(replacement))
        (folder / ERRORS_FILE).touch()
        return run_line_with_faults(context, *arguments)

    return body


@contextmanager
def _errors_noted(folder):
    try:
        yield
    except Exception:
        with (folder / ERRORS_FILE).open("a") as file:
            traceback.print_exc(file=file)
        raise


@sabotaged
def takes_failed_buffers():
    """A failed buffer holds the last frame's pixels, so the check for a frozen camera must go too."""
    yield BaslerCamera, "_is_complete", lambda *_: True
    yield FrameHistory, "add", lambda *_: None


@sabotaged
def times_frames_by_arrival():
    yield BaslerCamera, "_exposed_ms", lambda *_: now_ms()


@sabotaged
def trusts_its_light():
    yield LightWorker, "_check", lambda light, part, _: light._events.put(LightChecked(part.number, "ring", None))


@sabotaged
def stays_ready_and_records_no_rejects():
    state, record = PlcHandshake.state, RecordWriter.record

    def hide_faults(handshake, readiness):
        is_ready = handshake.armed_run and not readiness._pauses
        return StationState.READY if is_ready else StationState.UNARMED, state(handshake, readiness)[1]

    def skip_rejects(recorder, entry):
        if not (isinstance(entry, PartRecord) and entry.sent == Verdict.REJECT):
            record(recorder, entry)

    yield PlcHandshake, "state", hide_faults
    yield RecordWriter, "record", skip_rejects


@sabotaged
def accepts_before_the_commit():
    yield part_tracker, "_needs_commit", lambda *_: False


@sabotaged
def keys_records_by_trigger_number():
    rows = record_store.part_rows
    yield record_store, "part_rows", lambda record: [row | {"number": record.trigger} for row in rows(record)]


@sabotaged
def swaps_values_and_does_not_wait_for_a_rejected_tray():
    """Two separate faults, which share one run because they break different promises."""
    detail_blocks = plc_handshake.detail_blocks

    def swapped(record, sent):
        whole, first, second, *others = detail_blocks(record, sent)
        return whole, replace(first, values=second.values), replace(second, values=first.values), *others

    yield plc_handshake, "detail_blocks", swapped
    yield part_tracker, "_needs_commit", lambda _, result: result.verdict != Verdict.REJECT
