import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from station.domain.errors import OperationError
from station.domain.plc_interface import Notice, StationState
from station.domain.reasons import Reason
from station.domain.result import Decision, InspectionResult, Verdict
from station.domain.status import Actor, MasterResult, MasterStatus
from station.line.commands.operating import Reset
from station.web.shared.cache import ExpiringCache
from tests.kit import judge, plate, write_recipe
from tests.store import made_records as made
from tests.web.fake_line import BAD, DARK, GOOD, PIT, FakeLine


@pytest.fixture
def running(context, monkeypatch):
    monkeypatch.setattr("station.web.screens.line.DASHBOARD_S", 0)
    stand_in = FakeLine(context, monkeypatch)
    yield stand_in
    stand_in.store.close()


def flat(grey):
    return {"top": np.full((48, 64), grey, np.uint8)}


def shown(client):
    """The last part's ID, outcome and picture."""
    html = client.get("/line/now").text
    part, url = re.search(r'data-outcome="(\w+)" data-part="(\d+)"', html), re.search(r'<img src="(.+?)"', html)
    picture = url and cv2.imdecode(np.frombuffer(client.get(url[1]).data, np.uint8), cv2.IMREAD_COLOR)
    return part and (int(part[2]), part[1], picture)


def grey_shown(client):
    part_id, outcome, picture = shown(client)
    return part_id, outcome, int(np.median(picture))


def test_a_reject_shows_its_word_symbol_rule_and_defect_in_both_languages(running, stranger, tmp_path):
    frame = plate(256, 192, (40, 30, 10, 10, 0))
    running.inspect(
        judge(tmp_path, frame, rules=[{"class": "pit", "verdict": "reject", "area_px": 20}]), {"top": frame}
    )
    html = stranger.get("/").text
    assert re.search(r'data-symbol="reject">.*?<span>Reject</span>', html)
    assert "Rule 1: pit in face, score 1.00 (limits: area_px 20" in html
    picture = shown(stranger)[2].astype(int)
    rows, columns = np.nonzero(picture[..., 2] - picture[..., 0] > 150)
    for marked, centre in ((columns * 256 / 800, 45), (rows * 256 / 800, 35)):
        assert centre - 25 < marked.min() < centre - 5 and centre + 5 < marked.max() < centre + 15
    html = stranger.get("/language/zh", follow_redirects=True).text
    assert "<span>不合格</span>" in html and "规则 1" in html


def test_a_picture_waits_for_its_own_record(running, stranger):
    running.inspect(GOOD, flat(50))
    assert grey_shown(stranger) == (101, "accept", 50)
    record = running.inspect(BAD, flat(100), written=False)
    assert grey_shown(stranger) == (101, "accept", 50)
    running.store.write([record])
    running.inspect(GOOD, flat(150), written=False)
    assert grey_shown(stranger) == (102, "reject", 100)


def test_an_old_accept_does_not_stand_for_parts_that_get_no_record(running, stranger):
    running.inspect(GOOD)
    shown(stranger)
    running.inspect(BAD, written=False)
    shown(stranger)
    assert shown(stranger) is None


def test_an_accept_that_came_too_late_shows_as_the_plc_saw_it(running, stranger):
    record = running.inspect(GOOD)
    assert shown(stranger)[1] == "accept"
    running.store.write([replace(record, sent=Verdict.REJECT, sent_reason=Reason.DEADLINE)])
    assert shown(stranger)[1] == "fault"
    assert Reason.DEADLINE.remedy in stranger.get("/").text


def test_a_part_without_shots_does_not_borrow_a_picture(running, stranger):
    running.inspect(GOOD)
    shown(stranger)
    running.inspect(DARK, {})
    assert shown(stranger) == (102, "fault", None)


def test_of_several_views_the_one_with_the_defect_is_shown(running, stranger):
    running.inspect(replace(BAD, defects=(replace(PIT, view="side"),)), flat(50) | {"side": flat(200)["top"]})
    assert grey_shown(stranger)[2] == 200


