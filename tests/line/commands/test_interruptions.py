"""What must not be lost when a check is cut short, the line restarts, or its records go."""

import threading

import pytest

from station.domain.plc_interface import CommandOutcome, PlcCommand, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.line.commands import control
from station.line.recipes import switching
from station.operations.production import line
from station.operations.production.containment import find_containment, parts_in_doubt
from station.store.audit import master_checks
from station.store.audit.audit_database import audit_entries
from station.store.audit.line_starts import has_line_run
from station.store.records.record_store import RecordStore
from tests.kit import eventually, write_recipe
from tests.line.commands.test_commands import ACCEPTED, MASTERS, gate
from tests.line.running import BAD, GOOD, OPERATOR, PATIENT, Rig, audited, running, write_station


def feed_masters(rig, *scenes):
    assert rig.command(PlcCommand.CHECK_MASTERS) == CommandOutcome.DONE
    for scene in scenes:
        rig.part(scene)


def held_back(context):
    return [part["part_id"] for part in parts_in_doubt(context, find_containment(context))]


def test_a_failure_is_stored_before_the_check_ends_and_only_once(tmp_path):
    context = write_station(tmp_path, masters=MASTERS)
    with running(context, crash=True) as rig:
        feed_masters(rig, GOOD, BAD)
        assert rig.part() == ACCEPTED
        feed_masters(rig, BAD)
        assert eventually(lambda: find_containment(context)) and held_back(context) == [3]
    with running(context) as rig:
        assert rig.read().fault == Reason.MASTERS_FAILED
        feed_masters(rig, BAD, BAD)
    stored = [
        (check.outcome, [result.passed for result in check.results])
        for check in master_checks.stored_master_checks(context)
    ]
    assert stored == [("failed", [False, True]), ("failed", [False]), ("passed", [True, True])]
    assert audited(context).count(("PLC", "masters.failed")) == 2


def test_a_failure_that_never_reached_the_ledger_is_stored_at_the_next_start(tmp_path, monkeypatch):
    context = write_station(tmp_path, masters=MASTERS)
    with monkeypatch.context() as patch, running(context, crash=True) as rig:
        feed_masters(rig, GOOD, BAD)
        rig.part()
        patch.setattr("station.line.commands.master_check_log.add_master_check", lambda *_: None)
        feed_masters(rig, BAD)
    with running(context):
        assert held_back(context) == [3] and audited(context)[-1] == ("station", "masters.failed")


def test_a_cancel_waits_for_the_master_in_flight(tmp_path, monkeypatch):
    context = write_station(tmp_path, masters=MASTERS)
    with running(context) as rig:
        feed_masters(rig)
        inspecting, inspected = gate(monkeypatch, Pipeline, "inspect")
        rig.trigger(BAD)
        assert inspecting.wait(20)
        cancel = threading.Thread(target=line.cancel_master_check, args=(context, OPERATOR))
        cancel.start()
        eventually(lambda: rig.read().state == StationState.CHANGING)
        inspected.set()
        cancel.join()
        assert rig.part() == (Verdict.REJECT, Reason.MASTERS_FAILED)
    assert audited(context)[1:] == [("PLC", "masters.failed"), ("operator1", "masters.cancelled")]


def test_a_start_is_audited_if_it_changes_the_version(tmp_path):
    context, versions = write_station(tmp_path), []
    for description in ("first", "first", "edited"):
        write_recipe(tmp_path, description=description, **PATIENT)
        with running(context) as rig:
            versions.append({"recipe": "plate", "version": rig.status.recipe.version})
    assert [(each.action, each.before, each.after) for each in audit_entries(context, 9)] == [
        ("recipe.start", *versions[1:])
    ]


@pytest.mark.parametrize("command", [PlcCommand.CHANGE_RECIPE, PlcCommand.RESET])
def test_a_plc_command_is_busy_until_its_audit_entry_is_written(tmp_path, monkeypatch, caplog, command):
    context = write_station(tmp_path)
    monkeypatch.setattr(switching, "SWITCH_S", 30)
    monkeypatch.setattr(control, "SAVE_TIMEOUT_S", 0)
    with running(context) as rig:
        writing, written = gate(monkeypatch, control, "write_audit_entry")
        rig.write(command_number=1, command=command, argument=7)
        eventually(lambda: "the PLC's command stays busy" in caplog.text)
        assert writing.wait(20) and rig.read().outcome == CommandOutcome.BUSY
        written.set()
        eventually(lambda: rig.read().outcome == CommandOutcome.DONE)
        assert len(audited(context)) == 1


def test_new_records_stop_a_station_that_has_run_before_until_a_reset(tmp_path):
    context = write_station(tmp_path)
    with running(context):
        line.hold_line(context, OPERATOR)
    for path in context.database.parent.glob("records*"):
        path.unlink()
    with running(context) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.RECIPE_DIFFERS) and "records are new" in rig.status.fault_detail
    with running(context) as rig:
        assert rig.read().state == StationState.STOPPED
        assert line.reset_line(context, OPERATOR).ready and rig.part() == ACCEPTED
    assert [action for _, action in audited(context)] == ["line.hold", "line.records_lost", "line.reset"]


def test_neither_a_failed_first_start_nor_records_deleted_under_the_line_stop_it(tmp_path, monkeypatch):
    context = write_station(tmp_path)

    async def port_taken(_):
        raise OSError("the port is taken")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="taken"):
        patch.setattr(Rig, "open", port_taken)
        running(context).__enter__()
    with running(context) as rig:
        assert rig.part() == ACCEPTED
        for path in context.database.parent.glob("records*"):
            path.unlink()
        eventually(lambda: rig.part() == ACCEPTED)
    with running(context) as rig:
        assert rig.part() == ACCEPTED and not audited(context)


def test_a_first_run_is_noted_even_if_its_state_is_saved_only_while_it_stops(tmp_path, monkeypatch):
    context = write_station(tmp_path)
    writing, written = gate(monkeypatch, RecordStore, "write")

    async def close_link(_):
        written.set()

    monkeypatch.setattr(Rig, "close", close_link)
    with running(context, armed=False):
        assert writing.wait(20) and not has_line_run(context)
    assert has_line_run(context)
