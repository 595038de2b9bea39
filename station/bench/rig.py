"""The test rig: a running station with a workload in front of its cameras, and a simulated PLC that times it."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from station.bench.feeder import FedPart, Pace, PartFeeder
from station.bench.figures import percentiles, stage_times
from station.bench.frame_files import FrameFileCamera, FrameFiles, frame_files_of
from station.bench.processes import cpu_ms, descendants
from station.bench.workload import Workload
from station.domain import Measurement, Reason, Verdict
from station.sim.demo import UnattendedDemo, running_demo_station, wait_until_ready
from station.sim.plc import PlcPartResult
from station.store.records import measurements_from_text, query_records

_TOLERANCE = 0.001
_SETTLING_S = 0.3


@dataclass
class PaceResults:
    """The parts that were fed at one pace, and the time that they took."""

    fed: list[FedPart] = field(default_factory=list)
    seconds: float = 0
    station_cpu_ms: float = 0
    rig_cpu_ms: float = 0

    @property
    def answers(self) -> list[PlcPartResult]:
        return [each.answer for each in self.fed]

    @property
    def rate(self) -> float:
        """The parts per second, without those that ended in a fault."""
        return sum(not answer.is_fault for answer in self.answers) / self.seconds


@dataclass(frozen=True)
class BenchRig:
    """Feeds parts to a running station, and computes the figures. `pids` are the station's processes."""

    demo: UnattendedDemo
    workload: Workload
    feeder: PartFeeder
    pids: Sequence[int]
    flat_out: Pace

    async def run(self, part_indexes: Iterable[int], pace: Pace, results: PaceResults) -> None:
        started_s, station_ms, rig_s = time.perf_counter(), cpu_ms(self.pids), time.process_time()
        results.fed += await self.feeder.feed(part_indexes, pace)
        results.seconds += time.perf_counter() - started_s
        results.rig_cpu_ms += 1000 * (time.process_time() - rig_s)
        await self.settle()
        results.station_cpu_ms += cpu_ms(self.pids) - station_ms

    async def settle(self) -> None:
        """Wait until images are stored and the runtime's threads are idle, so that they slow no later timing."""
        await self.feeder.idle_during(asyncio.sleep(_SETTLING_S))

    def figures(self, results: PaceResults) -> dict[str, Any]:
        """Compute the figures. Call this after the station has stopped, when every record is written."""
        answers, parts = results.answers, len(results.fed)
        stages = stage_times(self.demo.context.database, answers)
        return {
            "parts": parts,
            "not_accepted": sum(answer.verdict != Verdict.ACCEPT for answer in answers),
            "faults": sum(answer.is_fault for answer in answers),
            "missed_deadlines": sum(map(self._is_missed, results.fed)),
            "wrong_verdicts": self._count_wrong(results.fed),
            "latency_ms": percentiles(
                [each.answer.latency_ms + each.late_ms for each in results.fed if each.answer.latency_ms]
            ),
            "parts_per_s": round(results.rate, 2),
            "stages_ms": stages,
            "cpu_ms_per_part": {
                "station": round(results.station_cpu_ms / parts, 2) or None,
                "simulated_plc": round(results.rig_cpu_ms / parts, 2),
            },
        }

    def _is_missed(self, fed: FedPart) -> bool:
        answer = fed.answer
        if answer.latency_ms is None or answer.reason in (Reason.DEADLINE, Reason.OVERLOAD):
            return True
        return answer.latency_ms + fed.late_ms > self.demo.loaded_recipe.recipe.deadline_ms

    def _count_wrong(self, fed: Sequence[FedPart]) -> int:
        """Count the parts that got another part's result. Scores and measurements tell even two good parts apart."""
        recorded: defaultdict[int, list[float]] = defaultdict(list)
        statement = "SELECT part_id, score, measurements FROM parts ORDER BY id"
        for row in query_records(self.demo.context.database, statement):
            recorded[row["part_id"]] += _numbers(row["score"], measurements_from_text(row["measurements"]))

        def is_right(answer: PlcPartResult, part_index: int) -> bool:
            expected = self.workload.parts[part_index].result
            results = [position.result for position in expected.positions] or [expected]
            numbers = [number for result in results for number in _numbers(result.score, result.measurements)]
            found = recorded[answer.part_id]
            is_same_picture = len(found) == len(numbers) and np.allclose(found, numbers, rtol=0, atol=_TOLERANCE)
            return is_same_picture and (answer.verdict, answer.reason) == (expected.verdict, expected.reason)

        return sum(not is_right(each.answer, each.part_index) for each in fed if not each.answer.is_fault)


def _numbers(score: float | None, measurements: Sequence[Measurement]) -> list[float]:
    return [score or 0, *(measurement.finite_value or 0 for measurement in measurements)]


@asynccontextmanager
async def running_rig(demo: UnattendedDemo, workload: Workload) -> AsyncIterator[BenchRig]:
    """Start the station and feed every part once, so that nothing is timed while caches are empty."""
    recipe, others = demo.loaded_recipe.recipe, set(descendants(os.getpid()))
    with frame_files_of([dict(part.frames) for part in workload.parts]) as files:
        open_camera = partial(FrameFileCamera, files=FrameFiles(files.folder))
        async with running_demo_station(demo.context, recipe.deadline_ms, open_camera) as (controller, station):
            feeder = PartFeeder(
                controller, recipe.number, files.pointer.fill, partial(wait_until_ready, controller, station)
            )
            first = await feeder.feed(range(len(workload.parts)), Pace())
            alone_ms = median(each.answer.latency_ms or recipe.deadline_ms for each in first)
            pids = [pid for pid in descendants(os.getpid()) if pid not in others]
            rig = BenchRig(demo, workload, feeder, pids, Pace.flat_out(alone_ms, recipe.deadline_ms))
            await rig.settle()
            yield rig
