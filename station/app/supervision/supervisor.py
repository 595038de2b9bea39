"""Running the line and the services in a process each, and starting either again whenever it dies."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from station.app.services import run_services, services_of
from station.app.supervision.child_process import ChildProcess, ProcessMain
from station.app.supervision.heartbeat import Heartbeat
from station.app.supervision.systemd import SystemdNotifier
from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.store.station_lock import hold_station_lock

log = logging.getLogger(__name__)

_PAUSE_S = 0.5
_SERVICES_PAUSE_S = (1, 2, 5, 15, 30)


class Supervisor:
    """The station file is read once: like any other edit, one of it must not reach the line by way of a crash."""

    def __init__(
        self,
        folder: Path,
        log_level: int,
        body: ProcessMain | None = None,
        *,
        services: bool = False,
        notifier: SystemdNotifier | None = None,
    ) -> None:
        self._notifier = notifier or SystemdNotifier(lambda _: None)
        self._folder, self._body, self._has_services = folder, body, services
        self._stopping = threading.Event()
        self._line = ChildProcess("line", folder, log_level, self._stopping)
        self._services = ChildProcess("services", folder, log_level, self._stopping, is_vital=False)

    @property
    def pid(self) -> int | None:
        return self._line.pid

    def run(self) -> None:
        """Until `stop`. A line that cannot start at all is an error; later, trying again is all there is to do."""
        context = StationContext.load(self._folder)
        has_run = threading.Event()
        services = threading.Thread(target=self._keep_services, args=(context, has_run), name="services")
        services.start()
        try:
            with hold_station_lock(context):
                self._keep_line(self._body or partial(run_station, context), has_run)
        finally:
            self.stop()
            has_run.set()
            services.join()

    def stop(self) -> None:
        self._stopping.set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Task[None]]:
        """`run`, beside an event loop. The task ends early only with the reason why the line cannot start."""
        task = asyncio.create_task(asyncio.to_thread(self.run))
        try:
            yield task
        finally:
            self.stop()
            with suppress(InputError):
                await task

    def _keep_line(self, body: ProcessMain, has_run: threading.Event) -> None:
        last_problems: tuple[str, ...] = ()

        def on_pulse(pulse: Heartbeat) -> None:
            self._notifier.pulse(pulse)
            if pulse is not Heartbeat.STARTING:
                has_run.set()

        while not self._stopping.is_set():
            end = self._line.run(body, on_pulse)
            if self._stopping.is_set():
                self._notifier.stopping()
                return
            if not has_run.is_set():
                raise InputError(*end.problems or [f"the line ended as it started, with {end}"])
            if not end.problems or end.problems != last_problems:
                log.error("the line ended (%s); starting it again", end)
            last_problems = end.problems
            self._notifier.line_ended()
            if not end.started:
                self._stopping.wait(_PAUSE_S)

    def _keep_services(self, context: StationContext, line_has_run: threading.Event) -> None:
        """After the line, so as not to slow its start. Each try costs a second of a core, so tries grow rarer."""
        line_has_run.wait()
        failures, last_said = 0, ""
        while self._has_services and services_of(context) and not self._stopping.is_set():
            end = self._services.run(partial(run_services, context), lambda _: None)
            if not self._stopping.is_set() and (end.started or str(end) != last_said):
                log.error("the services are down (%s); the line goes on, and they are started again", end)
            failures, last_said = 0 if end.started else min(failures + 1, len(_SERVICES_PAUSE_S) - 1), str(end)
            self._stopping.wait(_SERVICES_PAUSE_S[failures])


async def run_station(
    context: StationContext, _folder: Path, stop: asyncio.Event, on_started: Callable[[], None]
) -> None:
    """The body of a real station. Its imports are left to the line's process, to keep this one small."""
    from station.app.line_process import create_devices, run_line

    await run_line(context, create_devices(context), stop, on_started)
