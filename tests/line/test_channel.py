import json
import socket
import stat
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from station.core.errors import Refusal
from station.core.requests import Calibrate, Status
from station.line import channel
from station.line.channel import MAX_CLIENTS, MAX_REQUEST_BYTES, Answer, address_file, ask, listening
from station.operations import line
from tests.kit import eventually, json_lines, station
from tests.line.running import GOOD, OPERATOR, running, write_site


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path)


@pytest.fixture
def asked(site):
    asked = []
    with listening(site, lambda *question: asked.append(question) or Answer("done", {"top": GOOD[::2, ::2]})):
        yield asked


def connect(site):
    return socket.create_connection(("127.0.0.1", json.loads(address_file(site).read_text())["port"]), 10)


def test_a_request_and_its_frames_travel_whole_and_only_the_owner_reads_the_key(site, asked):
    answer = ask(site, OPERATOR, Status(), 10)
    assert (asked, answer.value) == ([(OPERATOR, Status())], "done")
    assert np.array_equal(answer.frames["top"], GOOD[::2, ::2])
    assert stat.S_IMODE(address_file(site).stat().st_mode) == 0o600


@pytest.mark.parametrize("key", ["", "0" * 64, "密钥"])
def test_another_key_gets_nothing_done(site, asked, key):
    address_file(site).write_text(json.dumps(json.loads(address_file(site).read_text()) | {"key": key}))
    with pytest.raises(Refusal, match="not this line's"):
        ask(site, OPERATOR, Status(), 10)
    assert not asked


def test_what_is_no_request_is_refused(site, asked):
    key = json.loads(address_file(site).read_text())["key"]
    values = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.dictionaries(st.text(), inner))
    near = st.builds(lambda value: json.dumps({"key": key, "actor": vars(OPERATOR), "request": value}).encode(), values)

    @given(st.binary() | near | st.sampled_from([b"[" * 9000, b"x" * (MAX_REQUEST_BYTES - 1)]))
    def is_refused(data):
        with connect(site) as link:
            link.sendall(data.replace(b"\n", b"") + b"\n")
            assert json.loads(link.recv(1000))["refused"] == "bad_request"

    is_refused()
    with pytest.raises(Refusal, match="over the limit"):
        ask(site, OPERATOR, Calibrate(step=1, settings={"note": "x" * MAX_REQUEST_BYTES}), 10)
    assert not asked


def test_silent_clients_hold_up_no_part_and_lose_their_places(site, monkeypatch):
    monkeypatch.setattr(channel, "PATIENCE_S", 0.5)
    with running(site) as rig, ExitStack() as stack:
        silent = [stack.enter_context(connect(site)) for _ in range(MAX_CLIENTS + 3)]
        assert rig.part()[0] == 1
        assert {link.recv(1) for link in silent} == {b""}
        assert eventually(lambda: line.status(site)).ready
    assert not address_file(site).exists()


def test_a_line_that_cannot_write_its_key_runs_on(site):
    address_file(site).mkdir(parents=True)
    with running(site) as rig:
        assert rig.part()[0] == 1


def test_the_key_is_written_as_soon_as_that_is_possible(site, monkeypatch):
    monkeypatch.setattr(channel, "_RETRY_S", 0.01)
    address_file(site).mkdir(parents=True)
    with listening(site, lambda *_: Answer("done")):
        address_file(site).rmdir()
        eventually(lambda: address_file(site).is_file() and address_file(site).read_text())
        assert ask(site, OPERATOR, Status(), 10).value == "done"
    assert not address_file(site).exists()


def test_status_and_reset_on_the_command_line(tmp_path):
    site = write_site(tmp_path, stops={"rejects_in_a_row": 1})
    with running(site) as rig:
        rig.part(np.zeros_like(GOOD))
        assert "fault    170, too many rejects in a row. Find the cause" in station("status", tmp_path).stdout
        (after,) = json_lines(station("reset", tmp_path, "--json"))
        assert (after["state"], after["ready"], after["fault"], after["recipe"]["name"]) == (
            "ready",
            True,
            None,
            "plate",
        )
    done = station("status", tmp_path, "--json")
    assert (done.returncode, json.loads(done.stdout)) == (1, {"running": False})