def test_faults_and_masters_stay_out_of_the_yield(running, stranger):
    for result in (GOOD, GOOD, GOOD, BAD, DARK, DARK):
        running.inspect(result)
    running.inspect(GOOD, purpose="master", sent=Verdict.REJECT, sent_reason=Reason.MASTER)
    counts = dict(re.findall(r'data-count="(\w+)">(.*?)<', stranger.get("/").text))
    assert counts == {"yield": "75.0%", "accept": "3", "reject": "1", "rework": "0", "faults": "2", "rate": "6"}
    assert shown(stranger)[1] == "master"


def test_a_stop_shows_its_remedy_and_is_reset_by_whoever_is_logged_in(running, stranger, operator, monkeypatch):
    running.set(state=StationState.STOPPED, fault=Reason.DRIFT, fault_detail="<b>top</b>")
    html = stranger.get("/").text
    assert Reason.DRIFT.remedy in html and "&lt;b&gt;top" in html and "Log in to reset" in html
    assert 'action="/line/reset"' in operator.get("/").text
    operator.post("/line/reset")
    assert running.commands == [(Actor("operator1", "page"), Reset())]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"notice": Notice.DRIFT, "notice_detail": "brightness is 90"}, "The picture is drifting"),
        ({"masters": MasterStatus(("good",), seconds_left=3900)}, "1 h 5 min"),
        ({"state": StationState.CHECKING_MASTERS, "masters": MasterStatus(("a", "b"), "a")}, "Load master part: a"),
        ({"state": StationState.UNARMED}, "Start the line at the PLC"),
    ],
)
def test_the_stamp_changes_with_what_the_operator_must_know(running, stranger, changes, words):
    before = stranger.get("/pulse?watch").json
    assert stranger.get("/pulse?watch").json == before
    running.set(**changes)
    assert stranger.get("/pulse?watch").json != before
    assert words in stranger.get("/line/now").text


def test_a_fault_shows_even_when_the_records_cannot_be_read(running, stranger, monkeypatch):
    def broken(*_, **__):
        raise OperationError("records_failed", "disk I/O error")

    monkeypatch.setattr("station.web.screens.dashboard_data.current_counts", broken)
    running.set(state=StationState.FAULT, fault=Reason.STORE_FAILED)
    html = stranger.get("/").text
    assert Reason.STORE_FAILED.remedy in html and "disk I/O error" in html


def test_without_a_line_no_verdict_is_shown(running, stranger):
    running.inspect(GOOD)
    shown(stranger)
    running.status = None
    html = stranger.get("/").text
    assert 'data-contact="down"' in html and "data-outcome" not in html
    assert stranger.get("/pulse?watch").json == {"line": False}


def test_the_pulse_tells_a_stranger_elsewhere_nothing_of_production(running, stranger):
    stranger.environ_base["REMOTE_ADDR"] = "192.0.2.7"
    assert stranger.get("/pulse").json == {"line": True}
    assert stranger.get("/pulse?watch", headers={"X-Requested-With": "fetch"}).status_code == 401


def test_five_pages_ask_the_line_once(running, app, monkeypatch):
    monkeypatch.setattr("station.web.screens.line.DASHBOARD_S", 1)
    monkeypatch.setattr("station.web.shared.cache.STATUS_S", 1)
    app.extensions["cache"] = ExpiringCache(clock=lambda: 0)
    running.inspect(BAD)
    assert not running.reads
    for page in [app.test_client() for _ in range(5)]:
        page.get("/pulse?watch")
        assert shown(page)[1] == "reject"
    assert running.reads == {"status": 1, "last_part": 1}


