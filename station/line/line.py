"""The running line: the state machine on an event loop, with a thread for each slow thing."""

import asyncio
import gc
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from station.config.station_file import StationContext
from station.devices.cameras.camera import Camera
from station.devices.lights.controller import LightController
from station.devices.plc.link import PlcEndpoint, PlcLink
from station.domain.errors import Fault
from station.domain.frame import Frame
from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.domain.reasons import Reason
from station.domain.status import MasterCheckOutcome, PartKey
from station.line.commands.channel import listening
from station.line.commands.control import LineControl
from station.line.commands.service import CommandService
from station.line.recipes.startup import StartupState
from station.line.recipes.switching import RecipeSwitcher
from station.line.tracking.controller import LineController, LineSetup
from station.line.tracking.master_check import MasterCheckProgress
from station.line.tracking.part import Part
from station.line.tracking.stops import REMEMBERED_IDS, parts_needed_for_stops
from station.line.workers.camera_worker import Outlets
from station.line.workers.device_set import DeviceSet
from station.line.workers.image_writer import ImageWriter
from station.line.workers.inspection_worker import InspectionWorker
from station.line.workers.record_writer import RecordWriter
from station.line.workers.retention import RetentionWorker
from station.line.workers.storage_monitor import StorageMonitor
from station.line.workers.watchdog import Watchdog
from station.store.audit.line_starts import save_first_run, save_shifts
from station.store.records.entries import PartRecord, RecordGap, StoreEntry
from station.store.records.record_store import RecordStore
from station.system.clock import now_ms

_TICK_S = 0.1
_POLL_S = 0.002


@dataclass(frozen=True)
class DeviceFactories:
    """How to reach the outside. A simulation differs from a real line here and nowhere else."""

    camera: Callable[[str], Camera]
    light: Callable[[str], LightController]
    link: Callable[[PlcEndpoint], PlcLink]
    store: Callable[[], RecordStore]
    time_of_day: Callable[[], float] = time.time


