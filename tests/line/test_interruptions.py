"""What must not be lost when a check is cut short, the line restarts, or its records go."""

import threading

import pytest

from station.core.exchange import Command, Outcome, State
from station.core.judgement import Verdict
from station.core.reasons import Reason
from station.line import desk, reception, switching
from station.operations import line
from station.operations.masters import containment, parts_in_doubt
from station.store import checks
from station.store.ledger import changes
from station.vision.pipeline import Pipeline
from tests.kit import eventually, write_recipe
from tests.line.running import BAD, GOOD, OPERATOR, PATIENT, Rig, audited, running, write_site
from tests.line.test_operations import ACCEPTED, MASTERS, gate


def feed_masters(rig, *scenes):
    assert rig.command(Command.CHECK_MASTERS) == Outcome.DONE
    for scene in scenes:
        rig.part(scene)


def held_back(site):
    return [part["part_id"] for part in parts_in_doubt(site, containment(site))]


def test_a_failure_is_stored_before_the_check_ends_and_only_once(tmp_path):
    site = write_site(tmp_path, masters=MASTERS)
    with running(site, crash=True) as rig:
        feed_masters(rig, GOOD, BAD)
        assert rig.part() == ACCEPTED
        feed_masters(rig, BAD)
        assert eventually(lambda: containment(site)) and held_back(site) == [3]
    with running(site) as rig:
        assert rig.read().fault == Reason.MASTERS_FAILED
        feed_masters(rig, BAD, BAD)
    stored = [(check.outcome, [result.passed for result in check.results]) for check in checks.checks(site)]
    assert stored == [("failed", [False, True]), ("failed", [False]), ("passed", [True, True])]
    assert audited(site).count(("PLC", "masters.failed")) == 2


def test_a_failure_that_never_reached_the_ledger_is_stored_at_the_next_start(tmp_path, monkeypatch):
    site = write_site(tmp_path, masters=MASTERS)
    with monkeypatch.context() as patch, running(site, crash=True) as rig:
        feed_masters(rig, GOOD, BAD)
        rig.part()
        patch.setattr(checks, "add", lambda *_: None)
        feed_masters(rig, BAD)
    with running(site):
        assert held_back(site) == [3] and audited(site)[-1] == ("station", "masters.failed")


def test_a_cancel_waits_for_the_master_in_flight(tmp_path, monkeypatch):
    site = write_site(tmp_path, masters=MASTERS)
    with running(site) as rig:
        feed_masters(rig)
        inspecting, inspected = gate(monkeypatch, Pipeline, "inspect")
        rig.trigger(BAD)
        assert inspecting.wait(20)
        cancel = threading.Thread(target=line.cancel_master_check, args=(site, OPERATOR))
        cancel.start()
        eventually(lambda: rig.read().state == State.CHANGING)
        inspected.set()
        cancel.join()
        assert rig.part() == (Verdict.REJECT, Reason.MASTERS_FAILED)
    assert audited(site)[1:] == [("PLC", "masters.failed"), ("operator1", "masters.cancelled")]


def test_a_start_is_audited_if_it_changes_the_version(tmp_path):
    site, versions = write_site(tmp_path), []
    for description in ("first", "first", "edited"):
        write_recipe(tmp_path, description=description, **PATIENT)
        with running(site) as rig:
            versions.append({"recipe": "plate", "version": rig.status.recipe.version})
    assert [(each.action, each.before, each.after) for each in changes(site, 9)] == [("recipe.start", *versions[1:])]


@pytest.mark.parametrize("command", [Command.CHANGE_RECIPE, Command.RESET])
def test_a_plc_command_is_busy_until_its_audit_entry_is_written(tmp_path, monkeypatch, command):
    site = write_site(tmp_path)
    monkeypatch.setattr(switching, "SWITCH_S", 30)
    monkeypatch.setattr(reception, "_DISK_S", 30)
    with running(site) as rig:
        writing, written = gate(monkeypatch, desk, "audit")
        rig.write(command_number=1, command=command, argument=7)
        assert writing.wait(20) and rig.read().outcome == Outcome.BUSY
        written.set()
        eventually(lambda: rig.read().outcome == Outcome.DONE)
        assert len(audited(site)) == 1


def test_new_records_stop_a_station_that_has_run_before_until_a_reset(tmp_path):
    site = write_site(tmp_path)
    with running(site):
        line.hold(site, OPERATOR)
    for path in site.database.parent.glob("records*"):
        path.unlink()
    with running(site) as rig:
        assert rig.part() == (Verdict.REJECT, Reason.RECIPE_DIFFERS) and "records are new" in rig.status.fault_detail
    with running(site) as rig:
        assert rig.read().state == State.STOPPED
        assert line.reset(site, OPERATOR).ready and rig.part() == ACCEPTED
    assert [action for _, action in audited(site)] == ["line.hold", "line.records_lost", "line.reset"]


def test_neither_a_failed_first_start_nor_records_deleted_under_the_line_stop_it(tmp_path, monkeypatch):
    site = write_site(tmp_path)

    async def port_taken(_):
        raise OSError("the port is taken")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="taken"):
        patch.setattr(Rig, "open", port_taken)
        running(site).__enter__()
    with running(site) as rig:
        assert rig.part() == ACCEPTED
        for path in site.database.parent.glob("records*"):
            path.unlink()
        eventually(lambda: rig.part() == ACCEPTED)
    with running(site) as rig:
        assert rig.part() == ACCEPTED and not audited(site)
