from station.domain.plc_interface import StationState
from station.domain.status import MasterStatus
from station.operations.production import line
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


def test_every_role_begins_and_cancels_but_not_a_stranger(operator, maintenance, engineer, stranger, monkeypatch):
    asked = []
    for name in ("begin_master_check", "cancel_master_check"):
        monkeypatch.setattr(line, name, lambda context, actor, name=name: asked.append(f"{actor.name} {name[:5]}"))

    for client in (operator, maintenance, engineer, stranger):
        client.post("/masters/begin")
        client.post("/masters/cancel")

    assert asked == [f"{role}1 {did}" for role in ("operator", "maintenance", "engineer") for did in ("begin", "cance")]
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
