"""The body of the services' process: the page, which must never take a core from the line."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from station.core.config import Site

_NICENESS = 19
_BELOW_NORMAL_PRIORITY_CLASS = 0x4000


async def run_services(site: Site, _folder: Path, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
    _give_way()
    from station.web.serving import serve

    stopping, loop = threading.Event(), asyncio.get_running_loop()

    def started() -> None:
        loop.call_soon_threadsafe(on_started)

    serving = loop.run_in_executor(None, serve, site, stopping, started)
    ends: list[asyncio.Future[Any]] = [serving, asyncio.create_task(stop.wait())]
    try:
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.set()
    await serving


def _give_way() -> None:
    """Before the imports, and before any thread that would not inherit it."""
    if sys.platform == "win32":
        from ctypes import c_void_p, windll

        windll.kernel32.SetPriorityClass(c_void_p(-1), _BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(_NICENESS)