def test_a_switch_names_the_new_recipe_and_a_refused_one_says_why(running, context, operator, maintenance, monkeypatch):
    write_recipe(context.folder, "cover", number=8)
    assert "Switch the line to cover?" in operator.get("/recipes").text
    assert "/recipes/use" not in maintenance.get("/recipes").text

    def use(request):
        if request.recipe != "cover":
            raise OperationError("device_refused", "exposure_us is <too> long" + "长" * 3000)
        running.set(recipe=replace(running.status.recipe, name=request.recipe))

    running.on_command = use
    assert (
        "The recipe is now cover" in operator.post("/recipes/use", data={"name": "cover"}, follow_redirects=True).text
    )
    refused = operator.post("/recipes/use", data={"name": "x"}, headers={"Referer": "http://localhost/recipes"})
    assert refused.location == "/recipes" and len(refused.headers["Set-Cookie"]) < 4000
    html = operator.get("/recipes").text
    assert "The old recipe stays" in html and "&lt;too&gt; long" in html


def test_the_recipes_screen_offers_no_shipped_example_and_follows_the_plc(running, operator):
    html = operator.get("/recipes").text
    assert re.findall(r'<section[^>]*aria-label="(.+?)"', html) == ["plate"]
    url = re.search(r'data-live="(.+?)"', html)[1]
    assert operator.get(url).text == ""
    running.set(switch_problem="the camera refused")
    assert "data-reload" in operator.get(url).text
    assert "the camera refused" in operator.get("/recipes").text


def test_a_failed_master_check_says_so_everywhere(running, stranger):
    missed = MasterResult("pitted", "reject", "accept", "ok", passed=False)
    running.inspect(GOOD, purpose="master", sent=Verdict.REJECT, sent_reason=Reason.MASTER)
    assert Reason.OK.meaning not in stranger.get("/line/now").text
    masters = MasterStatus(("pitted",), due="failed", results=(missed,))
    running.set(state=StationState.MASTERS_DUE, ready=False, fault=Reason.MASTERS_FAILED, masters=masters)
    html = stranger.get("/line/now").text
    assert "<span>Master check failed</span>" in html and "The expected verdict is Reject, but it got Accept" in html
    assert 'href="/masters/containment"' in html


def test_a_tray_shows_each_position_and_the_values_of_its_worst(running, stranger, operator):
    decision = Decision("measurement", "top", "face", stated="length: 9.9 to 10.1 mm")
    long = InspectionResult(Verdict.REJECT, Reason.OUT_OF_TOLERANCE, decision=decision)
    parts = made.measured(10.0), made.EMPTY_NEST, made.measured(10.25, "<i>\u202eS", long)
    record = running.inspect(made.tray(*parts), {"top": np.full((192, 256), 90, np.uint8)})
    html = stranger.get("/").text
    assert re.findall(r'class="verdict (\w+)" data-position', html) == ["accept", "empty", "reject"]
    assert "length is 10.250 mm, over the limit of 10.1" in html and "9.9 … 10.1" in html
    counts = dict(re.findall(r'data-count="(\w+)">(.*?)<', html))
    assert (counts["yield"], counts["empty"], counts["faults"]) == ("50.0%", "1", "0")
    for page in (html, operator.get("/parts").text, operator.get("/parts/3").text):
        assert "&lt;i&gt;\\u202eS" in page and "<i>" not in page and "length" in page
    assert "length (mm)" in operator.get("/parts/csv?verdict=reject").text
    assert "length 为 10.250 mm，高于上限 10.1" in stranger.get("/language/zh", follow_redirects=True).text  # noqa: RUF001

    def is_green(picture):
        return (picture[..., 1].astype(int) - picture[..., ::2].max(axis=2) > 60).any(axis=0)

    green = is_green(shown(stranger)[2])
    assert green[:180].any() and not green[200:].any()
    running.store.write([replace(record, sent_reason=Reason.DEADLINE)])
    assert shown(stranger)[1] == "fault" and not is_green(shown(stranger)[2]).any()
