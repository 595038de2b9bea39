import json
import logging
import threading

import pytest
from hypothesis import given, strategies as st

from station.app.logs import background
from station.app.logs.background import MAX_REPEATS, MAX_WAITING, BackgroundHandler
from station.app.logs.entry import MAX_MESSAGE, LogEntry, LogFiles
from station.domain.errors import Fault
from station.domain.reasons import Reason
from tests.kit import eventually

AWKWARD = st.text(st.one_of(st.characters(), st.sampled_from('\n\r\x1b\x85\u2028\udc80"\\')))


def record(message, *arguments, line=1, error=None):
    return logging.LogRecord("station.x", logging.WARNING, "x.py", line, message, arguments, error and (0, error, 0))


def entry(message):
    return LogEntry.of(record(message))


def test_an_entry_has_utc_time_and_the_faults_code():
    made = record("camera: fault %d, 相机", Reason.CAMERA_LOST)
    made.created, made.process, made.processName = 86400.5, 7, "line"
    line = LogEntry.of(made).as_json()
    assert "相机".encode() in line
    assert json.loads(line) == {
        "time": "1970-01-02T00:00:00.500+00:00",
        "level": "warning",
        "process": "line",
        "pid": 7,
        "source": "station.x",
        "message": "camera: fault 122, 相机",
        "fault": "camera_lost",
        "fault_code": 122,
    }
    assert LogEntry.of(record("%s", Fault(Reason.DARK, "dark"))).fault is Reason.DARK
    assert len(entry("x" * 10**6).message) == MAX_MESSAGE


@given(AWKWARD)
def test_no_text_forges_a_line_or_steers_a_terminal(text):
    made = LogEntry.of(record("user %s.", text, error=ValueError(text)))
    (line,) = made.as_json().decode().splitlines()
    assert line.isprintable() and json.loads(line)["message"] == json.loads(json.dumps(f"user {text}."))
    first, *rest = made.as_text().splitlines()
    assert first.isprintable() and rest and all(each.isprintable() and each.startswith("    ") for each in rest)


def test_the_files_stay_within_their_total_and_keep_the_newest_in_order(tmp_path):
    (tmp_path / "station-mine.jsonl").touch()
    for number in range(200):
        LogFiles(tmp_path, max_files=3, max_bytes=1000).write(entry(str(number)))
    *files, foreign = sorted(tmp_path.iterdir())
    assert (len(files), foreign.name) == (3, "station-mine.jsonl")
    assert all(file.stat().st_size <= 1000 for file in files)
    kept = [int(json.loads(line)["message"]) for file in files for line in file.read_bytes().splitlines()]
    assert len(kept) > 12 and kept == list(range(200 - len(kept), 200))


def test_a_torn_line_spoils_no_other(tmp_path):
    (file := tmp_path / "station-00000004.jsonl").write_bytes(b'{"time": "20')
    LogFiles(tmp_path).write(entry("whole"))
    assert json.loads(file.read_bytes().splitlines()[1])["message"] == "whole"


def test_a_storm_is_counted_keeps_its_last_record_and_hides_nothing_else():
    handler = BackgroundHandler((written := []).append)
    for number in range(5000):
        handler.handle(record("%d: fault %d", number, Reason.DARK))
    handler.handle(record("%d: fault %d", 0, Reason.CAMERA_LOST))
    handler.handle(record("elsewhere", line=2))
    handler.flush()
    eventually(lambda: len(written) == MAX_REPEATS + 3)
    assert [each.message for each in written[-3:]] == ["0: fault 122", "elsewhere", "4999: fault 100"]
    assert written[-1].left_out == 5000 - MAX_REPEATS - 1


@pytest.mark.parametrize("disk", ["stuck", "full"])
def test_a_disk_in_trouble_holds_nobody_up_and_its_losses_are_reported(disk):
    mended, written, count = threading.Event(), [], 2 * MAX_WAITING

    def write(entry):
        if not mended.wait(None if disk == "stuck" else 0):
            raise OSError("No space left on device")
        written.append(entry)

    handler = BackgroundHandler(write)
    for number in range(count):
        handler.handle(record("event", line=number))
    if disk == "full":
        handler.flush()
    assert not written
    mended.set()
    handler.flush()
    eventually(lambda: sum(each.left_out or 1 for each in written) == count)
    assert written[-1].message == "the log could not be written" and len(written) <= MAX_WAITING + 2


def test_the_last_record_of_a_storm_is_written_when_its_window_ends(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(background, "WINDOW_S", 0.05)
        handler = BackgroundHandler((written := []).append)
        for number in range(5000):
            handler.handle(record("%d", number))
        eventually(lambda: sum(1 + each.left_out for each in written) == 5000)
    assert any(each.message == "4999" for each in written)


def test_a_storm_on_a_stuck_disk_is_counted_in_full():
    mended, written = threading.Event(), []
    handler = BackgroundHandler(lambda entry: mended.wait() and written.append(entry))
    for line in [*range(2 * MAX_WAITING), *[0] * 500]:
        handler.handle(record("event", line=line))
    handler.flush()
    mended.set()
    eventually(lambda: sum(each.left_out or 1 for each in written) == 2 * MAX_WAITING + 500)
