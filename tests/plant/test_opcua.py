"""The OPC UA server in front of a whole line, with a real client."""

import json
import math
import os
import shutil
import socket
import sqlite3
import struct
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest

pytest.importorskip("asyncua")

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.sync import ThreadLoop
from asyncua.ua import uaerrors
from asyncua.ua.ua_binary import extensionobject_to_binary, nodeid_from_binary

from station.domain.result import Verdict
from station.domain.status import STATION_ACTOR
from station.inspection.pipeline import Pipeline
from station.line.workers.inspection_worker import InspectionWorker
from station.operations.production import line
from station.operations.users import accounts
from station.plant.opcua import connections, sessions
from station.plant.opcua.nodes import make_structure
from station.store.audit.audit_database import audit_entries, open_audit_database
from station.store.audit.users import Role
from tests.kit import eventually, write_recipe
from tests.line.running import BAD, GOOD, OPERATOR, PATIENT, running, write_station
from tests.plant.opcua_client import PASSWORD, client_files, connected, serving, with_opcua
from tests.store import made_records as made


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    context = with_opcua(write_station(folder := tmp_path_factory.mktemp("opcua")))
    write_recipe(folder, name="other", number=9, **PATIENT)
    client_files(folder)
    for role in (Role.OPERATOR, Role.MAINTENANCE):
        accounts.add_user(context, STATION_ACTOR, f"{role}1", role, PASSWORD)
    with running(context, armed=False) as rig, serving(context):
        yield rig


@pytest.fixture(scope="module")
def connect(rig):
    with ThreadLoop() as loop:
        yield partial(connected, rig.context, loop)


@pytest.fixture(scope="module")
def operator(connect):
    with connect("operator1") as vision:
        vision.listen()
        yield vision


@pytest.fixture(autouse=True)
def no_rate_limit(monkeypatch):
    monkeypatch.setattr(sessions, "CALLS_PER_S", 10**6)


def event_of(vision, key):
    return eventually(lambda: [event for event in vision.events if event.JobId.Id == key])[0]


def inspected(rig, vision, part, scene=GOOD):
    rig.scene = scene
    key, error = vision.start(part)
    assert error == 0
    return event_of(vision, key)


def content(result):
    outcome, reason, text = (each.Value for each in result.ResultContent)
    return outcome, reason, json.loads(text)


def test_a_single_job_gives_an_event_a_record_and_a_line_in_the_audit_trail(rig, operator):
    event = inspected(rig, operator, "零件-1")
    outcome, reason, record = content(event)
    assert (event.ResultState, outcome, reason, event.PartId.Id) == (1, "accept", "ok", "零件-1")
    assert (record["serial"], record["recipe_version"]) == ("零件-1", event.InternalRecipeId.Version)
    result, error = operator.result(event.ResultId.Id)
    assert (error, result.JobId, result.IsSimulated, result.IsPartial) == (0, event.JobId, True, False)
    assert content(result)[2] | {"sequence": record["sequence"]} == record
    components = operator.call("results", "GetResultComponentsById", event.ResultId, 0)
    assert (len(components), components[4], components[6], components[-1]) == (17, 1, event.PartId, 0)
    change = audit_entries(rig.context, 1)[0]
    assert (change.who, change.via, change.action) == ("operator1", "opcua", "job.start")
    assert change.after == {"part": "零件-1", "record": event.JobId.Id}


def test_a_tray_gives_a_result_for_each_position_and_its_job_gives_the_worst(rig, operator, monkeypatch):
    tray = made.tray(made.measured(10.02, "S-1"), made.measured(None, result=made.PITTED), made.EMPTY_NEST)
    monkeypatch.setattr(Pipeline, "inspect", lambda *_: tray)
    job = inspected(rig, operator, "tray-1").JobId.Id
    eventually(lambda: sum(event.JobId.Id == job for event in operator.events) == 3)
    first, second, third = (event for event in operator.events if event.JobId.Id == job)
    assert [event.ResultId.Id for event in (first, second, third)] == [f"{job}.{n}" for n in (1, 2, 3)]
    assert [each.Value for each in first.ResultContent[3:]] == ["position", 1, "length", 10.02, "id", "S-1"]
    assert (first.PartId.Id, second.PartId.Id, third.ResultContent[0].Value) == ("S-1", "tray-1", "empty")
    assert math.isnan(second.ResultContent[6].Value)
    outcomes = [operator.result(key)[0].ResultContent[0].Value for key in (job, f"{job}.1")]
    assert outcomes == ["reject", "accept"] and operator.result(f"{job}.4")[1] == -30
    assert operator.results("tray-1") == operator.results(job=job) == ([f"{job}.{n}" for n in (3, 2, 1)], True)


