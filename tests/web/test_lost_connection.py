"""In Chromium: a page that has lost the station shows no verdict, and a double tap counts once."""

import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from station.operations.production import line
from station.web.shared.access import cookie_name
from tests.kit import write_recipe
from tests.web.fake_line import BAD, GOOD, FakeLine, served, with_web


@pytest.fixture
def page(program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser.new_page(viewport={"width": 1024, "height": 768})
        browser.close()


def wait_for(page, text):
    expect(page.get_by_text(text, exact=True).and_(page.locator(".outcome *, .alarm *")).last).to_be_visible(
        timeout=30_000
    )
    assert page.locator(".outcome:visible, .alarm:visible").count() <= 1


@pytest.mark.realtime
def test_no_verdict_outlives_the_station(context, page, monkeypatch):
    context = with_web(context)
    running = FakeLine(context, monkeypatch)
    running.inspect(GOOD)
    with served(context):
        page.goto(context.config.web.url)
        wait_for(page, "Accept")

        status, running.status = running.status, None
        wait_for(page, "Inspection is not running")
        running.status = status
        wait_for(page, "Accept")

        unblock = threading.Event()
        with monkeypatch.context() as frozen:
            frozen.setattr(line, "send_request", lambda *_: unblock.wait(60) and status)
            wait_for(page, "No connection to the station")
        unblock.set()
        wait_for(page, "Accept")
    wait_for(page, "No connection to the station")

    running.inspect(BAD)
    with served(context):
        wait_for(page, "Reject")
        assert page.evaluate("document.querySelector('.frame img').naturalWidth") > 0
        assert (
            page.evaluate("(sheet => sheet.scrollHeight - sheet.clientHeight)(document.querySelector('.sheet'))") == 0
        )
    running.store.close()


@pytest.fixture
def panel(context, page, operator, monkeypatch):
    """On the Recipes screen, with a clock that only the test moves. Gives the switches that were asked for."""
    context = with_web(context)
    running = FakeLine(context, monkeypatch)
    write_recipe(context.folder, "other", number=8)
    with ExitStack() as serving:
        serving.enter_context(served(context))
        login = operator.get_cookie("station8080_login").value
        page.context.add_cookies(
            [{"name": cookie_name(context, "login"), "value": login, "url": context.config.web.url}]
        )
        page.clock.install(time=0)
        page.clock.pause_at(3600)
        page.goto(f"{context.config.web.url.rstrip('/')}/recipes")
        yield running.commands, serving
    running.store.close()


def tap(page, name):
    """As a finger does, without waiting for the control to be ready."""
    box = page.get_by_role("button", name=name, exact=True).last.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


@pytest.mark.slow
def test_a_second_tap_does_nothing_and_a_success_notice_goes_away(page, panel):
    tap(page, "Use")
    assert page.get_by_role("dialog").is_hidden()
    page.clock.run_for(500)
    tap(page, "Use")
    page.clock.run_for(400)
    tap(page, "Confirm")
    assert page.get_by_role("dialog").is_visible()
    page.clock.run_for(100)
    with page.expect_navigation():
        tap(page, "Confirm")
    assert len(panel[0]) == 1 and page.get_by_text("The recipe is now").count() == 1
    page.clock.run_for(6000)
    assert page.get_by_text("The recipe is now").count() == 0


SUBMIT = """() => {
  const form = document.querySelector("main form"), passed = [];
  delete form.dataset.confirm;
  window.onsubmit = (event) => (passed.push(!event.defaultPrevented), event.preventDefault());
  form.requestSubmit(), form.requestSubmit();
  return passed;
}"""


@pytest.mark.slow
def test_a_form_is_sent_once_and_not_to_a_station_that_is_gone(page, panel):
    assert page.evaluate(SUBMIT) == [True, False]
    page.reload()
    panel[1].close()
    page.clock.resume()
    expect(page.get_by_text("No connection to the station")).to_be_visible(timeout=30_000)
    assert page.evaluate(SUBMIT) == [False, False]
    expect(page.locator("body")).not_to_have_attribute("data-sending", "")
