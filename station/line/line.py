"""The running line: its logic on one event loop, and a thread for each slow piece of work."""

import asyncio
import gc
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from functools import partial

from station.config import StationContext
from station.devices.cameras import Camera
from station.devices.lights import LightController
from station.devices.plc import PlcEndpoint, PlcLink
from station.domain import Fault, MasterCheckOutcome, PartKey, PlcBlock, Reason, StationBlock
from station.line.commands.channel import open_channel
from station.line.commands.control import LineControl
from station.line.commands.service import CommandService
from station.line.recipes.startup import StartupState
from station.line.recipes.switching import RecipeSwitcher
from station.line.tracking import events
from station.line.tracking.controller import LineController, LineSetup
from station.line.tracking.events import Action, LineEvent
from station.line.tracking.master_check import MasterCheckProgress
from station.line.tracking.stops import REMEMBERED_IDS, parts_needed_for_stops
from station.line.workers.device_set import DeviceSet
from station.line.workers.event_queue import EventQueue
from station.line.workers.image_writer import ImageWriter
from station.line.workers.inspection_worker import InspectionWorker
from station.line.workers.record_writer import RecordWriter
from station.line.workers.retention import RetentionWorker
from station.line.workers.storage_monitor import StorageMonitor
from station.line.workers.watchdog import Watchdog
from station.store.audit import save_first_run, save_shifts
from station.store.records import PartRecord, RecordGap, RecordStore, RetainedState, StoreEntry
from station.system import now_ms

_TICK_S = 0.1


@dataclass(frozen=True)
class DeviceFactories:
    """The functions that open the devices and the store. A simulation differs from a real line only in these."""

    camera: Callable[[str], Camera]
    light: Callable[[str], LightController]
    link: Callable[[PlcEndpoint], PlcLink]
    store: Callable[[], RecordStore]
    time_of_day: Callable[[], float] = time.time


