"""Times `station run` from its start until the PLC may trigger, and then measures its memory."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

from station.bench.browsers import SimulatedBrowsers
from station.bench.feeder import Pace, PartFeeder
from station.bench.figures import percentiles
from station.bench.processes import descendants, memory_mb
from station.bench.workload import Workload
from station.config import TcpServerConfig
from station.domain import InputError
from station.sim.demo import EmulatorImages, UnattendedDemo
from station.sim.lights import simulated_lights
from station.sim.plc import PlcFeeder

_POLL_S = 0.02
_TIMEOUT_S = 120


async def time_starts(demo: UnattendedDemo, workload: Workload, starts: int, parts: int) -> dict[str, Any]:
    """Time the starts. After the last one, feed one part again and again with a page open, and read the memory."""
    recipe, context = demo.loaded_recipe.recipe, demo.context
    if any(view.line_scan for view in recipe.views):
        raise InputError("--starts needs a recipe for area cameras, since pylon's emulator cannot scan lines")
    assert isinstance(context.config.plc, TcpServerConfig)
    EmulatorImages(context.folder).present(recipe, workload.parts[0].frames)
    times = []
    for start in range(1, starts + 1):
        with (
            simulated_lights(context.config),
            closing(PlcFeeder(context.config.plc, recipe.deadline_ms)) as controller,
        ):
            started_s = time.perf_counter()
            with _station_run(context.folder) as station:
                await _until_ready(controller, station)
                times.append(1000 * (time.perf_counter() - started_s))
                if start == starts:
                    memory = await _memory_at_work(demo, controller, station, parts)
    return {"start_to_ready_ms": percentiles(times), "each_start_ms": [round(ms) for ms in times], **memory}


@contextmanager
def _station_run(folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    command = [sys.executable, "-m", "station", "run"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as station:
        try:
            yield station
        finally:
            station.terminate()


async def _until_ready(controller: PlcFeeder, station: "subprocess.Popen[bytes]") -> None:
    end_s = time.monotonic() + _TIMEOUT_S
    await controller.scan()
    while not (controller.plc.ready and controller.has_taken_all_shots()):
        if station.poll() is not None or time.monotonic() > end_s:
            raise InputError("'station run' did not become ready. Run 'station demo' with this recipe to see why")
        await asyncio.sleep(_POLL_S)
        await controller.scan()


async def _memory_at_work(
    demo: UnattendedDemo, controller: PlcFeeder, station: "subprocess.Popen[bytes]", parts: int
) -> dict[str, Any]:
    feeder = PartFeeder(
        controller, demo.loaded_recipe.recipe.number, lambda _: None, partial(_until_ready, controller, station)
    )
    browsers = SimulatedBrowsers(demo.context.config.web.url, 1)
    with browsers.opened():
        browsers.active.set()
        await feeder.feed([0], Pace())
        await feeder.idle_during(asyncio.to_thread(browsers.wait_for_picture))
        fed = await feeder.feed(repeat(0, parts), Pace())
        pids = [station.pid, *descendants(station.pid)]
        return {
            "judged": sum(not each.answer.is_fault for each in fed),
            "each_process_mb": [memory_mb([pid]) for pid in pids],
            "resident_mb": memory_mb(pids),
            "peak_mb": memory_mb(pids, peak=True),
        }