class Line:
    """Made on the running event loop."""

    def __init__(
        self, context: StationContext, start: StartupState, store: RecordStore, devices: DeviceFactories
    ) -> None:
        loaded, memory = start.loaded, start.memory
        self._context, self._store, self._devices = context, store, devices
        self._loop = asyncio.get_running_loop()
        self._group = asyncio.TaskGroup()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = False
        self._on_well: Callable[[], None] = lambda: None
        post = self._from_thread
        self._record_writer = RecordWriter(store, post(self._recorded), post(self._records_fail))
        wired = [name for name, camera in context.config.cameras.items() if camera.trigger]
        verdicts = store.last_verdicts(REMEMBERED_IDS)
        setting = LineSetup(
            memory, context.config.plc.window_ms, wired, verdicts, loaded.release_status, devices.time_of_day
        )
        setting = replace(
            setting, counted=store.counted_parts(parts_needed_for_stops(loaded.loaded_recipe.recipe.stops))
        )
        self._controller = controller = LineController(loaded.loaded_recipe, setting, self, now_ms)
        self._inspector = InspectionWorker(post(controller.tracker.judged))
        self._evidence = ImageWriter(context, store.stamp)
        outlets = Outlets(post(controller.tracker.captured), post(controller.edge), post(controller.set_condition))
        self._device_set = DeviceSet(context, (devices.camera, devices.light), outlets, post(controller.tracker.lit))
        self._switcher = RecipeSwitcher(context, loaded.pipeline, controller, self._device_set)
        self._control = LineControl(
            context,
            controller,
            self._switcher,
            self._device_set,
            record_writer=self._record_writer,
            stamp=store.stamp,
            spawn=self._spawn,
        )
        self._commands = CommandService(self._control)
        self._control.audit_startup(memory, records_lost=start.records_lost)
        if start.records_lost and not store.last_record:
            self._record_writer.record(
                RecordGap(None, "the records file was missing at this start, so a new one was begun")
            )
        reports = post(controller.set_condition), post(controller.readiness.warn_of_disk)
        self._monitor = StorageMonitor(context, store, self._control.audit_writer, *reports)

    async def run(self, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
        watched = [*self._device_set.workers, self._inspector, self._inspector.second]
        retention = RetentionWorker(self._context, self._store, self._record_writer, self._devices.time_of_day)
        workers = [*watched, retention, self._record_writer, self._control.audit_writer, self._evidence, self._monitor]
        watchdog = Watchdog(self._controller, watched, self._record_writer, self._devices.time_of_day)
        link = self._devices.link(self._controller)
        await link.open()
        # Once the recorder runs, what this start has changed can no longer be told after a crash.
        await asyncio.to_thread(self._control.audit_writer.idle)
        await asyncio.to_thread(self._monitor.idle)
        for worker in workers:
            worker.start()
        try:
            async with self._group:
                self._spawn(self._watch(watchdog))
                self._spawn(link.serve())
                self._spawn(self._note_run())
                await self._serve(stop, on_started)
        finally:
            self._stopping = True
            self._controller.disarm(Fault(Reason.RUN_ENDED, "the station was stopped"))
            await link.close()
            for worker in workers:
                worker.stop(timeout_s=2)
            if (collection := self._control.capture) and collection.running:
                collection.writer.stop(timeout_s=2)
            watchdog.stand_down()

    def expose(self, part: Part, camera: str) -> None:
        self._device_set.shooters[camera].expose(part)

    def inspect(self, part: Part, frames: Mapping[str, Frame]) -> None:
        self._inspector.inspect(self._switcher.pipeline, part, frames)

    def confirm_light(self, part: Part, controller: str) -> None:
        self._device_set.lamps[controller].confirm(part)

    def record(self, entry: StoreEntry) -> None:
        if isinstance(entry, PartRecord):
            cameras = {
                view.name: self._context.config.cameras[view.camera].serial for view in entry.loaded_recipe.recipe.views
            }
            entry = replace(entry, cameras=cameras, frames_due=self._evidence.expects(entry))
        self._record_writer.record(entry)

    def ended(self, part: Part, frames: Mapping[str, Frame]) -> None:
        images = {view: frame.pixels for view, frame in frames.items()}
        if part.purpose == "capture" and self._control.capture:
            self._control.capture.add(part, images, self._store.stamp)
        self._evidence.offer(record := part.record(), images)
        if part.is_recorded:
            self.record(record)
        if session := self._store.session:
            self._control.last_part = PartKey(session, part.number), images

    def checked(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        self._control.save_master_check(check, outcome)

    def obey(self, command: PlcCommand, argument: int, done: Callable[[CommandOutcome], None]) -> None:
        self._commands.obey(command, argument, done)

    async def _serve(self, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
        readiness = self._controller.readiness
        await self._control.turn_lock.acquire()
        with listening(self._context, self._commands.answer):
            await self._switcher.apply_device_settings(readiness.loaded_recipe.exposed)
            # A full collection walks every object that start-up made, and would land in some part's cycle.
            gc.freeze()
            readiness.end_pause()
            self._control.turn_lock.release()
            on_started()
            self._on_well = on_started
            await stop.wait()
            self._stopping = True
            for task in self._tasks:
                task.cancel()
        # Only a deliberate stop gets here, and the next start then reads the files.
        readiness.save_drift()
        readiness.memory.update(version="", stopped_version=readiness.loaded_recipe.version)

    async def _note_run(self) -> None:
        """Not before the records know it too, or a first start that fails would look like their loss."""
        while self._record_writer.has_unsaved_state:
            await asyncio.sleep(_POLL_S)
        self._control.audit_writer.enter(partial(save_first_run, self._context))
        self._control.audit_writer.enter(partial(save_shifts, self._context))

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        if self._stopping:
            work.close()
            return
        self._tasks.add(task := self._group.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _watch(self, watchdog: Watchdog) -> None:
        while True:
            if watchdog.look():
                self._on_well()
            self._controller.tick()
            await asyncio.sleep(_TICK_S)

    def _recorded(self, number: int) -> None:
        self._controller.tracker.recorded(number)

    def _records_fail(self, fault: Fault | None) -> None:
        self._controller.set_condition("records", fault)

    def _from_thread(self, function: Callable[..., None]) -> Callable[..., Any]:
        return partial(self._loop.call_soon_threadsafe, function)
