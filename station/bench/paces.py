"""Times the station at three paces. They take turns, so that a slow moment of the PC affects all of them alike."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from station.bench.feeder import Pace
from station.bench.figures import network_share, summarise_answers
from station.bench.processes import memory_mb
from station.bench.rig import PaceResults, running_rig
from station.bench.workload import Workload
from station.domain import InputError
from station.sim.demo import UnattendedDemo

Competitor = Callable[[str, Sequence[int], float], None]
"""Other work to time on the same parts. It gets the name of the pace, the parts, and the idle gap in ms."""

_PACES = "one_by_one", "idle_gaps", "flat_out"
_DEFAULT_GAP_MS = 100
_MAX_TURNS = 5
_MIN_PARTS_PER_TURN = 10
_FEWER_PARTS_WITH_GAPS = 5


async def time_paces(
    demo: UnattendedDemo, workload: Workload, parts: int, gap_ms: int | None, competitors: Sequence[Competitor] = ()
) -> dict[str, Any]:
    """Time each pace. The main pace is `idle_gaps` if a gap is given, and otherwise `one_by_one`."""
    main, gap_ms = ("idle_gaps", gap_ms) if gap_ms else ("one_by_one", _DEFAULT_GAP_MS)
    results, orders = {name: PaceResults() for name in _PACES}, {name: workload.order() for name in _PACES}
    turns = min(_MAX_TURNS, max(1, parts // _MIN_PARTS_PER_TURN))
    async with running_rig(demo, workload) as rig:
        paces = dict(zip(_PACES, (Pace(), Pace(gap_ms=gap_ms), rig.flat_out), strict=True))
        for turn in range(turns):
            for name, pace in paces.items():
                count = len(range(turn, parts, turns))
                if name == "idle_gaps" and name != main:  # the gaps take long
                    count = -(-count // _FEWER_PARTS_WITH_GAPS)
                await rig.run(indexes := list(islice(orders[name], count)), pace, results[name])
                for competitor in competitors if name != "flat_out" else ():
                    await rig.feeder.idle_during(asyncio.to_thread(competitor, name, indexes, pace.gap_ms))
                    await rig.settle()
        peak_mb = memory_mb(rig.pids, peak=True)
    figures, answers = {name: rig.figures(results[name]) for name in _PACES}, results[main].answers
    if not (stages := figures[main]["stages_ms"]):
        cause = answers[0].reason.meaning if answers[0].reason else "No verdict reached the PLC"
        raise InputError(f"no part could be inspected, so there is nothing to time. {cause}")
    report = {**summarise_answers(answers), "stages_ms": stages, **network_share(stages), "gap_ms": gap_ms}
    report |= {"in_flight": rig.flat_out.in_flight, "paces": figures, "peak_mb": peak_mb}
    return report | {"comparison": None, "peers": []}  # tools/bench/peers.py fills these two
