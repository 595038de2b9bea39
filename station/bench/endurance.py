"""Long timings: the latency under a steady load, and the growth of memory at full speed."""

import asyncio
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from station.bench.browsers import SimulatedBrowsers
from station.bench.feeder import Pace
from station.bench.figures import percentiles
from station.bench.processes import memory_mb
from station.bench.rig import PaceResults, running_rig
from station.bench.workload import Workload
from station.domain import RESULTS_SHOWN, InputError
from station.plant.mqtt import mqtt_backlog
from station.sim.demo import UnattendedDemo

_MAX_PARTS_FOR_THROUGHPUT = 600
_MEMORY_SAMPLES = 20


async def time_under_load(demo: UnattendedDemo, workload: Workload, parts: int, percent: int) -> dict[str, Any]:
    """Measure the throughput with a page open, then feed parts at `percent` of it. Times count from the due time."""
    flat_out, paced, browsers = PaceResults(), PaceResults(), SimulatedBrowsers(demo.context.config.web.url, 1)
    async with running_rig(demo, workload) as rig:
        with browsers.opened():
            browsers.active.set()
            await rig.feeder.idle_during(asyncio.to_thread(browsers.wait_for_picture))
            await rig.run(islice(workload.order(), min(parts, _MAX_PARTS_FOR_THROUGHPUT)), rig.flat_out, flat_out)
            if not flat_out.rate:
                raise InputError("no part could be inspected at full speed, so the throughput for --load is unknown")
            pace = Pace(in_flight=RESULTS_SHOWN, interval_ms=1000 / (flat_out.rate * percent / 100))
            await rig.run(islice(workload.order(), parts), pace, paced)
        peak_mb = memory_mb(rig.pids, peak=True)
    figures = rig.figures(paced)
    latency = figures["latency_ms"]
    return {
        "load_percent": percent,
        "interval_ms": round(pace.interval_ms, 2),
        "paces": {"flat_out": rig.figures(flat_out), "paced": figures},
        "trigger_late_ms": percentiles([each.late_ms for each in paced.fed]),
        "p99_over_p50": latency["p50"] and round(latency["p99"] / latency["p50"], 2),
        "peak_mb": peak_mb,
        "page": browsers.counts(),
        "mqtt_unsent": mqtt_backlog(demo.context) if demo.context.config.mqtt else None,
    }


async def watch_memory(demo: UnattendedDemo, workload: Workload, minutes: float) -> dict[str, Any]:
    """Run at full speed. The growth of memory is the slope over the second half, when the caches are full."""
    results, order, samples = PaceResults(), workload.order(), []
    async with running_rig(demo, workload) as rig:
        started_s = time.monotonic()
        for n in range(1, _MEMORY_SAMPLES + 1):
            end_s = started_s + 60 * minutes * n / _MEMORY_SAMPLES
            await rig.run(_until(order, end_s), rig.flat_out, results)
            samples.append((round(time.monotonic() - started_s, 1), memory_mb(rig.pids)))
        peak_mb = memory_mb(rig.pids, peak=True)
    seconds, megabytes = np.array(samples[_MEMORY_SAMPLES // 2 :], float).T
    return {
        "minutes": minutes,
        "paces": {"flat_out": rig.figures(results)},
        "peak_mb": peak_mb,
        "seconds_and_mb": samples,
        "growth_mb_per_minute": peak_mb and round(float(np.polyfit(seconds / 60, megabytes, 1)[0]), 2),
    }


def _until(order: Iterator[int], end_s: float) -> Iterator[int]:
    yield next(order)
    while time.monotonic() < end_s:
        yield next(order)
