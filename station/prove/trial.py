"""One station's part in a proof: start it, feed it, injure it, and judge the outcome."""

import asyncio
import logging
import os
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from station.app.supervisor import Body, Supervisor
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.prove.audit import Harm, audit
from station.prove.belt import Belt
from station.prove.faults import Injury, Target
from station.prove.rig import BELT_FILE
from station.prove.site import Arrangement, write_station
from station.prove.world import World
from station.sim.lights import simulated_lights
from station.sim.plc import TrackedPart
from station.system.clock import now_ms

HAS_SERIAL_PORTS = hasattr(os, "openpty")
_PATIENCE_MS = 30_000
_WRITING_MS = 500
_SAMPLES = 10


@dataclass(frozen=True)
class Wound:
    """One fault as it went. `recovery_ms` runs from the end of its cause to ready, and is None if that never came."""

    injury: Injury
    named: bool
    recovery_ms: float | None
    parts: range


@dataclass
class Outcome:
    """`usage` samples the line's process as it goes: parts so far, resident MiB, threads and descriptors."""

    arrangement: str
    parts: int = 0
    judged: int = 0
    gates: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    wounds: list[Wound] = field(default_factory=list)
    harms: list[Harm] = field(default_factory=list)
    usage: list[tuple[int, float, int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    """The belt runs until `parts` have passed and all `injuries` are over."""

    folder: Path
    arrangement: Arrangement
    belt: Belt
    parts: int
    injuries: Sequence[Injury]
    body: Body

    async def run(self, on_progress: Callable[[int], None]) -> Outcome:
        context = write_station(self.folder, self.arrangement, self.belt, lit=HAS_SERIAL_PORTS)
        self.belt.save(self.folder / BELT_FILE)
        outcome = Outcome(self.arrangement.name)
        world = World(context, self.belt, random.Random(self.belt.seed))
        supervisor = Supervisor(self.folder, logging.CRITICAL, self.body)
        with simulated_lights(context.config) as lights:
            target = Target(world, supervisor, lights[0] if lights else None)
            async with supervisor.running() as station:
                chores = [world.run_plc(), world.run_link(), self._follow(target, outcome, on_progress)]
                tasks = [station, *map(asyncio.create_task, [*chores, self._storm(target, outcome)])]
                try:
                    for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                        task.result()
                finally:
                    for task in tasks[1:]:
                        task.cancel()
        outcome.parts = world.fed
        outcome.gates.update(part.gate.slug for part in world.gated)
        outcome.refusals.update(part.refusal.name.lower() for part in world.gated if part.refusal)
        outcome.judged = sum(_is_judged(part) for part in world.gated)
        crashes = [wound.parts for wound in outcome.wounds if wound.injury.restarts]
        outcome.harms += audit(world.gated, self.belt, context.database, crashes)
        return outcome

    async def _storm(self, target: Target, outcome: Outcome) -> None:
        world = target.world
        world.feeding = False
        if not await world.until(lambda: world.is_producing, _PATIENCE_MS):
            raise InputError(f"the station never became ready (fault {world.status.fault}); is this PC overloaded?")
        world.feeding = True
        for n, injury in enumerate(self.injuries):
            due = max(world.fed + 5, n * self.parts // len(self.injuries))
            while world.fed < due:
                await asyncio.sleep(0.01)
            await world.until(lambda: world.is_producing, _PATIENCE_MS)
            outcome.wounds.append(await _inflict(injury, target))
            if outcome.wounds[-1].recovery_ms is None:
                return
        await world.until(lambda: world.fed >= self.parts, float("inf"))
        world.feeding = False
        await asyncio.sleep(2 * world.travel_ms / 1000)

    async def _follow(self, target: Target, outcome: Outcome, on_progress: Callable[[int], None]) -> None:
        shown = 0
        while True:
            await asyncio.sleep(0.2)
            fed = target.world.fed
            on_progress(fed - shown)
            shown = fed
            is_due = min(fed, self.parts) * _SAMPLES >= (len(outcome.usage) + 1) * self.parts
            if is_due and target.world.is_producing and (usage := _usage(target.supervisor.pid)):
                outcome.usage.append((fed, *usage))


async def _inflict(injury: Injury, target: Target) -> Wound:
    """The station has recovered once a part fed after the fault has passed a gate on its own verdict."""
    world = target.world
    world.faults_shown.clear()
    # A crash also takes the records of rejects that were still on their way to the disk.
    earliest = world.belt.in_view(now_ms() - _WRITING_MS)
    await injury.inflict(target)
    ended_ms = now_ms()
    first = world.belt.in_view(ended_ms) + 1

    def sound_part() -> int | None:
        late = (part for part in world.gated[-20:] if part.part_id >= first)
        return next((part.part_id for part in late if _is_judged(part)), None)

    await world.until(sound_part, _PATIENCE_MS)
    index = sound_part()
    named = not injury.shown_as or bool(world.faults_shown.intersection(injury.shown_as))
    recovery_ms = None if index is None else world.belt.arrival_ms(index) - ended_ms
    return Wound(injury, named, recovery_ms, range(earliest, index or first))


def _is_judged(part: TrackedPart) -> bool:
    return part.result is not None and not Reason(part.result.reason).is_fault


def _usage(pid: int | None) -> tuple[float, int, int] | None:
    """Only Linux tells."""
    try:
        process = Path(f"/proc/{pid}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text("utf-8").splitlines())
        resident_mib = round(int(status["VmRSS"].split()[0]) / 1024, 1)
        return resident_mib, int(status["Threads"]), len(list((process / "fd").iterdir()))
    except (OSError, KeyError):
        return None
