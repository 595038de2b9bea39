"""Plans a proof, and runs its stations side by side."""

import asyncio
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from station.app.supervision.supervisor import LineMain
from station.prove.belt import ProofBelt
from station.prove.faults import FAULTS, KILL, PERMANENT_HANG, InjectedFault
from station.prove.line_process import run_line_with_faults
from station.prove.setups import STATION_SETUPS, StationSetup, make_known_images
from station.prove.station_run import HAS_SERIAL_PORTS, StationOutcome, StationRun
from station.system.clock import now_ms


@dataclass(frozen=True)
class ProofPlan:
    """Says how many parts to feed. `schedules` holds each station's setup and its faults, in order."""

    parts: int
    seed: int
    interval_ms: int
    schedules: Sequence[tuple[StationSetup, Sequence[InjectedFault]]]

    @classmethod
    def draw(cls, parts: int, faults: int, stations: int, seed: int, interval_ms: int) -> "ProofPlan":
        """Draws a random plan. A tenth of the faults are kills, and a hundredth are permanent hangs."""
        rng = random.Random(seed)
        kinds = [fault for fault in FAULTS if HAS_SERIAL_PORTS or fault.needs != "light"]
        rng.shuffle(kinds)
        chosen = [KILL] * (faults // 10) + [PERMANENT_HANG] * (faults // 100)
        chosen += islice(cycle(kinds), faults - len(chosen))
        schedules = [(setup, list[InjectedFault]()) for setup in islice(cycle(STATION_SETUPS), stations)]
        for fault in sorted(chosen, key=lambda fault: (fault.needs != "wire", fault.name)):
            able = [schedule for setup, schedule in schedules if setup.wired or fault.needs != "wire"]
            min(able, key=lambda schedule: (schedule.count(fault), len(schedule), rng.random())).append(fault)
        for _, schedule in schedules:
            rng.shuffle(schedule)
        return cls(parts, seed, interval_ms, schedules)


def run_proof(
    plan: ProofPlan, folder: Path, on_progress: Callable[[int], None], line_main: LineMain = run_line_with_faults
) -> list[StationOutcome]:
    images, stations = make_known_images(folder), len(plan.schedules)
    runs = []
    for n, (setup, schedule) in enumerate(plan.schedules):
        # Out of step with each other, the stations do not all want a core at once.
        start_ms = now_ms() - plan.interval_ms * (1 + n / stations)
        belt = ProofBelt(images, len(setup.families), setup.wired, plan.seed * stations + n, start_ms, plan.interval_ms)
        runs.append(
            StationRun(folder / f"station{n + 1}", setup, belt, -(-plan.parts // stations), schedule, line_main)
        )

    async def run_all() -> list[StationOutcome]:
        return await asyncio.gather(*(run.run(on_progress) for run in runs))

    return asyncio.run(run_all())
