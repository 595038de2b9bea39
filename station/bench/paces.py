"""The station at three paces, in turns with its peers, so that a slow spell weighs on all."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any

from station.bench.feeder import Pace
from station.bench.figures import percentiles
from station.bench.peers import Peer
from station.bench.processes import memory_mb
from station.bench.rig import PaceResults, running_rig
from station.bench.workload import Workload
from station.sim.demo.unattended import UnattendedDemo
from station.sim.plc.feeder import PlcPartResult

TURNS = 5
_PACES = "one_by_one", "idle_gaps", "flat_out"
_PEER_TURN_S = 2
_LEAST_IN_A_TURN = 10
_SHARE_WITH_GAPS = 5


async def time_paces(
    demo: UnattendedDemo, workload: Workload, parts: int, gap_ms: int, peers: Sequence[Peer], *, mainly_gaps: bool
) -> tuple[dict[str, Any], list[PlcPartResult]]:
    """The report, and the answers at the main pace. Gaps take long, so unless they are that, they get fewer parts."""
    tallies, orders = {name: PaceResults() for name in _PACES}, {name: workload.order() for name in _PACES}
    replies: dict[tuple[int, str], list[dict[str, Any]]] = defaultdict(list)
    turns = min(TURNS, max(1, parts // _LEAST_IN_A_TURN))
    async with running_rig(demo, workload) as rig:
        paces = dict(zip(_PACES, (Pace(), Pace(gap_ms=gap_ms), rig.flat_out), strict=True))
        for turn in range(turns):
            for name, pace in paces.items():
                count = len(range(turn, parts, turns))
                count = -(-count // _SHARE_WITH_GAPS) if name == "idle_gaps" and not mainly_gaps else count
                await rig.run(specimens := list(islice(orders[name], count)), pace, tallies[name])
                for n, peer in enumerate(peers if name != "flat_out" else ()):
                    asking = asyncio.to_thread(peer.ask, specimens, pace.gap_ms / 1000, _PEER_TURN_S)
                    replies[n, name].append(await rig.feeder.idle_during(asking))
                    await rig.settle()
        peak_mb = memory_mb(rig.pids, peak=True)
    ours = {name: rig.figures(tally) for name, tally in tallies.items()}
    theirs = [
        {**peer.facts, "peak_mb": peer.peak_mb(), **beside(ours, replies[n, "one_by_one"], replies[n, "idle_gaps"])}
        for n, peer in enumerate(peers)
    ]
    main = tallies["idle_gaps" if mainly_gaps else "one_by_one"]
    report = {"gap_ms": gap_ms, "in_flight": rig.flat_out.in_flight, "paces": ours, "peak_mb": peak_mb}
    return report | {"peers": theirs}, main.answers


def beside(
    ours: dict[str, Any], one_by_one: Sequence[dict[str, Any]], idle_gaps: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    """A peer's call returns only when it is done, so one by one is its flat out."""
    theirs = {"one_by_one": _peer_figures(one_by_one), "idle_gaps": _peer_figures(idle_gaps)}
    del theirs["idle_gaps"]["parts_per_s"]
    times_faster = {
        name: round(figures["latency_ms"]["p50"] / median_ms, 2)
        for name, figures in theirs.items()
        if (median_ms := ours[name]["latency_ms"]["p50"])
    }
    times_faster["flat_out"] = round(ours["flat_out"]["parts_per_s"] / theirs["one_by_one"]["parts_per_s"], 2)
    return {"paces": theirs, "times_faster": times_faster}


def _peer_figures(replies: Sequence[dict[str, Any]]) -> dict[str, Any]:
    times = [ms for reply in replies for ms in reply["ms"]]
    return {
        "parts": len(times),
        "objects_found": sum(reply["found"] for reply in replies),
        "latency_ms": percentiles(times),
        "parts_per_s": round(1000 * len(times) / sum(times), 3),
    }
