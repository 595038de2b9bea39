import pytest

from station.domain.status import Actor, CaptureStatus
from station.line.commands.capture import BeginCapture
from station.operations.production import capture
from tests.operations.production.test_capture import files, take
from tests.web.fake_line import FakeLine


@pytest.fixture(autouse=True)
def frames(context):
    take(context, "lid", 2)


def test_one_tap_sorts_a_frame_shows_the_next_and_can_be_undone(context, engineer):
    tap = {"name": "lid", "file": "unsorted/000001-top.png", "pile": "bad", "kind": "Crack"}
    page = engineer.post("/capture/sort", data=tap, follow_redirects=True).text

    assert files(context) == ["bad/crack/000001-top.png", "unsorted/000002-top.png"]
    assert 'alt="unsorted/000002-top.png"' in page and 'name="kind" value="crack"' in page and "Undo: crack" in page

    undo = {"name": "lid", "file": files(context)[0], "moved": files(context)[0], "pile": "unsorted"}
    assert "Undo" not in engineer.post("/capture/sort", data=undo, follow_redirects=True).text
    assert capture.open_capture(context, "lid").counts == {"unsorted": 2, "good": 0, "bad": 0}


def test_a_capture_is_begun_through_the_line_and_its_progress_is_shown(context, engineer, monkeypatch):
    running = FakeLine(context, monkeypatch)
    engineer.post("/capture/begin", data={"name": "端盖", "count": "20", "recipe": "", "exposure_us": "80"})
    running.set(capture=CaptureStatus("端盖", 20, 3, lost=2, problem="too fast"))

    assert running.commands == [(Actor("engineer1", "page"), BeginCapture(name="端盖", count=20, exposure_us=80))]
    assert all(text in engineer.get("/capture").text for text in ("3 / 20", "2 parts could not be stored", "too fast"))
    running.set(capture=CaptureStatus("端盖", 20, 20, running=False))
    assert "data-reload" in engineer.get("/capture/progress").text


def test_the_other_roles_see_the_frames_and_change_nothing(operator, maintenance):
    for client in (operator, maintenance):
        assert "/capture/sort" not in client.get("/capture/frames?name=lid").text
        assert client.get("/capture/picture?name=lid&file=unsorted/000001-top.png").mimetype == "image/png"
        assert {client.post(f"/capture/{action}").status_code for action in ("begin", "end", "sort")} == {403}
