from itertools import product

from station.domain.plc_interface import StationState
from station.domain.status import MasterStatus
from station.line.commands.masters import BeginMasterCheck, CancelMasterCheck
from tests.operations.history import MISSED, History
from tests.web.fake_line import FakeLine

NAMES = ("<sound>", "pitted")


def test_the_screen_counts_down_names_the_master_to_load_and_shows_a_failure(context, operator, monkeypatch):
    running = FakeLine(context, monkeypatch)
    assert "has no master parts" in operator.get("/masters").text

    running.set(masters=MasterStatus(NAMES, seconds_left=3720))
    assert "Next check in 1 h 2 min" in operator.get("/masters/now").text
    running.set(state=StationState.CHECKING_MASTERS, masters=MasterStatus(NAMES, load="<sound>"))
    assert "Load master part: &lt;sound&gt;" in operator.get("/masters/now").text
    running.set(state=StationState.MASTERS_DUE, masters=MasterStatus(NAMES, due="failed", results=(MISSED,)))
    assert all(text in operator.get("/masters/now").text for text in ("last check failed", "/masters/containment"))


def test_every_role_begins_and_cancels_but_not_a_stranger(
    operator, maintenance, engineer, stranger, context, monkeypatch
):
    running = FakeLine(context, monkeypatch)

    for client in (operator, maintenance, engineer, stranger):
        client.post("/masters/begin")
        client.post("/masters/cancel")

    names, kinds = ("operator1", "maintenance1", "engineer1"), (BeginMasterCheck, CancelMasterCheck)
    assert [(actor.name, type(request)) for actor, request in running.commands] == list(product(names, kinds))
    assert stranger.get("/masters/containment.csv").status_code == 302


def test_the_parts_to_hold_back_are_paged_and_the_csv_has_them_all_after_a_later_pass(context, operator):
    history = History(context)
    history.check("passed")
    history.accept(*range(1001, 1053))
    history.check("failed")
    history.check("passed")

    assert "/masters/containment?check=2" in operator.get("/masters").text
    first = operator.get("/masters/containment?check=2").text
    assert (
        "52 parts were accepted since" in first and ">1050<" in first and ">1051<" not in first and "after=51" in first
    )
    assert ">1051<" in operator.get("/masters/containment?check=2&after=51").text
    assert len(operator.get("/masters/containment.csv?check=2").text.splitlines()) == 53


def test_a_check_is_listed_as_soon_as_it_has_ended(context, operator, monkeypatch):
    monkeypatch.setattr("station.web.screens.masters.STATUS_S", 1000)
    running, history = FakeLine(context, monkeypatch), History(context)
    running.set(masters=MasterStatus(NAMES, load="pitted"))
    assert "Past checks" not in operator.get("/masters/now").text
    history.check("passed")
    running.set(masters=MasterStatus(NAMES, seconds_left=3600))
    assert "Past checks" in operator.get("/masters/now").text