def test_a_bad_part_and_a_fault_differ(rig, operator):
    bad, dark = inspected(rig, operator, "bad", BAD), inspected(rig, operator, "dark", GOOD * 0)
    assert [(event.ResultState, content(event)[0]) for event in (bad, dark)] == [(1, "reject"), (4, "fault")]
    assert content(bad)[2]["defects"]
    assert operator.results(state=4) == operator.results(job=dark.JobId.Id) == ([dark.JobId.Id], True)


def test_a_part_is_found_by_its_whole_id_newest_first_and_in_pages(rig, operator):
    first, padded, second = (inspected(rig, operator, part).JobId.Id for part in ("77", "077", "77"))
    assert operator.results("77") == operator.results("77", recipe="plate") == ([second, first], True)
    assert operator.results("077") == ([padded], True)
    assert [operator.results("77", most=1, start=start) for start in (0, 1)] == [([second], False), ([first], True)]
    assert operator.results("7") == operator.results("0") == operator.results("77", recipe="other") == ([], True)
    assert [operator.result(key)[1] for key in ("", "x-y-z", f"{first}0000", "' OR 1 --")] == [-30] * 4


def test_a_jobs_measurement_id_is_kept_echoed_and_found(rig, operator):
    rig.scene = GOOD
    event = event_of(operator, key := operator.start("m", meas="订单 12/3")[0])
    assert event.MeasId.Id == operator.result(key)[0].MeasId.Id == content(event)[2]["meas_id"] == "订单 12/3"
    assert inspected(rig, operator, "m").MeasId.Id == ""
    assert operator.results(meas="订单 12/3") == operator.results("m", meas="订单 12/3") == ([key], True)


def test_stop_lets_a_job_finish_and_abort_ends_it_without_a_verdict(rig, operator, monkeypatch):
    rig.scene = GOOD
    key = operator.start("stopped")[0]
    assert (operator.call("automatic", "Stop", 0, ""), rig.status.job_running) == (0, False)
    assert content(event_of(operator, key))[0] == "accept"
    monkeypatch.setattr(InspectionWorker, "inspect", lambda *_: None)
    key = operator.start("aborted")[0]
    assert operator.call("automatic", "Abort", 0, "") == 0
    event = event_of(operator, key)
    assert (event.ResultState, *content(event)[:2]) == (3, "fault", "run_ended")
    assert audit_entries(rig.context, 1)[0].action == "job.abort"


def test_maintenance_halts_the_line_and_resets_only_its_own_halt(rig, operator, connect):
    with pytest.raises(uaerrors.BadUserAccessDenied):
        operator.call("vision", "Halt", 0, "")
    with connect("maintenance1") as vision:
        assert vision.call("vision", "Halt", 0, "") == operator.call("vision", "Reset", 0, "") == 0
        assert (rig.status.held_by, operator.start()[1]) == ("maintenance1", -12)
        assert (vision.call("vision", "Reset", 0, ""), bool(rig.status.held_by)) == (0, False)
        line.hold_line(rig.context, replace(OPERATOR, name="maintenance2"))
        assert (vision.call("vision", "Reset", 0, ""), rig.status.held_by) == (0, "maintenance2")
    line.resume_line(rig.context, OPERATOR)


def test_the_manuals_client_inspects_a_part(rig, operator):
    rig.scene = GOOD
    script = (
        (Path(__file__).parents[2] / "docs/guides/controls/opcua.md").read_text().split("```python")[1].split("```")[0]
    )
    script = script.replace("opc.tcp://192.168.10.5:4840", rig.context.config.opcua.url).replace("urn:mes", "urn:test")
    shutil.copy(rig.context.database.parent / "opcua/certificate.der", rig.context.folder)
    command, own = [sys.executable, "-c", script], os.environ | {"STATION_PASSWORD": PASSWORD}
    assert subprocess.check_output(command, cwd=rig.context.folder, env=own, text=True, timeout=60) == "accept\n"


def test_an_accept_that_the_line_has_not_confirmed_is_not_given(rig, operator):
    event = inspected(rig, operator, "open")
    with closing(sqlite3.connect(rig.context.database, isolation_level=None)) as records:
        records.execute("UPDATE sessions SET open_from = ?", (content(event)[2]["id"],))
        result = operator.result(event.ResultId.Id)[0]
        records.execute("UPDATE sessions SET open_from = NULL")
    assert (result.ResultState, result.IsPartial, content(result)[0]) == (2, True, "unknown")


