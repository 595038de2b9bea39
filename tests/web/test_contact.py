"""In Chromium: a page that has lost the station shows no verdict, and finds the station again."""

import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from station.operations import line
from tests.web.stand_in import BAD, GOOD, StandIn, served, with_web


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
def test_no_verdict_outlives_the_station(site, page, monkeypatch):
    site = with_web(site)
    running = StandIn(site, monkeypatch)
    running.inspect(GOOD)
    with served(site):
        page.goto(site.config.web.url)
        wait_for(page, "Accept")

        status, running.status = running.status, None
        wait_for(page, "Inspection is not running")
        running.status = status
        wait_for(page, "Accept")

        thaw = threading.Event()
        with monkeypatch.context() as frozen:
            frozen.setattr(line, "status", lambda site: thaw.wait(60) and status)
            wait_for(page, "No connection to the station")
        thaw.set()
        wait_for(page, "Accept")
    wait_for(page, "No connection to the station")

    running.inspect(BAD)
    with served(site):
        wait_for(page, "Reject")
        assert page.evaluate("document.querySelector('.frame img').naturalWidth") > 0
        assert (
            page.evaluate("(sheet => sheet.scrollHeight - sheet.clientHeight)(document.querySelector('.sheet'))") == 0
        )
    running.store.close()
