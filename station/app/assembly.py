"""Building the line from a station's folder, and running it."""

import asyncio
import logging
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial

import cv2

from station.core.config import Site
from station.devices.basler.driver import BaslerCamera
from station.devices.lights.opening import open_light
from station.devices.modbus.links import make_link
from station.line.line import Devices, Line
from station.line.outage import wait_for_disk
from station.line.starting import archived, checked_store, starting_point
from station.store.database import Store

log = logging.getLogger(__name__)

_SWITCH_S = 0.0005
"""How long a thread that keeps evidence or answers the page may hold the interpreter from a part. Python's is 5 ms."""


def devices_of(site: Site) -> Devices:
    return Devices(
        camera=lambda name: BaslerCamera(site.camera(name)),
        light=lambda name: open_light(site.config.lights[name]),
        link=partial(make_link, site.config.plc),
        store=partial(Store, site.database, simulated=site.is_simulated),
    )


async def run_line(site: Site, devices: Devices, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
    sys.setswitchinterval(_SWITCH_S)
    if threads := site.config.inference.threads:
        cv2.setNumThreads(threads)
    if (store := await wait_for_disk(site, partial(checked_store, site, devices.store), devices, stop)) is None:
        return
    with closing(store):
        start = starting_point(site, store.recall())
        if await wait_for_disk(site, partial(archived, site, start), devices, stop) is None:
            return
        loaded = start.loaded
        log.info("recipe %s%s", loaded.product.title, "; cameras are simulated" if site.is_simulated else "")
        if bar := loaded.standing.bar:
            log.warning("not ready: fault %d, %s. %s", bar.reason, bar.detail, bar.reason.remedy)
        # The line reads its last records as it is made.
        if line := await wait_for_disk(site, partial(Line, site, start, store, devices), devices, stop):
            await line.run(stop, on_started)
