"""Building the line from a station's folder, and running it."""

import asyncio
import logging
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial

import cv2

from station.config import StationContext
from station.devices.cameras import open_camera
from station.devices.lights import open_light
from station.devices.plc import create_plc_link
from station.line import DeviceFactories, Line, wait_for_disk
from station.line.recipes import archive_startup_recipe, load_startup_state, open_checked_store
from station.store.records import RecordStore

log = logging.getLogger(__name__)

# How long a background thread may keep the interpreter from a part's inspection. Python's default is 5 ms.
_THREAD_SWITCH_S = 0.0005


def create_devices(context: StationContext) -> DeviceFactories:
    return DeviceFactories(
        camera=lambda name: open_camera(context.camera(name)),
        light=lambda name: open_light(context.config.lights[name]),
        link=partial(create_plc_link, context.config.plc),
        store=partial(RecordStore, context.database, simulated=context.is_simulated),
    )


async def run_line(
    context: StationContext, devices: DeviceFactories, stop: asyncio.Event, on_started: Callable[[], None]
) -> None:
    sys.setswitchinterval(_THREAD_SWITCH_S)
    if threads := context.config.inference.threads:
        cv2.setNumThreads(threads)
    store = await wait_for_disk(context, partial(open_checked_store, context, devices.store), devices, stop)
    if store is None:
        return
    with closing(store):
        start = load_startup_state(context, store.retained_state())
        if await wait_for_disk(context, partial(archive_startup_recipe, context, start), devices, stop) is None:
            return
        loaded = start.loaded
        log.info("recipe %s%s", loaded.loaded_recipe.title, "; cameras are simulated" if context.is_simulated else "")
        if fault := loaded.release_status.blocking_fault:
            log.warning("not ready: fault %d, %s. %s", fault.reason, fault.detail, fault.reason.remedy)
        # Making the line reads its last records, so this too may have to wait for the disk.
        if line := await wait_for_disk(context, partial(Line, context, start, store, devices), devices, stop):
            await line.run(stop, on_started)
