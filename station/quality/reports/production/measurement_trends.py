"""The capability and the trend chart of each measurement."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from station.config import StationContext
from station.domain import Array
from station.quality.reports.charts import BLUE, INK, RED, Chart, label_times
from station.quality.reports.document import Cell, MeasuredValue, Phrase, ReportTable, Translate, format_cell
from station.quality.reports.periods import CountingInterval
from station.quality.reports.production.capability import MIN_VALUES, Spread, capability
from station.quality.reports.production.yields import Counted
from station.store.records import measurement_runs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TRENDS = 24
MOST_MEASURED_PARTS = 15_000
_SAMPLE_RUNS, _SHORTEST_RUN = 300, 5
_NAMES = ("recipe", "view", "region", "measurement", "unit", "low", "high")
_SUMMARY = (*_NAMES, "measured", "not_measured", "out_of_tolerance", "mean", "sigma_within", "cp", "cpk", "pp", "ppk")
_POINTS = (*_NAMES, "since", "measured", "mean", "least", "greatest")


class Characteristic(NamedTuple):
    """What is measured on every part of a recipe. With other limits, it counts as another characteristic."""

    recipe: str
    view: str
    region: str
    name: str
    unit: str
    low: float
    high: float


@dataclass
class MeasuredSeries:
    """The values of one characteristic, in runs of parts that followed each other, by the start of their subgroup."""

    runs: defaultdict[datetime, list[Array]] = field(default_factory=lambda: defaultdict(list))
    not_measured: int = 0


def _read_series(
    context: StationContext, intervals: Sequence[CountingInterval], recipe: str | None, *, is_sample: bool
) -> dict[Characteristic, MeasuredSeries]:
    """A sample has the first parts of each of many short slices of the time."""
    step = sum((each.until - each.since for each in intervals), timedelta()) / (_SAMPLE_RUNS if is_sample else 1)
    slices = [
        (each.subgroup, (each.since + n * step, min(each.since + (n + 1) * step, each.until)))
        for each in intervals
        for n in range(math.ceil((each.until - each.since) / step))
    ]
    runs = sum(math.ceil((until - since) / timedelta(hours=1)) for _, (since, until) in slices)
    most_parts = max(_SHORTEST_RUN, MOST_MEASURED_PARTS // runs) if is_sample else MOST_MEASURED_PARTS
    series: defaultdict[Characteristic, MeasuredSeries] = defaultdict(MeasuredSeries)
    for index, run in measurement_runs(context, [period for _, period in slices], recipe, most_parts):
        found = defaultdict(list)
        for name, each in run:
            found[name, each.view, each.region, each.name, each.unit, each.low, each.high].append(each.value)
        for key, own in found.items():
            values, one = np.array(own, float), series[Characteristic(*key)]
            measured = values[np.isfinite(values)]
            one.not_measured += values.size - measured.size
            if measured.size:
                one.runs[slices[index][0]].append(measured)
    return dict(sorted(series.items()))


def trend_tables(context: StationContext, counted: Counted, recipe: str | None) -> list[ReportTable]:
    """A station that measures nothing gets no tables."""
    starts = list(dict.fromkeys(interval.subgroup for interval, _ in counted))
    is_sample = sum(sum(counts.values()) for _, counts in counted) > MOST_MEASURED_PARTS
    series = _read_series(context, [interval for interval, counts in counted if counts], recipe, is_sample=is_sample)
    summary: list[Sequence[Cell]] = []
    points: list[Sequence[Cell]] = []
    charts = []
    for key, own in series.items():
        names = (*key[:5], MeasuredValue(key.low), MeasuredValue(key.high))
        summary.append((*names, *_figures(key, own)))
        subgroups = {start: np.concatenate(runs) for start, runs in own.runs.items()}
        for start, values in subgroups.items():
            figures = (MeasuredValue(float(each)) for each in (values.mean(), values.min(), values.max()))
            points.append((*names, start, values.size, *figures))
        if subgroups:
            caption = Phrase("reports.trend_caption", key._asdict())
            charts.append(Chart(caption, partial(_draw, key, starts, subgroups), (738, 166), (82, 14, 46)))
    remarks = {"about_capability": True, "about_runs": is_sample, "more_trends": len(charts) > MOST_TRENDS}
    counts = {"least": MIN_VALUES, "count": MOST_TRENDS}
    notes = [Phrase(f"reports.{name}", counts) for name, applies in remarks.items() if applies]
    capabilities = ReportTable("capability", _SUMMARY, summary, notes, charts[:MOST_TRENDS])
    return [capabilities, ReportTable("trend_points", _POINTS, points, detailed=True)] if series else []


def _figures(key: Characteristic, series: MeasuredSeries) -> list[Cell]:
    if not (runs := [run for own in series.runs.values() for run in own]):
        return [0, series.not_measured, 0, *[None] * 6]
    values, spread = np.concatenate(runs), Spread.of(runs)
    # A lower limit of 0 on a value that cannot be negative, such as a colour difference, is no real limit.
    low = None if key.low == 0 and values.min() >= 0 else key.low
    sigmas = (spread.within, spread.overall) if values.size >= MIN_VALUES and key.low < key.high else (None, None)
    indices = [index for sigma in sigmas for index in capability(spread.mean, sigma, low, key.high)]
    outside = int(np.count_nonzero((values < key.low) | (values > key.high)))
    return [values.size, series.not_measured, outside, *map(MeasuredValue.of, (spread.mean, spread.within)), *indices]


def _draw(
    key: Characteristic,
    starts: Sequence[datetime],
    subgroups: dict[datetime, Array],
    axes: "Axes",
    translate: Translate,
) -> None:
    """A bar goes from each subgroup's least to its greatest value. A subgroup without values leaves a gap."""
    values = [subgroups.get(start, np.array([np.nan])) for start in starts]
    means, least, greatest = np.transpose([(each.mean(), each.min(), each.max()) for each in values])
    outside = (least < key.low) | (greatest > key.high)
    times = [format_cell(start, translate) for start in starts]
    axes.vlines(range(len(starts)), least, greatest, [RED if out else BLUE for out in outside], linewidth=3, alpha=0.4)
    axes.plot(means, color=BLUE, linewidth=1.4)
    places = np.flatnonzero(np.isfinite(means))
    axes.scatter(places, means[places], 25, BLUE, urls=[f"{times[n]}: {MeasuredValue(means[n])}" for n in places])
    for limit in (key.low, key.high):
        axes.axhline(limit, color=INK, linestyle="--", linewidth=1.4)
    # One broken part must not flatten the trend of all the others.
    width = key.high - key.low or 1
    bottom = min(key.low, np.nanmin(means), max(np.nanmin(least), key.low - width))
    top = max(key.high, np.nanmax(means), min(np.nanmax(greatest), key.high + width))
    axes.set_ylim(bottom - 0.1 * width, top + 0.1 * width)
    axes.locator_params("y", nbins=5, steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(lambda value, _: str(MeasuredValue(round(value, 9))))
    label_times(axes, times)
    axes.grid(axis="y")
