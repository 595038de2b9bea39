"""The demo: an ordinary station with emulated cameras, and a simulated PLC to drive it."""

import asyncio
import logging
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from station.app.supervision.child_process import ProcessMain
from station.app.supervision.supervisor import Supervisor
from station.config.plc_link import TcpServerConfig
from station.config.station_file import STATION_FILE, InferenceConfig, StationContext
from station.config.web import WebConfig
from station.config.yaml_file import YamlFile, write_yaml
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import Recipe
from station.sim.demo.emulator_images import EmulatorImages
from station.sim.demo.line_process import run_demo_station
from station.sim.demo.options import DEFAULT_OPTIONS, DemoOptions, all_published
from station.sim.demo.part_frames import PartFrames
from station.sim.demo.recipe_copies import copy_recipe
from station.sim.lights.controller import simulated_lights
from station.sim.plc.feeder import POLL_S, PlcFeeder, PlcPartResult
from station.store.records.reading import query_records
from station.system.clock import now_ms
from station.system.image_folders import require_empty

_FAULT_PATIENCE_MS = 3000
_PAGE_TRIES = 1200
_EVIDENCE_MB = 200


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def create_demo_folder(folder: Path, loaded_recipe: LoadedRecipe) -> None:
    if any(view.line_scan and view.line_scan.ends == "signal" for view in loaded_recipe.recipe.views):
        raise InputError(f"recipe {loaded_recipe.name}: the demo has no trigger wire, which 'ends: signal' needs")
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)


def write_demo_station(
    folder: Path, first: str, files: Sequence[Path], inference: InferenceConfig, member: DemoOptions, *, page: bool
) -> StationContext:
    """With the devices that all these recipes need."""
    views = [view for file in files for view in YamlFile(file).read(Recipe).views]
    cameras = EmulatorImages(folder).set_up(views)
    controllers = dict.fromkeys(light.controller for view in views for light in view.lights)
    settings = {
        **member.settings(),
        "recipe": first,
        "cameras": {name: camera.model_dump(exclude_defaults=True) for name, camera in cameras.items()},
        "lights": {
            name: {"protocol": "gardasoft_rt", "port": str(folder.resolve() / f"light{n}.tty"), "channels": 8}
            for n, name in enumerate(controllers)
        },
        # The station needs W only for wired triggers, and the smallest suits a recipe of any pace.
        "plc": {"link": "tcp_server", "port": free_port(), "window_ms": 5},
        "inference": inference.model_dump(),
        "evidence": {"max_mb": _EVIDENCE_MB},
        "web": {"port": free_port()} if page else {"enabled": False},
    }
    write_yaml(folder / STATION_FILE, settings)
    return StationContext.load(folder)


@asynccontextmanager
async def running_demo_station(
    context: StationContext, deadline_ms: int, body: ProcessMain = run_demo_station
) -> AsyncIterator[tuple[PlcFeeder, asyncio.Task[None]]]:
    """The station's task ends early only with the reason why it cannot start."""
    assert isinstance(context.config.plc, TcpServerConfig)
    async with AsyncExitStack() as stack:
        stack.enter_context(simulated_lights(context.config))
        supervisor = Supervisor(context.folder, logging.WARNING, body, services=True)
        station = await stack.enter_async_context(supervisor.running())
        if context.config.web.enabled:
            await _wait_for_page(context.config.web, station)
        async with all_published(context):
            yield stack.enter_context(closing(PlcFeeder(context.config.plc, deadline_ms))), station


async def _wait_for_page(web: WebConfig, station: asyncio.Task[None]) -> None:
    for _ in range(_PAGE_TRIES):
        if station.done():
            station.result()
        with suppress(OSError), socket.create_connection((str(web.address), web.port), timeout=1):
            return
        await asyncio.sleep(0.1)
    raise InputError(f"the page did not start at {web.url}")


def recorded_detail(context: StationContext, answer: PlcPartResult) -> str:
    """The station's own words, from its record. A reject reaches the PLC a moment before the disk."""
    newest = "SELECT detail FROM (SELECT part_id, detail FROM parts ORDER BY id DESC LIMIT 10) WHERE part_id = ?"
    for _ in range(10):
        if rows := query_records(context.database, newest, answer.part_id):
            return str(rows[0]["detail"])
        time.sleep(0.005)
    return ""


class UnattendedDemo:
    """One recipe, and nobody to operate the station: a line that is not ready is an error."""

    def __init__(
        self,
        folder: Path,
        recipe: Path,
        loaded_recipe: LoadedRecipe,
        inference: InferenceConfig,
        page: bool = False,
        member: DemoOptions = DEFAULT_OPTIONS,
    ) -> None:
        self.loaded_recipe = loaded_recipe
        if member.resume:
            self.context = member.resumed(folder, loaded_recipe.name, page=page)
            return
        create_demo_folder(folder, loaded_recipe)
        if loaded_recipe.recipe.masters:
            recipe = copy_recipe(folder, loaded_recipe, None)
        self.context = write_demo_station(folder, str(recipe.resolve()), [recipe], inference, member, page=page)

    async def run(
        self, parts: Iterator[PartFrames], pause_s: float, on_answer: Callable[[PlcPartResult], None]
    ) -> None:
        """With a pause after each answer."""
        recipe = self.loaded_recipe.recipe
        async with running_demo_station(self.context, recipe.deadline_ms) as (controller, station):
            part_id = 0
            while name := await controller.poll_during(asyncio.to_thread(self._present, parts)):
                await wait_until_ready(controller, station)
                part_id += 1
                on_answer(await controller.feed(part_id, name, recipe.number))
                # A station that was held up may still owe this part a shot, which must not show the next one.
                if not controller.has_taken_all_shots():
                    await wait_until_ready(controller, station)
                if pause_s:
                    await controller.poll_during(asyncio.sleep(pause_s))

    def _present(self, parts: Iterator[PartFrames]) -> str | None:
        for part in parts:
            EmulatorImages(self.context.folder).present(self.loaded_recipe.recipe, part.frames)
            return part.name
        return None


async def wait_until_ready(controller: PlcFeeder, station: asyncio.Task[None]) -> None:
    healthy_ms = now_ms()
    await controller.scan()
    while not (controller.plc.ready and controller.has_taken_all_shots()):
        if station.done():
            station.result()
        if not controller.status.fault:
            healthy_ms = now_ms()
        elif now_ms() - healthy_ms > _FAULT_PATIENCE_MS:
            raise InputError(f"the station is not ready: {Reason(controller.status.fault).meaning}")
        await asyncio.sleep(POLL_S)
        await controller.scan()