class Line:
    """Connects the line's logic to the PLC link and to the worker threads. Create it on the running event loop.

    Every event goes through `handle` to `LineController`. `_perform` gives each resulting action to its worker.
    """

    def __init__(
        self, context: StationContext, start: StartupState, store: RecordStore, devices: DeviceFactories
    ) -> None:
        self._context, self._store, self._devices = context, store, devices
        self._group = asyncio.TaskGroup()
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_stopping = False
        self._deadline_timer: asyncio.TimerHandle | None = None
        self._report_alive: Callable[[], None] = lambda: None
        self._events = EventQueue(self.handle)
        self._record_writer = RecordWriter(store, self._events)
        self._image_writer = ImageWriter(context, store.stamp)
        self._inspection = InspectionWorker(self._events)
        self._device_set = DeviceSet(context, devices.camera, devices.light, self._events)
        loaded_recipe = start.loaded.loaded_recipe
        setup = LineSetup(
            memory=start.memory,
            window_ms=context.config.plc.window_ms,
            wired_cameras=[name for name, camera in context.config.cameras.items() if camera.trigger],
            verdicts=store.last_verdicts(REMEMBERED_IDS),
            release_status=start.loaded.release_status,
            time_of_day=devices.time_of_day,
            counted=store.counted_parts(parts_needed_for_stops(loaded_recipe.recipe.stops)),
        )
        self.controller = LineController(loaded_recipe, setup, self, now_ms)
        self._switcher = RecipeSwitcher(context, start.loaded.pipeline, self.controller, self._device_set)
        self._control = LineControl(
            context,
            self.controller,
            self._switcher,
            self._device_set,
            record_writer=self._record_writer,
            events=self._events,
            stamp=store.stamp,
            spawn=self._spawn,
        )
        self._commands = CommandService(self._control)
        self._control.audit_startup(start.memory, records_lost=start.records_lost)
        if start.records_lost and not store.last_record:
            self._write(RecordGap(None, "the records file was missing at this start, so a new one was begun"))

    def take_block(self, block: PlcBlock) -> bool:
        """The PLC link calls this method and the next two. Returns False if the block was stale."""
        self.handle(events.BlockReceived(block))
        return self.controller.handshake.last_block is block

    def status(self) -> StationBlock:
        return self.controller.status()

    def set_condition(self, source: str, fault: Fault | None) -> None:
        self.handle(events.FaultChanged(source, fault))

    def handle(self, event: LineEvent) -> None:
        for action in self.controller.handle(event):
            self._perform(action)
        self._set_deadline_timer()

    def _set_deadline_timer(self) -> None:
        """A late part is rejected at its deadline, even if no other event comes then."""
        if self._deadline_timer:
            self._deadline_timer.cancel()
        if (deadline_ms := self.controller.tracker.next_deadline_ms) is not None:
            delay_s = (deadline_ms - now_ms()) / 1000
            self._deadline_timer = asyncio.get_running_loop().call_later(delay_s, self.handle, events.TimePassed())

    def _perform(self, action: Action) -> None:
        match action:
            case events.TakeFrames():
                self._device_set.cameras[action.camera].take_frames(action.part)
            case events.InspectPart():
                self._inspection.inspect(self._switcher.pipeline, action.part, action.frames)
            case events.CheckLight():
                self._device_set.lights[action.controller].check(action.part)
            case events.WriteRecord():
                self._write(action.entry)
            case events.FinishPart():
                self._keep_images(action)
            case events.RunCommand() as request:
                self._commands.obey(
                    request.command,
                    request.argument,
                    lambda outcome: self.handle(events.CommandFinished(request, outcome)),
                )

    def _write(self, entry: StoreEntry) -> None:
        if isinstance(entry, PartRecord):
            cameras = self._context.config.cameras
            serials = {view.name: cameras[view.camera].serial for view in entry.loaded_recipe.recipe.views}
            entry = replace(entry, cameras=serials, frames_due=self._image_writer.expects(entry))
        self._record_writer.record(entry)

    def _keep_images(self, action: events.FinishPart) -> None:
        part, images = action.part, {view: frame.pixels for view, frame in action.frames.items()}
        if part.purpose == "capture" and self._control.capture:
            self._control.capture.add(part, images, self._store.stamp)
        self._image_writer.offer(action.record, images)
        if session := self._store.session:
            self._control.last_part = PartKey(session, part.number), images

    def save_state(self, state: RetainedState) -> None:
        self._record_writer.record(state)

    def save_master_check(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        self._control.save_master_check(check, outcome)

    async def run(self, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
        """Run until `stop` is set. `on_started` is called after the start, then regularly while nothing is stuck."""
        audit_writer, time_of_day = self._control.audit_writer, self._devices.time_of_day
        monitor = StorageMonitor(self._context, self._store, audit_writer, self._events)
        retention = RetentionWorker(self._context, self._store, self._record_writer, time_of_day)
        watched = [*self._device_set.workers, self._inspection, self._inspection.second]
        workers = [*watched, retention, self._record_writer, audit_writer, self._image_writer, monitor]
        watchdog = Watchdog(self._events, watched, self._record_writer, time_of_day)
        link = self._devices.link(self)
        await link.open()
        # The audit entries come first. Once the new state is saved, the next start cannot tell what has changed.
        await asyncio.to_thread(audit_writer.idle)
        await asyncio.to_thread(monitor.idle)
        # The records must show this start first. Otherwise, a first start that fails would look like lost records.
        for save in (save_first_run, save_shifts):
            self._record_writer.after_state_saved.append(partial(audit_writer.enter, partial(save, self._context)))
        for worker in workers:
            worker.start()
        try:
            async with self._group:
                self._spawn(self._tick(watchdog))
                self._spawn(link.serve())
                await self._serve(stop, on_started)
        finally:
            self._is_stopping = True
            self.handle(events.RunEnded(Fault(Reason.RUN_ENDED, "the station was stopped")))
            await link.close()
            for worker in workers:
                worker.stop(timeout_s=2)
            if (capture := self._control.capture) and capture.running:
                capture.writer.stop(timeout_s=2)
            watchdog.stop()

    async def _serve(self, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
        readiness = self.controller.readiness
        await self._control.turn_lock.acquire()
        with open_channel(self._context, self._commands.answer):
            await self._switcher.apply_device_settings(readiness.loaded_recipe.with_calibrated_exposures)
            # A full garbage collection would visit every object that the start has made, and would delay a part.
            gc.freeze()
            readiness.end_pause()
            self._control.turn_lock.release()
            on_started()
            self._report_alive = on_started
            await stop.wait()
            self._is_stopping = True
            for task in self._tasks:
                task.cancel()
        # Only a deliberate stop gets here. The next start then reads the recipe from its files.
        readiness.save_drift()
        readiness.memory.update(version="", stopped_version=readiness.loaded_recipe.version)

    async def _tick(self, watchdog: Watchdog) -> None:
        while True:
            if watchdog.check(self.controller.readiness.camera_recipe.recipe.deadline_ms):
                self._report_alive()
            self.handle(events.TimePassed())
            await asyncio.sleep(_TICK_S)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        if self._is_stopping:
            work.close()
            return
        self._tasks.add(task := self._group.create_task(work))
        task.add_done_callback(self._tasks.discard)
