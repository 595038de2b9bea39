import json
import socket
import stat
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, strategies as st

from station.domain.errors import OperationError
from station.line.commands import channel
from station.line.commands.calibration import Calibrate, TakeLiveFrame
from station.line.commands.channel import MAX_CLIENTS, MAX_REQUEST_BYTES, address_file, open_channel, send_request
from station.operations.production import line
from tests.kit import eventually, json_lines, station
from tests.line.running import GOOD, OPERATOR, running, write_station

REQUEST = TakeLiveFrame(view="top")


@pytest.fixture
def context(tmp_path):
    return write_station(tmp_path)


@pytest.fixture
def asked(context):
    asked = []
    with open_channel(context, lambda *question: asked.append(question) or GOOD[::2, ::2]):
        yield asked


def connect(context):
    return socket.create_connection(("127.0.0.1", json.loads(address_file(context).read_text())["port"]), 10)


def test_a_request_and_its_frames_travel_whole_and_only_the_owner_reads_the_key(context, asked):
    answer = send_request(context, OPERATOR, REQUEST, 10)
    assert asked == [(OPERATOR, REQUEST)] and np.array_equal(answer, GOOD[::2, ::2])
    assert stat.S_IMODE(address_file(context).stat().st_mode) == 0o600


@pytest.mark.parametrize("key", ["", "0" * 64, "密钥"])
def test_another_key_gets_nothing_done(context, asked, key):
    address_file(context).write_text(json.dumps(json.loads(address_file(context).read_text()) | {"key": key}))
    with pytest.raises(OperationError, match="not this line's"):
        send_request(context, OPERATOR, REQUEST, 10)
    assert not asked


def test_what_is_no_request_is_refused(context, asked):
    key = json.loads(address_file(context).read_text())["key"]
    values = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.dictionaries(st.text(), inner))
    values |= st.fixed_dictionaries({"ask": st.sampled_from(["calibrate", "shoot", "handle", ["reset"]])})
    near = st.builds(lambda value: json.dumps({"key": key, "actor": vars(OPERATOR), "request": value}).encode(), values)

    @given(st.binary() | near | st.sampled_from([b"[" * 9000, b"x" * (MAX_REQUEST_BYTES - 1)]))
    def is_refused(data):
        with connect(context) as link:
            link.sendall(data.replace(b"\n", b"") + b"\n")
            assert json.loads(link.recv(1000))["refused"] == "bad_request"

    is_refused()
    with pytest.raises(OperationError, match="over the limit"):
        send_request(context, OPERATOR, Calibrate(step=1, settings={"note": "x" * MAX_REQUEST_BYTES}), 10)
    assert not asked


def test_silent_clients_hold_up_no_part_and_lose_their_places(context, monkeypatch):
    monkeypatch.setattr(channel, "CLIENT_TIMEOUT_S", 0.5)
    with running(context) as rig, ExitStack() as stack:
        silent = [stack.enter_context(connect(context)) for _ in range(MAX_CLIENTS + 3)]
        assert rig.part()[0] == 1
        assert {link.recv(1) for link in silent} == {b""}
        assert eventually(lambda: line.read_line_status(context)).ready
    assert not address_file(context).exists()


def test_a_line_that_cannot_write_its_key_runs_on(context):
    address_file(context).mkdir(parents=True)
    with running(context) as rig:
        assert rig.part()[0] == 1


def test_the_key_is_written_as_soon_as_that_is_possible(context, monkeypatch):
    monkeypatch.setattr(channel, "_RETRY_S", 0.01)
    address_file(context).mkdir(parents=True)
    with open_channel(context, lambda *_: GOOD):
        address_file(context).rmdir()
        eventually(lambda: address_file(context).is_file() and address_file(context).read_text())
        assert np.array_equal(send_request(context, OPERATOR, REQUEST, 10), GOOD)
    assert not address_file(context).exists()


def test_status_and_reset_on_the_command_line(tmp_path):
    context = write_station(tmp_path, stops={"rejects_in_a_row": 1})
    with running(context) as rig:
        rig.part(np.zeros_like(GOOD))
        assert "fault    170, too many parts in a row were rejected. Find" in station("status", tmp_path).stdout
        (after,) = json_lines(station("reset", tmp_path, "--json"))
        assert (after["state"], after["ready"], after["fault"], after["recipe"]["name"]) == (
            "ready",
            True,
            None,
            "plate",
        )
    done = station("status", tmp_path, "--json")
    assert (done.returncode, json.loads(done.stdout)) == (1, {"running": False})
