"""Writes and runs the station that both demos use: an ordinary station with emulated cameras."""

import asyncio
import logging
import math
import socket
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from station.app.supervision import Supervisor, run_station
from station.config import (
    STATION_FILE,
    InferenceConfig,
    StationContext,
    TcpServerConfig,
    WebConfig,
    YamlFile,
    write_yaml,
)
from station.devices.cameras import Camera
from station.domain import InputError, Reason
from station.plant.mqtt import mqtt_backlog
from station.recipe import LoadedRecipe, Recipe
from station.sim.demo.camera import DemoCamera
from station.sim.demo.emulator_images import EmulatorImages
from station.sim.demo.options import DemoOptions
from station.sim.lights.controller import simulated_lights
from station.sim.plc.feeder import POLL_S, PlcFeeder, PlcPartResult
from station.store.records import SELECT_PARTS, StoredPart, query_records, stored_part_from_row
from station.system import now_ms, require_empty

_MQTT_TIMEOUT_MS = 20_000
_MQTT_TIMEOUT_AFTER_CTRL_C_MS = 3000
_LAST_PART_S = 0.5
_FAULT_TIMEOUT_MS = 3000
_RECORD_TIMEOUT_MS = 2000
_FAULT_RECORD_TIMEOUT_MS = 50
"""A trigger that ended in a fault may never get a record."""
_PAGE_TRIES = 1200
_IMAGE_STORE_MB = 200


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def create_demo_folder(folder: Path, loaded_recipe: LoadedRecipe) -> None:
    if any(view.line_scan and view.line_scan.ends == "signal" for view in loaded_recipe.recipe.views):
        raise InputError(f"recipe {loaded_recipe.name}: the demo has no trigger wire, which 'ends: signal' needs")
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)


def write_demo_station(
    folder: Path, first: str, files: Sequence[Path], inference: InferenceConfig, options: DemoOptions, *, page: bool
) -> StationContext:
    """Writes a station file with the devices that all these recipes need."""
    views = [view for file in files for view in YamlFile(file).read(Recipe).views]
    cameras = EmulatorImages(folder).set_up(views)
    controllers = dict.fromkeys(light.controller for view in views for light in view.lights)
    settings = {
        **options.settings(),
        "recipe": first,
        "cameras": {name: camera.model_dump(exclude_defaults=True) for name, camera in cameras.items()},
        "lights": {
            name: {"protocol": "gardasoft_rt", "port": str(folder.resolve() / f"light{n}.tty"), "channels": 8}
            for n, name in enumerate(controllers)
        },
        # The station needs W only for wired triggers, and the smallest suits a recipe of any pace.
        "plc": {"link": "tcp_server", "port": free_port(), "window_ms": 5},
        "inference": inference.model_dump(),
        "evidence": {"max_mb": _IMAGE_STORE_MB},
        "web": {"port": free_port()} if page else {"enabled": False},
    }
    write_yaml(folder / STATION_FILE, settings)
    return StationContext.load(folder)


@asynccontextmanager
async def running_demo_station(
    context: StationContext, deadline_ms: int, open_camera: Callable[[StationContext, str], Camera] = DemoCamera
) -> AsyncIterator[tuple[PlcFeeder, asyncio.Task[None]]]:
    """Runs the station, and yields its PLC and its task. The task ends early only if the station cannot start."""
    assert isinstance(context.config.plc, TcpServerConfig)
    async with AsyncExitStack() as stack:
        stack.enter_context(simulated_lights(context.config))
        supervisor = Supervisor(context, logging.WARNING, partial(run_station, open_camera=open_camera), services=True)
        station = await stack.enter_async_context(supervisor.running())
        if context.config.web.enabled:
            await _wait_for_page(context.config.web, station)
        try:
            yield stack.enter_context(closing(PlcFeeder(context.config.plc, deadline_ms))), station
        except asyncio.CancelledError:
            await _wait_for_broker(context, _MQTT_TIMEOUT_AFTER_CTRL_C_MS)
            raise
        await _wait_for_broker(context, _MQTT_TIMEOUT_MS)


async def _wait_for_page(web: WebConfig, station: asyncio.Task[None]) -> None:
    for _ in range(_PAGE_TRIES):
        if station.done():
            station.result()
        with suppress(OSError), socket.create_connection((str(web.address), web.port), timeout=1):
            return
        await asyncio.sleep(0.1)
    raise InputError(f"the page did not start at {web.url}")


def recorded_parts(context: StationContext, answer: PlcPartResult) -> list[StoredPart]:
    """Returns a trigger's record, or one for each position. A reject reaches the PLC before the disk, so it waits."""
    newest = """parts.id > (SELECT max(id) FROM parts) - 50 AND session = (SELECT max(id) FROM sessions)
        AND part_id = ? ORDER BY parts.id"""
    end_ms = now_ms() + (_FAULT_RECORD_TIMEOUT_MS if answer.is_fault else _RECORD_TIMEOUT_MS)
    while not (rows := query_records(context.database, SELECT_PARTS + newest, answer.part_id)) and now_ms() < end_ms:
        time.sleep(0.002)
    return [stored_part_from_row(row) for row in rows]


async def wait_until_ready(feeder: PlcFeeder, station: asyncio.Task[None]) -> None:
    healthy_ms = now_ms()
    await feeder.scan()
    while not (feeder.plc.ready and feeder.has_taken_all_shots()):
        if station.done():
            station.result()
        if not feeder.status.fault:
            healthy_ms = now_ms()
        elif now_ms() - healthy_ms > _FAULT_TIMEOUT_MS:
            raise InputError(f"the station is not ready: {Reason(feeder.status.fault).meaning}")
        await asyncio.sleep(POLL_S)
        await feeder.scan()


async def _wait_for_broker(context: StationContext, timeout_ms: int) -> None:
    """Waits until the broker has every result, or has stopped taking them. The demo's folder may be deleted next."""
    least, since_ms = math.inf, now_ms()
    while context.config.mqtt and least and now_ms() - since_ms < timeout_ms:
        await asyncio.sleep(_LAST_PART_S)
        if (left := mqtt_backlog(context)) < least:
            least, since_ms = left, now_ms()
