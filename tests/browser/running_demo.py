"""`station demo` in its own process, and a person at its page in Chromium."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Page, expect

from station.config.station_file import StationContext
from station.operations.production import line
from station.operations.users import audit_trail
from station.recipe.library import SHIPPED_FOLDER
from tests.kit import eventually

TIMEOUT_S = 60
_LONG_LIMITS = "deadline_ms: 10000\nspan_ms: 10000\n"


@dataclass(frozen=True)
class RunningDemo:
    process: subprocess.Popen
    log: Path
    context: StationContext
    url: str
    passwords: dict[str, str]

    def wait_for(self, condition):
        """The line's first status that meets it."""
        return eventually(
            lambda: (status := line.read_line_status(self.context)) and condition(status) and status, TIMEOUT_S
        )

    def changes(self):
        """Who did what, oldest first."""
        return [
            (change.who, change.action) for change in reversed(audit_trail.read_audit_page(self.context, 1000).changes)
        ]

    def interrupt(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(TIMEOUT_S)


def _with_long_deadline(source, target):
    """For a test machine that is slower than any line's."""
    target.write_text(re.sub(r"(?m)^(deadline_ms|span_ms): \d+\n", "", source.read_text()) + _LONG_LIMITS)


@contextmanager
def running_demo(folder, recipe):
    file, log, kept = folder / f"{recipe}.yaml", folder / "log.txt", folder / "kept"
    _with_long_deadline(SHIPPED_FOLDER / "recipes" / file.name, file)
    command = [sys.executable, "-u", "-m", "station", "demo", "--recipe", file, "--keep", kept]
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, process_group=0)
    try:
        eventually(lambda: log.read_text().count("\nLogin:") == 3 or process.poll() is not None, TIMEOUT_S)
        assert process.poll() is None, log.read_text()
        for other in (kept / "recipes").iterdir():
            if other.name != file.name:
                _with_long_deadline(other, other)
        passwords = dict(re.findall(r"Login: +(\S+) +password (\S+)", log.read_text()))
        yield RunningDemo(
            process, log, StationContext.load(kept), re.search(r"Page: +(\S+)", log.read_text())[1], passwords
        )
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Person:
    """`trouble` gathers what no task may cause: a script's error, a server's error, a request to anywhere else."""

    def __init__(self, page: Page, url):
        self.page, self.trouble = page, []
        page.on("pageerror", lambda error: self.trouble.append(str(error)))
        page.on("dialog", lambda dialog: (self.trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda output: "Content Security Policy" in output.text and self.trouble.append(output.text))
        page.on("response", lambda response: response.status >= 500 and self.trouble.append(response.url))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or self.trouble.append(request.url))

    def log_in(self, name, password):
        self.page.goto("/login")
        self.fill("User name", name)
        self.fill("Password", password)
        self.tap("Log in")
        expect(self.page.get_by_role("navigation")).to_contain_text(name)

    def open(self, screen):
        self.page.get_by_role("navigation").get_by_role("link", name=screen, exact=True).tap()
        expect(self.page.get_by_role("heading", level=1)).to_have_text(screen)

    def control(self, name, within=None):
        place = within or self.page.locator(".sheet")
        return place.get_by_role("button", name=name, exact=True).or_(place.get_by_role("link", name=name, exact=True))

    def tap(self, name, within=None, *, confirm=False):
        self.control(name, within).first.tap()
        if confirm:
            self.control("Confirm", self.page.get_by_role("dialog")).tap()

    def fill(self, label, text):
        self.page.get_by_label(label, exact=True).first.fill(text)

    def choose(self, name, value):
        self.page.locator(f"select[name={name}]").last.select_option(value)

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def sees_state(self, state):
        expect(self.page.locator("[data-state]")).to_have_attribute("data-state", state)

    def sees_picture(self, selector):
        expect(self.page.locator(selector).first).not_to_have_js_property("naturalWidth", 0)

    def post(self, path):
        """What the station answers to a control that this person was not shown, with their login and token."""
        token = self.page.locator("meta[name=csrf]").get_attribute("content")
        script = "([path, token]) => fetch(path, {method: 'POST', headers: {'X-CSRFToken': token}}).then(r => r.status)"
        return self.page.evaluate(script, [path, token])