def test_beside_a_plc_its_parts_are_announced_and_jobs_are_refused(rig, operator, connect):
    rig.arm()
    try:
        eventually(lambda: operator.state() == ("Operational", "ContinuousExecution"))
        assert operator.start("late")[1] == -10
        assert [operator.call("automatic", method, 0, "") for method in ("Stop", "Abort")] == [-10, -10]
        with connect("maintenance1") as progress:
            progress.listen(progress.client.nodes.server)
            assert rig.part(BAD)[0] == Verdict.REJECT
            (event,) = eventually(lambda: progress.events)
        assert (event.PartId.Id, content(event)[0], len(rig.read().results)) == (str(rig.block.part_id), "reject", 1)
    finally:
        rig.write(run=0)
    eventually(lambda: operator.state() == ("Operational", "Ready"))


def test_a_held_line_is_halted_and_takes_no_job(rig, operator):
    line.hold_line(rig.context, OPERATOR)
    try:
        eventually(lambda: operator.state() == ("Halted", None))
        assert [operator.system.get_child(f"1:{name}").read_value() for name in ("State", "Fault")] == ["held", 180]
        assert operator.call("vision", "Reset", 0, "") == 0
        assert operator.start()[1] == -12
    finally:
        line.resume_line(rig.context, OPERATOR)


def test_recipes_are_listed_and_selected_by_name_only(rig, operator):
    assert {"plate", "other"} <= {recipe.Id for recipe in operator.recipes()}
    (other,) = operator.recipes("ot*r")
    refused = [operator.prepare(*named)[2] for named in (["other", "old"], ["recipes/other.yaml"], [""])]
    assert (refused, operator.start(recipe="other")[1]) == ([-20] * 3, -13)
    assert operator.prepare("other", other.Version) == [other, True, 0]
    assert operator.recipes(prepared=1) == [other]
    assert (audit_entries(rig.context, 1)[0].who, rig.status.recipe.name) == ("operator1", "other")
    eventually(lambda: operator.system.get_child("1:Recipe").read_value() == other)
    unprepared = [operator.prepare(name, method="UnprepareRecipe")[1] for name in ("other", "plate", "none")]
    assert (unprepared, operator.prepare("plate")[2]) == ([-23, 0, -20], 0)


def test_bad_arguments_start_nothing(operator):
    before = operator.results()
    assert [operator.start(part)[1] for part in ("x" * 41, "a\x00b")] == [-2, -2]
    assert operator.start(parameters=[5])[1] == -2
    with pytest.raises(uaerrors.BadArgumentsMissing):
        operator.call("automatic", "StartSingleJob")
    with pytest.raises(uaerrors.BadInvalidArgument):
        operator.call("automatic", "StartSingleJob", None, "a plain string", None, None, None)
    assert operator.results() == before


def test_commands_need_the_role_and_a_changed_user_loses_the_session(rig, connect):
    with suppress(ua.UaError, ConnectionError), connect("maintenance1") as vision:
        for command in (vision.start, partial(vision.prepare, "other")):
            with pytest.raises(uaerrors.BadUserAccessDenied):
                command()
        assert vision.call("vision", "Reset", 0, "") == 0
        accounts.set_role(rig.context, STATION_ACTOR, "maintenance1", Role.ENGINEER)
        with pytest.raises((ua.UaStatusCodeError, ConnectionError)):
            vision.call("vision", "Reset", 0, "")
        eventually(lambda: is_refused(vision.state))
        accounts.set_role(rig.context, STATION_ACTOR, "maintenance1", Role.MAINTENANCE)
    assert accounts.user_named(rig.context, "maintenance1").role == Role.MAINTENANCE
    assert [change.action for change in audit_entries(rig.context, 3)] == ["role_changed", "role_changed", "line.reset"]


def is_refused(action):
    try:
        action()
    except (ua.UaError, ConnectionError):
        return True
    return False


@pytest.mark.parametrize(
    ("login", "refusal"),
    [
        ({}, uaerrors.BadIdentityTokenRejected),
        ({"user": "admin"}, uaerrors.BadUserAccessDenied),
        ({"user": "operator1", "password": "not the password"}, uaerrors.BadUserAccessDenied),
        ({"user": "operator1", "encrypted": False}, uaerrors.BadSecurityModeRejected),
    ],
)
def test_only_a_user_on_an_encrypted_channel_gets_in(connect, login, refusal):
    with pytest.raises(refusal), connect(**login):
        pass


def test_a_closed_session_leaves_no_login(rig, connect):
    def logins():
        with open_audit_database(rig.context) as connection:
            return connection.execute("SELECT count(*) FROM logins WHERE user = 'maintenance1'").fetchone()[0]

    with connect("maintenance1"):
        assert logins() == 1
    assert logins() == 0


def test_no_client_changes_the_address_space(operator):
    state = operator.system.get_child("1:State")
    for change in (
        lambda: state.write_value("ready"),
        lambda: operator.system.add_variable(1, "Mine", 1),
        lambda: operator.client.delete_nodes([state]),
        lambda: operator.system.add_reference(state, ua.ObjectIds.Organizes),
    ):
        with pytest.raises(uaerrors.BadUserAccessDenied):
            change()


