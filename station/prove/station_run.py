"""One station's part in a proof: start it, feed it, injure it, and judge the outcome."""

import asyncio
import logging
import os
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from station.app.supervision.child_process import ProcessMain
from station.app.supervision.supervisor import Supervisor
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.prove.belt import ProofBelt
from station.prove.environment import StationEnvironment
from station.prove.faults import FaultTarget, InjectedFault
from station.prove.line_process import BELT_FILE
from station.prove.setups import StationSetup, write_station
from station.prove.violations import Violation, find_violations
from station.sim.lights.controller import simulated_lights
from station.sim.plc.function_block import PlcPart
from station.system.clock import now_ms

HAS_SERIAL_PORTS = hasattr(os, "openpty")
_PATIENCE_MS = 30_000
_WRITING_MS = 500
_SAMPLES = 10


@dataclass(frozen=True)
class FaultOutcome:
    """One fault as it went. `recovery_ms` runs from the end of its cause to ready, and is None if that never came."""

    fault: InjectedFault
    named: bool
    recovery_ms: float | None
    parts: range


@dataclass
class StationOutcome:
    """`usage` samples the line's process as it goes: parts so far, resident MiB, threads and descriptors."""

    arrangement: str
    parts: int = 0
    judged: int = 0
    gates: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    fault_outcomes: list[FaultOutcome] = field(default_factory=list)
    violations: list[Violation] = field(default_factory=list)
    usage: list[tuple[int, float, int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class StationRun:
    """The belt runs until `parts` have passed and all `injuries` are over."""

    folder: Path
    arrangement: StationSetup
    belt: ProofBelt
    parts: int
    injuries: Sequence[InjectedFault]
    body: ProcessMain

    async def run(self, on_progress: Callable[[int], None]) -> StationOutcome:
        context = write_station(self.folder, self.arrangement, self.belt, lit=HAS_SERIAL_PORTS)
        self.belt.save(self.folder / BELT_FILE)
        outcome = StationOutcome(self.arrangement.name)
        environment = StationEnvironment(context, self.belt, random.Random(self.belt.seed))
        supervisor = Supervisor(self.folder, logging.CRITICAL, self.body)
        with simulated_lights(context.config) as lights:
            target = FaultTarget(environment, supervisor, lights[0] if lights else None)
            async with supervisor.running() as station:
                chores = [environment.run_plc(), environment.run_link(), self._follow(target, outcome, on_progress)]
                tasks = [station, *map(asyncio.create_task, [*chores, self._storm(target, outcome)])]
                try:
                    for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                        task.result()
                finally:
                    for task in tasks[1:]:
                        task.cancel()
        outcome.parts = environment.fed
        outcome.gates.update(part.gate.slug for part in environment.gated)
        outcome.refusals.update(part.refusal.name.lower() for part in environment.gated if part.refusal)
        outcome.judged = sum(_is_judged(part) for part in environment.gated)
        crashes = [fault_outcome.parts for fault_outcome in outcome.fault_outcomes if fault_outcome.fault.restarts]
        outcome.violations += find_violations(environment.gated, self.belt, context.database, crashes)
        return outcome

    async def _storm(self, target: FaultTarget, outcome: StationOutcome) -> None:
        environment = target.environment
        environment.feeding = False
        if not await environment.until(lambda: environment.is_producing, _PATIENCE_MS):
            raise InputError(
                f"the station never became ready (fault {environment.status.fault}); is this PC overloaded?"
            )
        environment.feeding = True
        for n, fault in enumerate(self.injuries):
            due = max(environment.fed + 5, n * self.parts // len(self.injuries))
            while environment.fed < due:
                await asyncio.sleep(0.01)
            await environment.until(lambda: environment.is_producing, _PATIENCE_MS)
            outcome.fault_outcomes.append(await _inflict(fault, target))
            if outcome.fault_outcomes[-1].recovery_ms is None:
                return
        await environment.until(lambda: environment.fed >= self.parts, float("inf"))
        environment.feeding = False
        await asyncio.sleep(2 * environment.travel_ms / 1000)

    async def _follow(self, target: FaultTarget, outcome: StationOutcome, on_progress: Callable[[int], None]) -> None:
        shown = 0
        while True:
            await asyncio.sleep(0.2)
            fed = target.environment.fed
            on_progress(fed - shown)
            shown = fed
            is_due = min(fed, self.parts) * _SAMPLES >= (len(outcome.usage) + 1) * self.parts
            if is_due and target.environment.is_producing and (usage := _usage(target.supervisor.pid)):
                outcome.usage.append((fed, *usage))


async def _inflict(fault: InjectedFault, target: FaultTarget) -> FaultOutcome:
    """The station has recovered once a part fed after the fault has passed a gate on its own verdict."""
    environment = target.environment
    environment.faults_shown.clear()
    # A crash also takes the records of rejects that were still on their way to the disk.
    earliest = environment.belt.in_view(now_ms() - _WRITING_MS)
    await fault.inflict(target)
    ended_ms = now_ms()
    first = environment.belt.in_view(ended_ms) + 1

    def sound_part() -> int | None:
        late = (part for part in environment.gated[-20:] if part.part_id >= first)
        return next((part.part_id for part in late if _is_judged(part)), None)

    await environment.until(sound_part, _PATIENCE_MS)
    index = sound_part()
    named = not fault.shown_as or bool(environment.faults_shown.intersection(fault.shown_as))
    recovery_ms = None if index is None else environment.belt.arrival_ms(index) - ended_ms
    return FaultOutcome(fault, named, recovery_ms, range(earliest, index or first))


def _is_judged(part: PlcPart) -> bool:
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
