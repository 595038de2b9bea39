"""Running the line and the services in a process each, and starting either again whenever it dies."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from station.app.services import enabled_services
from station.app.supervision.child_process import ChildProcess, ProcessMain
from station.app.supervision.heartbeat import Heartbeat
from station.app.supervision.services_process import ServiceExit, keep_running, run_services
from station.app.supervision.systemd import SystemdNotifier
from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.store.station_lock import hold_station_lock

log = logging.getLogger(__name__)

_RETRY_DELAY_S = 0.5


class Supervisor:
    """Keeps the line's process and the services' process running.

    It reads the station file only once, so that a crash cannot bring an edit of that file into the line.
    A simulation gives its own `line_main`.
    """

    def __init__(
        self,
        folder: Path,
        log_level: int,
        line_main: ProcessMain | None = None,
        *,
        services: bool = False,
        notifier: SystemdNotifier | None = None,
    ) -> None:
        self._notifier = notifier or SystemdNotifier(lambda _: None)
        self._folder, self._line_main, self._has_services = folder, line_main, services
        self._stopping = threading.Event()
        self._line = ChildProcess("line", folder, log_level, self._stopping)
        self._services = ChildProcess("services", folder, log_level, self._stopping, is_vital=False)

    @property
    def pid(self) -> int | None:
        return self._line.pid

    def run(self) -> None:
        """Runs until `stop` is called. If the line cannot start at all, that is an error. Later, it only retries."""
        context = StationContext.load(self._folder)
        has_run = threading.Event()
        services = threading.Thread(target=self._keep_services_running, args=(context, has_run), name="services")
        services.start()
        try:
            with hold_station_lock(context):
                self._keep_line_running(self._line_main or partial(run_station, context), has_run)
        finally:
            self.stop()
            has_run.set()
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

    def _keep_line_running(self, line_main: ProcessMain, has_run: threading.Event) -> None:
        last_problems: tuple[str, ...] = ()

        def on_heartbeat(heartbeat: Heartbeat) -> None:
            self._notifier.heartbeat(heartbeat)
            if heartbeat is not Heartbeat.STARTING:
                has_run.set()

        while not self._stopping.is_set():
            end = self._line.run(line_main, on_heartbeat)
            if self._stopping.is_set():
                self._notifier.stopping()
                return
            if not has_run.is_set():
                raise InputError(*end.problems or [f"the line ended as it started, with {end}"])
            if not end.problems or end.problems != last_problems:
                log.error("the line ended (%s). It is started again", end)
            last_problems = end.problems
            self._notifier.line_ended()
            if not end.started:
                self._stopping.wait(_RETRY_DELAY_S)

    def _keep_services_running(self, context: StationContext, line_has_run: threading.Event) -> None:
        """The services start after the line, so that they do not slow its start."""

        def run_process() -> ServiceExit:
            end = self._services.run(partial(run_services, context), lambda _: None)
            return ServiceExit(end.started, str(end))

        line_has_run.wait()
        if self._has_services and enabled_services(context):
            keep_running("the services' process", run_process, self._stopping)


async def run_station(
    context: StationContext, _folder: Path, stop: asyncio.Event, on_started: Callable[[], None]
) -> None:
    """Runs a real line. Only the line's process imports it, so that the supervisor stays small."""
    from station.app.line_process import create_devices, run_line

    await run_line(context, create_devices(context), stop, on_started)
