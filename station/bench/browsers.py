"""Simulates open Line screens. It makes the same requests as the page's script, at the same pace."""

import html
import json
import multiprocessing
import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from station.domain import InputError

PULSE_S = 0.4
"""The same as PULSE_MS in web/static/station.js."""
_TIMEOUT_S = 10
_START_TIMEOUT_S = 60


class SimulatedBrowsers:
    """Requests the Line screen while `active` is set. It has its own process, so as not to slow the simulated PLC."""

    def __init__(self, url: str, count: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._url, self.count = url, count
        self.active = context.Event()
        self._counts = {name: context.Value("q", 0) for name in ("requests", "pictures", "failures")}

    @contextmanager
    def opened(self) -> Iterator[None]:
        process = multiprocessing.get_context("spawn").Process(target=self._view_all, daemon=True)
        process.start()
        try:
            yield
        finally:
            process.kill()
            process.join()

    def counts(self) -> dict[str, int]:
        # The locks are not used, because a killed process may still hold them.
        return {name: value.get_obj().value for name, value in self._counts.items()}

    def wait_for_picture(self) -> None:
        end_s = time.monotonic() + _START_TIMEOUT_S
        while not self.counts()["pictures"]:
            if time.monotonic() > end_s:
                raise InputError(f"the page showed no picture ({self.counts()['failures']} requests failed)")
            time.sleep(0.1)

    def _view_all(self) -> None:
        for n in range(self.count):
            threading.Thread(target=self._view, args=(n * PULSE_S / self.count,), daemon=True).start()
        if parent := multiprocessing.parent_process():
            parent.join()

    def _view(self, offset_s: float) -> None:
        while True:
            self.active.wait()
            try:
                with closing(HTTPConnection(urlsplit(self._url).netloc, timeout=_TIMEOUT_S)) as connection:
                    self._follow(connection, offset_s)
            except (OSError, HTTPException):
                self._count("failures")
                time.sleep(PULSE_S)

    def _follow(self, connection: HTTPConnection, offset_s: float) -> None:
        page = self._get(connection, "/").decode()
        (pulse,), (live,) = _attributes(page, "data-pulse"), _attributes(page, "data-live")
        stamp, loaded = None, set[str]()
        while True:
            if not self.active.is_set():
                connection.close()
                self.active.wait()
                time.sleep(offset_s)  # pages are not in step with each other
            before, stamp = stamp, json.loads(self._get(connection, pulse)).get("stamp")
            if stamp != before:
                pictures = set(_attributes(self._get(connection, live).decode(), "src"))
                for picture in pictures - loaded:
                    self._get(connection, picture)
                    self._count("pictures")
                loaded = pictures
            time.sleep(PULSE_S)

    def _get(self, connection: HTTPConnection, path: str) -> bytes:
        connection.request("GET", path, headers={"X-Requested-With": "fetch"})
        response = connection.getresponse()
        body = response.read()
        if response.status != HTTPStatus.OK:
            raise HTTPException(response.status)
        self._count("requests")
        return body

    def _count(self, what: str) -> None:
        with self._counts[what].get_lock():
            self._counts[what].value += 1


def _attributes(page: str, name: str) -> list[str]:
    return [html.unescape(value) for value in re.findall(rf'\s{name}="([^"]+)"', page)]
