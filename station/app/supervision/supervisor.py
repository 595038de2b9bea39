"""Running the line and the services in a process each, and starting either again whenever it dies."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from station.app.services import enabled_services
from station.app.supervision.child_process import ChildProcess
from station.app.supervision.heartbeat import Heartbeat
from station.app.supervision.services_process import keep_running, run_services
from station.app.supervision.systemd import SystemdNotifier
from station.config import StationContext
from station.domain import InputError
from station.store import hold_station_lock

if TYPE_CHECKING:
    from station.devices.cameras import Camera

log = logging.getLogger(__name__)

_RETRY_DELAY_S = 0.5

LineMain = Callable[[StationContext, asyncio.Event, Callable[[], None]], Coroutine[None, None, None]]
"""What the line's process runs: a `ProcessMain` that gets the station's context first."""


async def run_station(
    context: StationContext,
    stop: asyncio.Event,
    on_started: Callable[[], None],
    open_camera: Callable[[StationContext, str], "Camera"] | None = None,
) -> None:
    """Runs the line, with other cameras if `open_camera` is given. The supervisor stays small by not importing it."""
    from station.app.line_process import create_devices, run_line

    devices = create_devices(context)
    if open_camera:
        devices = replace(devices, camera=partial(open_camera, context))
    await run_line(context, devices, stop, on_started)


class Supervisor:
    """Keeps the line's process and the services' process running.

    Each process gets the same `context`, so that a crash cannot bring an edit of the station file into the line.
    """

    def __init__(
        self,
        context: StationContext,
        log_level: int,
        line_main: LineMain = run_station,
        *,
        services: bool = False,
        notifier: SystemdNotifier | None = None,
    ) -> None:
        self._notifier = notifier or SystemdNotifier(lambda _: None)
        self._context, self._line_main, self._has_services = context, line_main, services
        self._stopping, self._line_has_run = threading.Event(), threading.Event()
        self._line = ChildProcess("line", log_level, self._stopping)
        self._services = ChildProcess("services", log_level, self._stopping, is_vital=False)

    @property
    def pid(self) -> int | None:
        return self._line.pid

    def run(self) -> None:
        """Runs until `stop` is called. If the line cannot start at all, that is an error. Later, it only retries."""
        services = threading.Thread(target=self._keep_services_running, name="services")
        services.start()
        try:
            with hold_station_lock(self._context):
                self._keep_line_running()
        finally:
            self.stop()
            self._line_has_run.set()
            services.join()

    def stop(self) -> None:
        self._stopping.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Task[None]]:
        """Calls `run` on a thread. The task ends early only if the line cannot start, and then raises the cause."""
        task = asyncio.create_task(asyncio.to_thread(self.run))
        try:
            yield task
        finally:
            self.stop()
            with suppress(InputError):
                await task

    def _keep_line_running(self) -> None:
        last_problems: tuple[str, ...] = ()
        while not self._stopping.is_set():
            end = self._line.run(partial(self._line_main, self._context), self._on_line_heartbeat)
            if self._stopping.is_set():
                self._notifier.stopping()
                return
            if not self._line_has_run.is_set():
                raise InputError(*end.problems or [f"the line ended as it started, with {end}"])
            if not end.problems or end.problems != last_problems:
                log.error("the line ended (%s). It is started again", end)
            last_problems = end.problems
            self._notifier.line_ended()
            if not end.started:
                self._stopping.wait(_RETRY_DELAY_S)

    def _on_line_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._notifier.heartbeat(heartbeat)
        if heartbeat is not Heartbeat.STARTING:
            self._line_has_run.set()

    def _keep_services_running(self) -> None:
        """The services start after the line, so that they do not slow its start."""
        self._line_has_run.wait()
        if self._has_services and enabled_services(self._context):
            run_process = partial(self._services.run, partial(run_services, self._context))
            keep_running("the services' process", run_process, self._stopping)