def test_a_session_is_held_to_its_limits_and_reaches_no_other(rig, operator, connect, monkeypatch):
    with connect("maintenance1") as greedy:
        client = greedy.client
        (status,) = client.tloop.post(
            client.aio_obj.uaclient.delete_subscriptions([operator.subscription.aio_obj.subscription_id])
        )
        assert status.name == "BadSubscriptionIdInvalid"
        with pytest.raises(uaerrors.BadTooManyMonitoredItems):
            client.create_subscription(20, greedy).subscribe_data_change([greedy.system] * (sessions.MAX_ITEMS + 1))
        with pytest.raises(uaerrors.BadTooManySubscriptions):
            for _ in range(sessions.MAX_SUBSCRIPTIONS):
                client.create_subscription(1000, greedy)
        monkeypatch.setattr(sessions, "CALLS_PER_S", 0.5)
        with pytest.raises(uaerrors.BadTooManyOperations):
            greedy.recipes()
        monkeypatch.setattr(sessions, "CALLS_PER_S", 10**6)
    assert inspected(rig, operator, "after").ResultState == 1


def test_a_client_that_takes_no_events_keeps_only_the_newest_and_delays_no_other(rig, operator, connect, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_QUEUED_EVENTS", 2)
    with connect("maintenance1") as slow:
        slow.listen()
        slow.client.tloop.post(slow.subscription.aio_obj.set_publishing_mode(False))
        keys = [inspected(rig, operator, "waiting").JobId.Id for _ in range(3)]
        slow.client.tloop.post(slow.subscription.aio_obj.set_publishing_mode(True))
        event_of(slow, keys[-1])
        assert [event.JobId.Id for event in slow.events] == keys[1:]


def test_where_anyone_may_read_nobody_commands_or_gives_a_password_in_clear(rig, operator):
    key, context = inspected(rig, operator, "public").JobId.Id, with_opcua(rig.context, anonymous=True)
    with serving(context):
        with connected(context, operator.client.tloop, encrypted=False) as vision:
            assert (vision.state()[0], vision.results("public")) == ("Operational", ([key], True))
            for command in (vision.start, partial(vision.call, "vision", "Reset", 0, "")):
                with pytest.raises(uaerrors.BadUserAccessDenied):
                    command()
        named = connected(context, operator.client.tloop, "operator1", encrypted=False)
        with pytest.raises(uaerrors.BadIdentityTokenRejected), named:
            pass


def test_a_result_is_laid_out_as_the_specification_says(rig):
    def text(value):
        return struct.pack("<i", len(value)) + value.encode()

    fields = {
        "ResultId": make_structure("ResultIdDataType", Id="r"),
        "IsSimulated": True,
        "IsPartial": False,
        "ResultState": 1,
        "PartId": make_structure("PartIdDataType", Id="p"),
        "InternalRecipeId": make_structure("RecipeIdInternalDataType", Id="plate", Version="v"),
        "InternalConfigurationId": make_structure("ConfigurationIdDataType", Id="c"),
        "JobId": make_structure("JobIdDataType", Id="j"),
        "CreationTime": datetime(1970, 1, 1, tzinfo=UTC),
        "ResultContent": [ua.Variant("accept")],
    }
    word = struct.Struct("<I").pack
    body = word(0b1_0000_1010) + text("r") + b"\0\1" + word(1) + word(0) + text("p")
    body += word(1) + text("plate") + text("v") + word(0) + text("c") + text("j")
    body += struct.pack("<q", 116_444_736_000_000_000) + word(1) + b"\x0c" + text("accept")
    encoded = extensionobject_to_binary(make_structure("ResultDataType", **fields))
    assert encoded[-len(body) - 5 :] == b"\1" + word(len(body)) + body
    assert nodeid_from_binary(Buffer(encoded)) == ua.NodeId(5018, 2)


def is_dropped(link):
    with suppress(ConnectionError):
        return link.recv(1) == b""
    return True


def test_connections_are_limited_in_number_and_in_size(rig, operator):
    address = "127.0.0.1", rig.context.config.opcua.port
    with socket.create_connection(address, 20) as link:
        with suppress(ConnectionError):
            link.sendall(b"HELF" + struct.pack("<I", 2**30) + bytes(2 * connections.MAX_REQUEST_BYTES))
        assert is_dropped(link)
    with ExitStack() as stack:
        links = [stack.enter_context(socket.create_connection(address, 5)) for _ in range(connections.MAX_PER_ADDRESS)]
        assert is_dropped(links[-1])
        assert operator.state()[0] == "Operational"
