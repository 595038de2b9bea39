"""The running line: the state machine on an event loop, with a thread for each slow thing."""

import asyncio
import gc
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from station.core.arrays import Array
from station.core.clock import now_ms
from station.core.config import Site
from station.core.errors import Fault, InputError
from station.core.reasons import Reason
from station.core.records import Entry, Memory
from station.devices.camera import Camera
from station.devices.light import LightController
from station.devices.link import Endpoint, Link
from station.line.inspector import Inspector
from station.line.lamp import Lamp
from station.line.part import Part
from station.line.recipes import load_by_number
from station.line.recorder import Recorder
from station.line.sequencer import Sequencer, Setting
from station.line.shooter import Outlets, Shooter
from station.line.stops import REMEMBERED_IDS
from station.line.watchdog import Watchdog
from station.store.database import Store
from station.vision.pipeline import Pipeline

log = logging.getLogger(__name__)

_TICK_S = 0.1


@dataclass(frozen=True)
class Devices:
    """How to reach the outside. A simulation differs from a real line here and nowhere else."""

    camera: Callable[[str], Camera]
    light: Callable[[str], LightController]
    link: Callable[[Endpoint], Link]
    store: Callable[[], Store]
    time_of_day: Callable[[], float] = time.time


class Line:
    """Made on the running event loop."""

    def __init__(self, site: Site, pipeline: Pipeline, memory: Memory, store: Store, devices: Devices) -> None:
        self._site = site
        self._devices = devices
        self._loop = asyncio.get_running_loop()
        self._pipeline = pipeline
        self._tasks = asyncio.TaskGroup()
        wired = [name for name, camera in site.config.cameras.items() if camera.trigger]
        setting = Setting(memory, site.config.plc.window_ms, wired, store.last_verdicts(REMEMBERED_IDS))
        self._sequencer = sequencer = Sequencer(pipeline.product, setting, self, now_ms)
        post, flight = self._from_thread, sequencer.flight
        self._inspector = Inspector(post(flight.judged))
        self._recorder = Recorder(store, post(flight.recorded), post(sequencer.set_condition, "records"))
        outlets = Outlets(post(flight.captured), post(sequencer.edge), post(sequencer.set_condition))
        self._lamps = {
            name: Lamp(name, partial(devices.light, name), post(flight.lit), outlets.report)
            for name in site.config.lights
        }
        lamps = list(self._lamps.values())
        self._shooters = {
            name: Shooter(name, partial(devices.camera, name), lamps, outlets, wired=name in wired)
            for name in site.config.cameras
        }
        self._keepers = [*lamps, *self._shooters.values()]

    async def run(self, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
        workers = [*self._keepers, self._inspector]
        watchdog = Watchdog(self._sequencer, workers, self._recorder, self._devices.time_of_day)
        link = self._devices.link(self._sequencer)
        await link.open()
        for worker in (*workers, self._recorder):
            worker.start()
        try:
            async with self._tasks as tasks:
                lasting = [tasks.create_task(self._watch(watchdog)), tasks.create_task(link.serve())]
                await self._prepare(self._pipeline)
                # A full collection walks every object that start-up made, and would land in some part's cycle.
                gc.freeze()
                self._sequencer.recipe_changed(self._pipeline.product)
                on_started()
                await stop.wait()
                for task in lasting:
                    task.cancel()
        finally:
            self._sequencer.disarm(Fault(Reason.RUN_ENDED, "the station was stopped"))
            await link.close()
            for worker in (*workers, self._recorder):
                worker.stop(timeout_s=2)
            watchdog.stand_down()

    def expose(self, part: Part, camera: str) -> None:
        self._shooters[camera].expose(part)

    def inspect(self, part: Part, frames: Mapping[str, Array]) -> None:
        self._inspector.inspect(self._pipeline, part, frames)

    def confirm_light(self, part: Part, controller: str) -> None:
        self._lamps[controller].confirm(part)

    def record(self, entry: Entry) -> None:
        self._recorder.record(entry)

    def change_recipe(self, number: int) -> None:
        self._tasks.create_task(self._change_recipe(number))

    async def _change_recipe(self, number: int) -> None:
        """All or nothing, and only once the parts in flight have finished under the old recipe."""
        try:
            pipeline = await asyncio.to_thread(load_by_number, self._site, number)
            while not self._sequencer.flight.is_empty:
                await asyncio.sleep(0.005)
            if faults := await self._prepare(pipeline):
                await self._prepare(self._pipeline)
                raise InputError(*(fault.detail for fault in faults))
        except (InputError, OSError) as error:
            log.error("recipe %s stays: %s", self._pipeline.product.name, error)
            self._sequencer.recipe_changed(None)
        else:
            log.info("recipe %s is active", pipeline.product.title)
            self._pipeline = pipeline
            self._sequencer.recipe_changed(pipeline.product)

    async def _prepare(self, pipeline: Pipeline) -> list[Fault]:
        outcomes = [asyncio.wrap_future(keeper.prepare(pipeline.product.recipe)) for keeper in self._keepers]
        return [fault for fault in await asyncio.gather(*outcomes) if fault]

    async def _watch(self, watchdog: Watchdog) -> None:
        while True:
            watchdog.look()
            self._sequencer.tick()
            await asyncio.sleep(_TICK_S)

    def _from_thread(self, function: Callable[..., None], *first: object) -> Callable[..., Any]:
        return partial(self._loop.call_soon_threadsafe, function, *first)
