"""The body of the services' process: all that reads the store for others, and must never take a core from the line."""

import asyncio
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from station.config.station_file import StationConfig, StationContext
from station.domain.errors import InputError
from station.system.priority import lower_process_priority, run_only_when_idle

log = logging.getLogger(__name__)

PAUSES_S = (1, 2, 5, 15, 30)
_STOP_S = 1.5
_START_S = 10


@dataclass(frozen=True)
class Service:
    """The module is imported only if the service is on.

    Its `serve(site, stopping, started)` runs until the event is set, and calls back once it is up. An InputError says
    why it cannot be.
    """

    title: str
    module: str
    is_on: Callable[[StationConfig], object]


SERVICES = (
    Service("the page", "station.app.page", lambda config: config.web.enabled),
    Service("monitoring", "station.plant.monitoring", lambda config: config.monitoring),
    Service("MQTT", "station.plant.mqtt.publishing", lambda config: config.mqtt),
    Service("the OPC UA server", "station.plant.opcua.serving", lambda config: config.opcua),
)


def services_of(context: StationContext) -> list[Service]:
    return [service for service in SERVICES if service.is_on(context.config)]


async def run_services(
    context: StationContext, _folder: Path, stop: asyncio.Event, on_started: Callable[[], None]
) -> None:
    lower_process_priority()
    # Not at once, or on a busy PC they would take five times as long to start.
    asyncio.get_running_loop().call_later(_START_S, run_only_when_idle)
    stopping, importing = threading.Event(), threading.Lock()
    threads = [
        threading.Thread(target=keep, args=(service, context, stopping, importing), name=service.title, daemon=True)
        for service in services_of(context)
    ]
    for thread in threads:
        thread.start()
    on_started()
    try:
        await stop.wait()
    finally:
        stopping.set()
        for thread in threads:
            thread.join(_STOP_S)


def keep(service: Service, context: StationContext, stopping: threading.Event, importing: threading.Lock) -> None:
    """Starts it again whenever it ends, ever more rarely while it cannot start. Each cause is logged once."""
    failures, last_said = 0, ""
    while not stopping.is_set():
        started, bug = threading.Event(), None
        try:
            with importing:  # two threads in one library's circular imports can see it half made
                serve = import_module(service.module).serve
            serve(context, stopping, started.set)
            cause = "it ended"
        except InputError as error:
            cause = "; ".join(error.problems)
        except Exception as error:
            cause, bug = f"{type(error).__name__}: {error}", error
        if not stopping.is_set() and (started.is_set() or cause != last_said):
            log.error("%s is down (%s); the line goes on, and it is started again", service.title, cause, exc_info=bug)
        failures, last_said = 0 if started.is_set() else min(failures + 1, len(PAUSES_S) - 1), cause
        stopping.wait(PAUSES_S[failures])
