"""Planning a proof, and running its stations side by side."""

import asyncio
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from station.app.supervisor import Body
from station.prove.belt import Belt
from station.prove.faults import HANG_FOR_GOOD, INJURIES, KILL, Injury
from station.prove.rig import run_rig
from station.prove.site import ARRANGEMENTS, Arrangement, make_pictures
from station.prove.trial import HAS_SERIAL_PORTS, Outcome, Trial
from station.system.clock import now_ms


@dataclass(frozen=True)
class Plan:
    """`storms` holds each station's arrangement, and its faults in order."""

    parts: int
    seed: int
    interval_ms: int
    storms: Sequence[tuple[Arrangement, Sequence[Injury]]]

    @classmethod
    def drawn(cls, parts: int, faults: int, stations: int, seed: int, interval_ms: int) -> "Plan":
        """A tenth of the faults are kills, and a hundredth hang for good. The rest take every kind in turn."""
        chance = random.Random(seed)
        kinds = [injury for injury in INJURIES if HAS_SERIAL_PORTS or injury.needs != "light"]
        chance.shuffle(kinds)
        chosen = [KILL] * (faults // 10) + [HANG_FOR_GOOD] * (faults // 100)
        chosen += islice(cycle(kinds), faults - len(chosen))
        storms = [(arrangement, list[Injury]()) for arrangement in islice(cycle(ARRANGEMENTS), stations)]
        for injury in sorted(chosen, key=lambda injury: (injury.needs != "wire", injury.name)):
            able = [storm for arrangement, storm in storms if arrangement.wired or injury.needs != "wire"]
            min(able, key=lambda storm: (storm.count(injury), len(storm), chance.random())).append(injury)
        for _, storm in storms:
            chance.shuffle(storm)
        return cls(parts, seed, interval_ms, storms)


def run_proof(plan: Plan, folder: Path, on_progress: Callable[[int], None], body: Body = run_rig) -> list[Outcome]:
    pictures, stations = make_pictures(folder), len(plan.storms)
    trials = []
    for n, (arrangement, injuries) in enumerate(plan.storms):
        # Out of step with each other, the stations do not all want a core at once.
        start_ms = now_ms() - plan.interval_ms * (1 + n / stations)
        belt = Belt(
            pictures, len(arrangement.families), arrangement.wired, plan.seed * stations + n, start_ms, plan.interval_ms
        )
        trials.append(Trial(folder / f"station{n + 1}", arrangement, belt, -(-plan.parts // stations), injuries, body))

    async def run_all() -> list[Outcome]:
        return await asyncio.gather(*(trial.run(on_progress) for trial in trials))

    return asyncio.run(run_all())
