"""What the OPC UA server needs before it can serve, and how it names the line's states."""

import socket
import sys
import threading

import pytest

pytest.importorskip("asyncua")

from station.domain.errors import InputError
from station.domain.plc_interface import StationState
from station.domain.status import LineStatus, RecipeStatus
from station.plant.opcua.certificate import identity_file, provide_identity
from station.plant.opcua.service import check_opcua, serve_opcua
from station.plant.opcua.state import states_of
from tests.line.running import write_station
from tests.plant.opcua_client import with_opcua


@pytest.fixture
def context(tmp_path):
    return with_opcua(write_station(tmp_path))


def test_a_missing_extra_is_named(context, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncua", None)
    for attempt in (lambda: check_opcua(context), lambda: serve_opcua(context, threading.Event(), print)):
        with pytest.raises(InputError, match=r"station\[opcua\]"):
            attempt()


def test_a_busy_port_is_named(context):
    with (
        socket.create_server(("127.0.0.1", context.config.opcua.port)),
        pytest.raises(InputError, match=r"opcua\.port"),
    ):
        serve_opcua(context, threading.Event(), print)


def test_the_certificate_is_made_once_kept_private_and_never_replaced_unasked(context):
    assert "station user add" in check_opcua(context) and not identity_file(context).exists()
    made = provide_identity(context, context.config.opcua)
    assert provide_identity(context, context.config.opcua).certificate == made.certificate
    assert identity_file(context).stat().st_mode & 0o077 == 0
    own = with_opcua(context, tls=dict.fromkeys(("certificate", "key"), "data/opcua/server.pem"))
    assert provide_identity(own, own.config.opcua).uri == made.uri
    identity_file(context).write_text("torn")
    with pytest.raises(InputError, match=r"server\.pem.*Delete it"):
        provide_identity(context, context.config.opcua)
    with pytest.raises(InputError, match=r"Correct opcua\.tls"):
        check_opcua(own)


def test_only_a_line_that_takes_parts_is_shown_as_ready_or_executing():
    def shown(state, **more):
        return states_of(LineStatus(state, False, RecipeStatus("plate", 7, "v"), **more))

    assert states_of(None) == ("Preoperational", None)
    assert {state for state in StationState if shown(state)[1] == "Ready"} == {
        StationState.UNARMED,
        StationState.READY,
        StationState.CAPTURING,
    }
    assert shown(StationState.UNARMED, job_running=True) == ("Operational", "SingleExecution")
    assert shown(StationState.MASTERS_DUE, armed=True) == ("Operational", "Initialized")
    assert shown(StationState.STOPPED, armed=True) == shown(StationState.FAULT, job_running=True) == ("Error", None)
