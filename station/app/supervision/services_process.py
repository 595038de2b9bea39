"""The process that runs the services. It has the lowest priority, so that it never takes a core from the line."""

import asyncio
import logging
import threading
from collections.abc import Callable
from functools import partial

from station.app.services import Service, enabled_services
from station.app.supervision.child_process import ProcessExit
from station.config import StationContext
from station.domain import InputError
from station.system import lower_process_priority, run_only_when_idle

log = logging.getLogger(__name__)

RETRY_DELAYS_S = (1, 2, 5, 15, 30)
_STOP_TIMEOUT_S = 1.5
_START_S = 10


async def run_services(context: StationContext, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
    lower_process_priority()
    # At the idle priority from the beginning, the services would take five times as long to start on a busy PC.
    asyncio.get_running_loop().call_later(_START_S, run_only_when_idle)
    stopping, importing, threads = threading.Event(), threading.Lock(), []
    for service in enabled_services(context):
        run = partial(run_service, service, context, stopping, importing)
        arguments = f"the {service.name} service", run, stopping
        threads.append(threading.Thread(target=keep_running, args=arguments, name=service.name, daemon=True))
        threads[-1].start()
    on_started()
    try:
        await stop.wait()
    finally:
        stopping.set()
        for thread in threads:
            thread.join(_STOP_TIMEOUT_S)


def run_service(
    service: Service, context: StationContext, stopping: threading.Event, importing: threading.Lock
) -> ProcessExit:
    started = threading.Event()
    try:
        with importing:  # two threads that import one library at once can see it half loaded
            serve, _check = service.load()
        serve(context, stopping, started.set)
    except InputError as error:
        return ProcessExit(started.is_set(), error.problems)
    except Exception as error:
        return ProcessExit(started.is_set(), (f"{type(error).__name__}: {error}",), bug=error)
    return ProcessExit(started.is_set(), ("it ended",))


def keep_running(title: str, run: Callable[[], ProcessExit], stopping: threading.Event) -> None:
    """Calls `run` again whenever it ends. While it cannot start, the delay grows and each cause is logged once."""
    failures, last_cause = 0, ""
    while not stopping.is_set():
        end = run()
        if not stopping.is_set() and (end.started or str(end) != last_cause):
            log.error("%s is down (%s). It is started again, and the line goes on", title, end, exc_info=end.bug)
        failures, last_cause = 0 if end.started else min(failures + 1, len(RETRY_DELAYS_S) - 1), str(end)
        stopping.wait(RETRY_DELAYS_S[failures])
