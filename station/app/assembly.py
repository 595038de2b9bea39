"""Building the line from a station's folder, and running it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2

from station.core.config import Site
from station.core.errors import InputError
from station.core.records import Memory
from station.devices.basler.driver import BaslerCamera
from station.devices.lights.opening import open_light
from station.devices.modbus.links import make_link
from station.line.line import Devices, Line
from station.line.outage import wait_for_store
from station.line.recipes import load_pipeline, recipe_files
from station.store.database import Store

log = logging.getLogger(__name__)


def devices_of(site: Site) -> Devices:
    return Devices(
        camera=lambda name: BaslerCamera(site.camera(name)),
        light=lambda name: open_light(site.config.lights[name]),
        link=partial(make_link, site.config.plc),
        store=partial(Store, site.database, simulated=site.is_simulated),
    )


async def run_line(site: Site, devices: Devices, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
    if threads := site.config.inference.threads:
        cv2.setNumThreads(threads)
    if (store := await wait_for_store(devices, stop)) is None:
        return
    with closing(store):
        memory = store.recall()
        pipeline = load_pipeline(site, _active_recipe(site, memory))
        log.info("recipe %s%s", pipeline.product.title, "; cameras are simulated" if site.is_simulated else "")
        memory = replace(memory, configured_recipe=site.config.recipe)
        await Line(site, pipeline, memory, store, devices).run(stop, on_started)


def _active_recipe(site: Site, memory: Memory) -> Path:
    """The PLC's last choice stands until someone changes the station file's."""
    configured = site.library.recipe(site.config.recipe)
    if memory.configured_recipe != site.config.recipe or memory.recipe in ("", configured.stem):
        return configured
    for path in recipe_files(site):
        if path.stem == memory.recipe:
            return path
    raise InputError(f"the active recipe, {memory.recipe}, is gone; restore it, or name another in the station file")
