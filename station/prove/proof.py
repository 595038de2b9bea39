"""Planning a proof, and running its stations side by side."""

import asyncio
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from station.app.supervision.child_process import ProcessMain
from station.prove.belt import ProofBelt
from station.prove.faults import FAULTS, KILL, PERMANENT_HANG, InjectedFault
from station.prove.line_process import run_line_with_faults
from station.prove.setups import STATION_SETUPS, StationSetup, make_known_images
from station.prove.station_run import HAS_SERIAL_PORTS, StationOutcome, StationRun
from station.system.clock import now_ms


@dataclass(frozen=True)
class ProofPlan:
    """`storms` holds each station's arrangement, and its faults in order."""

    parts: int
    seed: int
    interval_ms: int
    storms: Sequence[tuple[StationSetup, Sequence[InjectedFault]]]

    @classmethod
    def drawn(cls, parts: int, faults: int, stations: int, seed: int, interval_ms: int) -> "ProofPlan":
        """A tenth of the faults are kills, and a hundredth hang for good. The rest take every kind in turn."""
        chance = random.Random(seed)
        kinds = [fault for fault in FAULTS if HAS_SERIAL_PORTS or fault.needs != "light"]
        chance.shuffle(kinds)
        chosen = [KILL] * (faults // 10) + [PERMANENT_HANG] * (faults // 100)
        chosen += islice(cycle(kinds), faults - len(chosen))
        storms = [(arrangement, list[InjectedFault]()) for arrangement in islice(cycle(STATION_SETUPS), stations)]
        for fault in sorted(chosen, key=lambda fault: (fault.needs != "wire", fault.name)):
            able = [storm for arrangement, storm in storms if arrangement.wired or fault.needs != "wire"]
            min(able, key=lambda storm: (storm.count(fault), len(storm), chance.random())).append(fault)
        for _, storm in storms:
            chance.shuffle(storm)
        return cls(parts, seed, interval_ms, storms)


def run_proof(
    plan: ProofPlan, folder: Path, on_progress: Callable[[int], None], body: ProcessMain = run_line_with_faults
) -> list[StationOutcome]:
    pictures, stations = make_known_images(folder), len(plan.storms)
    trials = []
    for n, (arrangement, injuries) in enumerate(plan.storms):
        # Out of step with each other, the stations do not all want a core at once.
        start_ms = now_ms() - plan.interval_ms * (1 + n / stations)
        belt = ProofBelt(
            pictures, len(arrangement.families), arrangement.wired, plan.seed * stations + n, start_ms, plan.interval_ms
        )
        trials.append(
            StationRun(folder / f"station{n + 1}", arrangement, belt, -(-plan.parts // stations), injuries, body)
        )

    async def run_all() -> list[StationOutcome]:
        return await asyncio.gather(*(trial.run(on_progress) for trial in trials))

    return asyncio.run(run_all())
