"""Measures how much open pages slow the line, by feeding stretches of parts with and without them in one run."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from station.bench.browsers import SimulatedBrowsers
from station.bench.figures import percentiles
from station.domain import InputError
from station.sim.demo import PartFrames, UnattendedDemo
from station.sim.plc import PlcPartResult

STRETCH = 50
MIN_PARTS = 4 * STRETCH
_WARM_UP = 2 * STRETCH
_SETTLING = 2
_RESAMPLES = 2000


def has_open_pages(stretch: int) -> bool:
    """Follow the order without, with, with, without. A PC that grows slower then affects both sides alike."""
    return stretch % 4 in (1, 2)


def time_with_pages(
    demo: UnattendedDemo, parts: Iterator[PartFrames], count: int, pause_s: float, pages: int
) -> dict[str, Any]:
    """Time the parts. The first ones are not counted, because rendering and loading slow them."""
    if count < MIN_PARTS:
        raise InputError(f"--pages needs at least {MIN_PARTS} parts, for stretches with and without them")
    answers: list[PlcPartResult] = []
    browsers = SimulatedBrowsers(demo.context.config.web.url, pages)

    def on_answer(answer: PlcPartResult) -> None:
        answers.append(answer)
        counted = len(answers) - _WARM_UP
        with_pages = has_open_pages(counted // STRETCH) if counted >= 0 else len(answers) >= _WARM_UP // 2
        (browsers.active.set if with_pages else browsers.active.clear)()

    with browsers.opened():
        asyncio.run(demo.run(islice(parts, _WARM_UP + count), pause_s, on_answer))
    counts = browsers.counts()
    if not counts["pictures"]:
        raise InputError(f"the pages were shown no picture ({counts['failures']} requests failed), so nothing is timed")
    return {"pages": pages, **counts, **compare_stretches(answers[_WARM_UP:])}


def compare_stretches(answers: Sequence[PlcPartResult]) -> dict[str, Any]:
    """Compare p99 with and without pages. Whole stretches are resampled, because slow parts come in groups."""
    stretches = [answers[start + _SETTLING : start + STRETCH] for start in range(0, len(answers) - _SETTLING, STRETCH)]
    sides = [[stretch for n, stretch in enumerate(stretches) if has_open_pages(n) == side] for side in (False, True)]
    if any(answer.latency_ms is None for answer in answers):
        raise InputError("a part was left unanswered, so this PC is too busy for this measurement")
    times = [[[answer.latency_ms or 0 for answer in stretch] for stretch in side] for side in sides]
    random = np.random.default_rng(0)
    rises = [
        _rise(*([side[n] for n in random.integers(len(side), size=len(side))] for side in times))
        for _ in range(_RESAMPLES)
    ]
    return {
        "without": _figures(sides[0]),
        "with": _figures(sides[1]),
        "p99_rise_percent": round(_rise(*times), 1),
        "p99_rise_interval": np.percentile(rises, [2.5, 97.5]).round(1).tolist(),
    }


def _rise(without: Sequence[Sequence[float]], with_pages: Sequence[Sequence[float]]) -> float:
    before, after = (np.percentile(np.concatenate(side), 99) for side in (without, with_pages))
    return float(100 * (after / before - 1))


def _figures(stretches: Sequence[Sequence[PlcPartResult]]) -> dict[str, object]:
    answers = [answer for stretch in stretches for answer in stretch]
    latencies = percentiles([answer.latency_ms or 0 for answer in answers])
    return {"parts": len(answers), "faults": sum(answer.is_fault for answer in answers), "latency_ms": latencies}
