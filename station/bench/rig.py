"""A running station with a workload before its cameras, and the figures of what it was fed."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

from station.bench.feeder import FedPart, Pace, PartFeeder
from station.bench.figures import percentiles
from station.bench.frame_files import frame_files_of, run_line_on_frame_files
from station.bench.processes import cpu_ms, descendants
from station.bench.stages import stage_times
from station.bench.workload import Workload
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.sim.demo.unattended import UnattendedDemo, running_demo_station, wait_until_ready
from station.sim.plc.feeder import PlcPartResult
from station.store.records.reading import query_records

_SCORE_TOLERANCE = 0.001
_SETTLING_S = 0.3


@dataclass
class PaceResults:
    """Of all the stretches at one pace."""

    fed: list[FedPart] = field(default_factory=list)
    seconds: float = 0
    station_cpu_ms: float = 0
    rig_cpu_ms: float = 0

    @property
    def answers(self) -> list[PlcPartResult]:
        return [each.answer for each in self.fed]

    @property
    def rate(self) -> float:
        """Only parts that were judged count."""
        return sum(not answer.is_fault for answer in self.answers) / self.seconds


@dataclass(frozen=True)
class BenchRig:
    """`pids` are the line's and the services'. This process is their supervisor, and the PLC too."""

    demo: UnattendedDemo
    workload: Workload
    feeder: PartFeeder
    pids: Sequence[int]
    flat_out: Pace

    async def run(self, specimens: Iterable[int], pace: Pace, tally: PaceResults) -> None:
        started_s, station_ms, rig_s = time.perf_counter(), cpu_ms(self.pids), time.process_time()
        tally.fed += await self.feeder.feed(specimens, pace)
        tally.seconds += time.perf_counter() - started_s
        tally.rig_cpu_ms += 1000 * (time.process_time() - rig_s)
        await self.settle()
        tally.station_cpu_ms += cpu_ms(self.pids) - station_ms

    async def settle(self) -> None:
        """Frames are still being stored, or a runtime's threads still spin, and whoever is next would pay for it."""
        await self.feeder.idle_during(asyncio.sleep(_SETTLING_S))

    def figures(self, tally: PaceResults) -> dict[str, Any]:
        """Read these after the station has stopped, when every record is written."""
        answers, parts = tally.answers, len(tally.fed)
        stages = stage_times(self.demo.context.database, answers)
        return {
            "parts": parts,
            "not_accepted": sum(answer.verdict != Verdict.ACCEPT for answer in answers),
            "faults": sum(answer.is_fault for answer in answers),
            "missed_deadlines": sum(map(self._is_missed, tally.fed)),
            "wrong_verdicts": self._count_wrong(tally.fed),
            "latency_ms": percentiles(
                [each.answer.latency_ms + each.late_ms for each in tally.fed if each.answer.latency_ms]
            ),
            "parts_per_s": round(tally.rate, 2),
            "stages_ms": stages,
            "cpu_ms_per_part": {
                "station": round(tally.station_cpu_ms / parts, 2) or None,
                "simulated_plc": round(tally.rig_cpu_ms / parts, 2),
            },
        }

    def _is_missed(self, fed: FedPart) -> bool:
        answer = fed.answer
        if answer.latency_ms is None or answer.reason in (Reason.DEADLINE, Reason.OVERLOAD):
            return True
        return answer.latency_ms + fed.late_ms > self.demo.loaded_recipe.recipe.deadline_ms

    def _count_wrong(self, fed: Sequence[FedPart]) -> int:
        """The recorded score tells even two good parts apart."""
        rows = query_records(self.demo.context.database, "SELECT part_id, score FROM parts WHERE score IS NOT NULL")
        scores = {row["part_id"]: row["score"] for row in rows}

        def is_right(answer: PlcPartResult, specimen: int) -> bool:
            due = self.workload.specimens[specimen].result
            is_same_picture = abs(scores.get(answer.part_id, -1) - (due.score or 0)) <= _SCORE_TOLERANCE
            return is_same_picture and (answer.verdict, answer.reason) == (due.verdict, due.reason)

        return sum(not is_right(each.answer, each.specimen) for each in fed if not each.answer.is_fault)


@asynccontextmanager
async def running_rig(demo: UnattendedDemo, workload: Workload) -> AsyncIterator[BenchRig]:
    """Every specimen has passed once, so that nothing is timed cold."""
    recipe, others = demo.loaded_recipe.recipe, set(descendants(os.getpid()))
    with frame_files_of([dict(specimen.frames) for specimen in workload.specimens]) as stock:
        body = partial(run_line_on_frame_files, stock.folder)
        async with running_demo_station(demo.context, recipe.deadline_ms, body) as (controller, station):
            feeder = PartFeeder(
                controller, recipe.number, stock.pointer.fill, partial(wait_until_ready, controller, station)
            )
            first = await feeder.feed(range(len(workload.specimens)), Pace())
            alone_ms = median(each.answer.latency_ms or recipe.deadline_ms for each in first)
            pids = [pid for pid in descendants(os.getpid()) if pid not in others]
            rig = BenchRig(demo, workload, feeder, pids, Pace.flat_out(alone_ms, recipe.deadline_ms))
            await rig.settle()
            yield rig
