"""Plans a proof and runs its stations side by side. Each is fed with parts, given its faults, and checked."""

import asyncio
import logging
import math
import os
import pickle
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

from station.app.supervision import LineMain, Supervisor
from station.domain import InputError, Reason
from station.prove.belt import ProofBelt
from station.prove.environment import StationEnvironment
from station.prove.faults import FAULTS, KILL, PERMANENT_HANG, InjectedFault
from station.prove.line_process import BELT_FILE, run_line_with_faults
from station.prove.setups import STATION_SETUPS, StationSetup, make_known_images, write_station
from station.prove.trays import make_known_trays
from station.prove.violations import Violation, find_violations
from station.sim.lights import simulated_lights
from station.sim.plc import PlcPart
from station.system import now_ms

HAS_SERIAL_PORTS = hasattr(os, "openpty")
_TIMEOUT_MS = 30_000
_WRITING_MS = 500
_SAMPLES = 10


@dataclass(frozen=True)
class FaultOutcome:
    """Records how the station handled one fault. `recovery_ms` is None if it never inspected a part again."""

    fault: InjectedFault
    reported: bool
    recovery_ms: float | None
    parts: range


@dataclass
class StationOutcome:
    """Collects one station's results. A row of `usage` is the parts so far, resident MiB, threads and descriptors."""

    setup: str
    parts: int = 0
    inspected: int = 0
    positions: int = 0
    gates: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    fault_outcomes: list[FaultOutcome] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    usage: list[tuple[int, float, int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class StationRun:
    """Runs one station until `parts` have passed and all its `faults` are over."""

    folder: Path
    setup: StationSetup
    belt: ProofBelt
    parts: int
    faults: Sequence[InjectedFault]
    line_main: LineMain

    async def run(self, on_progress: Callable[[int], None]) -> StationOutcome:
        context = write_station(self.folder, self.setup, self.belt, has_light=HAS_SERIAL_PORTS)
        (self.folder / BELT_FILE).write_bytes(pickle.dumps(self.belt))
        outcome = StationOutcome(self.setup.name)
        supervisor = Supervisor(context, logging.CRITICAL, self.line_main)
        with simulated_lights(context.config) as lights:
            environment = StationEnvironment(context, self.belt, supervisor, lights[0] if lights else None)
            async with supervisor.running() as station:
                progress = self._track_progress(environment, outcome, on_progress)
                jobs = environment.run_plc(), environment.run_link(), progress, self._inject_all(environment, outcome)
                tasks = [station, *map(asyncio.create_task, jobs)]
                try:
                    for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                        task.result()
                finally:
                    for task in tasks[1:]:
                        task.cancel()
        outcome.parts = environment.fed
        outcome.gates.update(part.gate.slug for part in environment.gated)
        outcome.refusals.update(part.refusal.name.lower() for part in environment.gated if part.refusal)
        outcome.inspected = sum(_is_inspected(part) for part in environment.gated)
        outcome.positions = sum(len(part.details[1:]) for part in environment.gated)
        crashes = [fault_outcome.parts for fault_outcome in outcome.fault_outcomes if fault_outcome.fault.restarts]
        outcome.violations += find_violations(environment.gated, self.belt, context.database, crashes)
        return outcome

    async def _inject_all(self, environment: StationEnvironment, outcome: StationOutcome) -> None:
        environment.feeding = False
        if not await environment.until(lambda: environment.is_producing, _TIMEOUT_MS):
            raise InputError(
                f"the station never became ready (fault {environment.status.fault}). The PC may be too busy"
            )
        environment.feeding = True
        for n, fault in enumerate(self.faults):
            due = max(environment.fed + 5, n * self.parts // len(self.faults))
            while environment.fed < due:
                await asyncio.sleep(0.01)
            await environment.until(lambda: environment.is_producing, _TIMEOUT_MS)
            outcome.fault_outcomes.append(await _inject(fault, environment))
            if outcome.fault_outcomes[-1].recovery_ms is None:
                return
        await environment.until(lambda: environment.fed >= self.parts, float("inf"))
        environment.feeding = False
        await asyncio.sleep(2 * environment.travel_ms / 1000)

    async def _track_progress(
        self, environment: StationEnvironment, outcome: StationOutcome, on_progress: Callable[[int], None]
    ) -> None:
        shown = 0
        while True:
            await asyncio.sleep(0.2)
            fed = environment.fed
            on_progress(fed - shown)
            shown = fed
            is_due = min(fed, self.parts) * _SAMPLES >= (len(outcome.usage) + 1) * self.parts
            if is_due and environment.is_producing and (usage := _usage(environment.supervisor.pid)):
                outcome.usage.append((fed, *usage))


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
        schedules = [(setup, list[InjectedFault]()) for setup in islice(cycle(STATION_SETUPS), stations)]
        kinds = [fault for fault in FAULTS if any(_can_have(setup, fault) for setup, _ in schedules)]
        rng.shuffle(kinds)
        chosen = [KILL] * (faults // 10) + [PERMANENT_HANG] * (faults // 100)
        chosen += islice(cycle(kinds), faults - len(chosen))
        for fault in sorted(chosen, key=lambda fault: (fault.needs not in ("wire", "trays"), fault.name)):
            # A fault lasts for a number of parts, so a slower station has time for fewer.
            able = [(each, setup.interval_ms(interval_ms)) for setup, each in schedules if _can_have(setup, fault)]
            chosen_station = min(able, key=lambda each: (each[0].count(fault), len(each[0]) * each[1], rng.random()))
            chosen_station[0].append(fault)
        for _, schedule in schedules:
            rng.shuffle(schedule)
        return cls(parts, seed, interval_ms, schedules)


def run_proof(
    plan: ProofPlan, folder: Path, on_progress: Callable[[int], None], line_main: LineMain = run_line_with_faults
) -> list[StationOutcome]:
    setups = [setup for setup, _ in plan.schedules]
    known = {
        has_trays: make_known_trays() if has_trays else make_known_images(folder)
        for has_trays in {setup.has_trays for setup in setups}
    }
    duration_ms = plan.parts / sum(1 / setup.interval_ms(plan.interval_ms) for setup in setups)
    runs = []
    for n, (setup, schedule) in enumerate(plan.schedules):
        # Out of step with each other, the stations do not all want a core at once.
        start_ms = now_ms() - plan.interval_ms * (1 + n / len(setups))
        seed, interval_ms = plan.seed * len(setups) + n, setup.interval_ms(plan.interval_ms)
        belt = ProofBelt(known[setup.has_trays], len(setup.families), setup.wired, seed, start_ms, interval_ms)
        parts = math.ceil(duration_ms / interval_ms)
        runs.append(StationRun(folder / f"station{n + 1}", setup, belt, parts, schedule, line_main))

    async def run_all() -> list[StationOutcome]:
        return await asyncio.gather(*(run.run(on_progress) for run in runs))

    return asyncio.run(run_all())


def _can_have(setup: StationSetup, fault: InjectedFault) -> bool:
    has = {"wire": setup.wired, "light": HAS_SERIAL_PORTS, "model": not setup.has_trays, "trays": setup.has_trays}
    return not fault.needs or has[fault.needs]


async def _inject(fault: InjectedFault, environment: StationEnvironment) -> FaultOutcome:
    """The station has recovered once a part fed after the fault has passed a gate on its own verdict."""
    environment.faults_shown.clear()
    # A crash also takes the records of rejects that were still on their way to the disk.
    earliest = environment.belt.in_view(now_ms() - _WRITING_MS)
    await fault.inject(environment)
    ended_ms = now_ms()
    first = environment.belt.in_view(ended_ms) + 1

    def first_inspected_part() -> int | None:
        late = (part for part in environment.gated[-20:] if part.part_id >= first)
        return next((part.part_id for part in late if _is_inspected(part)), None)

    await environment.until(first_inspected_part, _TIMEOUT_MS)
    index = first_inspected_part()
    reported = not fault.shown_as or bool(environment.faults_shown.intersection(fault.shown_as))
    recovery_ms = None if index is None else environment.belt.arrival_ms(index) - ended_ms
    return FaultOutcome(fault, reported, recovery_ms, range(earliest, index or first))


def _is_inspected(part: PlcPart) -> bool:
    return part.result is not None and not Reason(part.result.reason).is_fault


def _usage(pid: int | None) -> tuple[float, int, int] | None:
    """Returns None on systems other than Linux."""
    try:
        process = Path(f"/proc/{pid}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text("utf-8").splitlines())
        resident_mib = round(int(status["VmRSS"].split()[0]) / 1024, 1)
        return resident_mib, int(status["Threads"]), len(list((process / "fd").iterdir()))
    except (OSError, KeyError):
        return None
