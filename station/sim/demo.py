"""The demo: an ordinary station with emulated cameras, and a simulated PLC to drive it."""

import asyncio
import logging
import socket
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from station.app.supervisor import Supervisor
from station.core.clock import now_ms
from station.core.config import STATION_FILE, Inference, Site
from station.core.errors import InputError
from station.core.exchange import StationBlock
from station.core.judgement import Verdict
from station.core.link_config import TcpServer
from station.core.product import Product
from station.core.reasons import Reason
from station.core.yamlfile import write_yaml
from station.sim.conveyor import Conveyor, run_demo_station
from station.sim.lights import simulated_lights
from station.sim.pictures import Pictures
from station.sim.plc import Plc, TrackedPart
from station.sim.plc_client import PlcClient
from station.store.reading import query

T = TypeVar("T")

_POLL_S = 0.01
_QUICK_POLL_S = 0.0005
_WINDOW_MS = 400
_FAULT_PATIENCE_MS = 3000


@dataclass(frozen=True)
class Answer:
    """One part, as the PLC saw it. With no valid result, `reason` and `latency_ms` are None."""

    part_id: int
    name: str
    verdict: Verdict
    reason: Reason | None
    latency_ms: float | None

    @property
    def is_fault(self) -> bool:
        return self.reason is None or self.reason.is_fault

    def as_json(self) -> dict[str, object]:
        return {
            "part_id": self.part_id,
            "file": self.name,
            "verdict": self.verdict.slug,
            "reason": None if self.reason is None else self.reason.slug,
            "fault": self.is_fault,
            "latency_ms": self.latency_ms and round(self.latency_ms, 2),
        }


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Demo:
    def __init__(self, folder: Path, recipe: Path, product: Product, inference: Inference) -> None:
        if any(view.line_scan and view.line_scan.ends == "signal" for view in product.recipe.views):
            raise InputError(f"recipe {product.name}: the demo has no trigger wire, which 'ends: signal' needs")
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder}: is not empty")
        self.product = product
        self._conveyor = Conveyor(folder)
        # The station needs W only for wired triggers, and the smallest suits a recipe of any pace.
        self._link = TcpServer(link="tcp_server", port=free_port(), window_ms=5)
        cameras = {
            name: camera.model_dump(exclude_defaults=True)
            for name, camera in self._conveyor.set_up(product.recipe).items()
        }
        lights = {
            name: {"protocol": "gardasoft_rt", "port": str(folder.resolve() / f"light{n}.tty"), "channels": 8}
            for n, name in enumerate({light.controller for view in product.recipe.views for light in view.lights})
        }
        plc = self._link.model_dump(mode="json", exclude_unset=True)
        settings = {
            "recipe": str(recipe.resolve()),
            "cameras": cameras,
            "lights": lights,
            "plc": plc,
            "inference": inference.model_dump(),
        }
        write_yaml(folder / STATION_FILE, settings)
        self.site = Site.load(folder)
        self._plc = Plc(_WINDOW_MS, travel_ms=product.recipe.deadline_ms + _WINDOW_MS)
        self._status = StationBlock()
        self._latencies: deque[float] = deque(maxlen=10)

    async def run(self, parts: Iterator[Pictures], pause_s: float, on_answer: Callable[[Answer], None]) -> None:
        """With a pause after each answer."""
        async with AsyncExitStack() as stack:
            stack.enter_context(simulated_lights(self.site.config))
            supervisor = Supervisor(self.site.folder, logging.WARNING, run_demo_station)
            station = await stack.enter_async_context(supervisor.running())
            client = stack.enter_context(closing(PlcClient(self._link)))
            part_id = 0
            while name := await self._poll_during(client, asyncio.to_thread(self._present, parts)):
                await self._wait_until_ready(client, station)
                part_id += 1
                on_answer(await self._trigger(client, part_id, name))
                # A station that was held up may still owe this part a shot, which must not show the next one.
                if not self._has_taken_all_shots():
                    await self._wait_until_ready(client, station)
                if pause_s:
                    await self._poll_during(client, asyncio.sleep(pause_s))

    def detail_of(self, answer: Answer) -> str:
        """The station's own words, from its record. A reject reaches the PLC a moment before the disk."""
        for _ in range(10):
            if rows := query(self.site.database, "SELECT detail FROM parts WHERE part_id = ?", answer.part_id):
                return str(rows[0]["detail"])
            time.sleep(0.005)
        return ""

    def _present(self, parts: Iterator[Pictures]) -> str | None:
        for part in parts:
            self._conveyor.present(self.product.recipe, part.frames)
            return part.name
        return None

    def _has_taken_all_shots(self) -> bool:
        block = self._plc.block(round(now_ms()))
        return (self._status.run, self._status.exposed) == (block.run, block.trigger)

    async def _trigger(self, client: PlcClient, part_id: int, name: str) -> Answer:
        started_ms = now_ms()
        part = self._plc.feed(round(started_ms), part_id, self.product.recipe.number)
        while part not in await self._scan(client) and part.result is None:
            # Polling takes a core that a real PLC would not, so it is quick only once the answer is due.
            due_s = (started_ms + min(self._latencies, default=0) - now_ms()) / 1000 - 0.002
            await asyncio.sleep(min(max(due_s, _QUICK_POLL_S), _POLL_S))
        if part.result is None:
            return Answer(part_id, name, part.gate, None, None)
        self._latencies.append(now_ms() - started_ms)
        return Answer(part_id, name, part.gate, Reason(part.result.reason), self._latencies[-1])

    async def _scan(self, client: PlcClient) -> list[TrackedPart]:
        self._status = await client.exchange(self._plc.block(round(now_ms()))) or self._status
        return self._plc.scan(round(now_ms()), self._status)

    async def _poll_during(self, client: PlcClient, work: Coroutine[None, None, T]) -> T:
        task = asyncio.create_task(work)
        while not (await asyncio.wait([task], timeout=_POLL_S))[0]:
            await self._scan(client)
        return task.result()

    async def _wait_until_ready(self, client: PlcClient, station: asyncio.Task[None]) -> None:
        healthy_ms = now_ms()
        await self._scan(client)
        while not (self._plc.ready and self._has_taken_all_shots()):
            if station.done():
                station.result()
            if not self._status.fault:
                healthy_ms = now_ms()
            elif now_ms() - healthy_ms > _FAULT_PATIENCE_MS:
                raise InputError(f"the station is not ready: {Reason(self._status.fault).meaning}")
            await asyncio.sleep(_POLL_S)
            await self._scan(client)
