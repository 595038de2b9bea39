"""The control chart of each recipe: its share of parts that were not accepted, over time, with Laney's limits."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from station.quality.reports.charts import BLUE, INK, RED, Chart, label_times
from station.quality.reports.document import Cell, Percentage, Phrase, ReportTable, Translate, format_cell
from station.quality.reports.production.laney import ControlPoint, LaneyChart, p_prime
from station.quality.reports.production.yields import Counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SUMMARY = ("recipe", "subgroups", "centre", "sigma_z", "points_out", "limits")
_POINTS = ("recipe", "since", "judged", "not_accepted", "rate", "lower_limit", "upper_limit", "out_of_control")


def control_tables(counted: Counted, size: int | str) -> list[ReportTable]:
    """Each recipe has its own chart, because products differ in their rates."""
    starts = list(dict.fromkeys(interval.subgroup for interval, _ in counted))
    summary: list[Sequence[Cell]] = []
    points: list[Sequence[Cell]] = []
    plots = []
    for recipe, (failed, inspected) in sorted(_subgroups(counted).items()):
        control = p_prime([(failed[start], inspected[start]) for start in starts])
        own = [(start, point) for start, point in zip(starts, control.points, strict=True) if point]
        out = None if control.sigma_z is None else sum(point.is_out for _, point in own)
        basis = Phrase(f"reports.{control.basis}")
        summary.append((recipe, len(own), Percentage(control.centre), control.sigma_z, out, basis))
        points += [(recipe, start, inspected[start], failed[start], *_cells(point)) for start, point in own]
        caption = Phrase("reports.control_caption", {"recipe": recipe, "each": _each(size)})
        plots.append(Chart(caption, partial(_draw, starts, control), (758, 206), (62, 14, 46)))
    return [
        ReportTable("control", _SUMMARY, summary, [Phrase("reports.about_control")], plots),
        ReportTable("control_points", _POINTS, points, detailed=True),
    ]


def _draw(starts: Sequence[datetime], control: LaneyChart, axes: "Axes", translate: Translate) -> None:
    """A subgroup without parts leaves a gap in the lines."""
    times = [format_cell(start, translate) for start in starts]
    points = {n: point for n, point in enumerate(control.points) if point}
    axes.axhline(control.centre, color=INK, linewidth=1.2)
    for side in (0, 1):
        limits = [point.limits[side] if point and point.limits else math.nan for point in control.points]
        edges = [n + half for n in range(len(starts)) for half in (-0.5, 0.5)]
        axes.plot(edges, [limit for limit in limits for _ in (0, 1)], "--", color=RED, linewidth=1.4)
    axes.plot([point.rate if point else math.nan for point in control.points], color=BLUE, linewidth=1.4)
    for is_out, marker, colour, size in ((False, "o", BLUE, min(7, 2 + 400 / len(starts))), (True, "s", RED, 12)):
        rates = {n: point.rate for n, point in points.items() if point.is_out == is_out}
        tooltips = [f"{times[n]}: {format_cell(Percentage(rate), translate)}" for n, rate in rates.items()]
        axes.scatter(list(rates), list(rates.values()), size**2, colour, marker=marker, urls=tooltips, clip_on=False)

    # The wide limits of one small subgroup must not flatten all the others.
    uppers = sorted(point.limits[1] for point in points.values() if point.limits) or [0]
    highest = max(min(uppers[-1], 2 * uppers[len(uppers) // 2]), *(point.rate for point in points.values()))
    axes.set_ylim(0, min(1, 1.08 * highest) or 0.01)
    label_times(axes, times)
    axes.locator_params("y", nbins=6, steps=[1, 2, 5, 10])
    axes.yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
    axes.grid(axis="y")


def _subgroups(counted: Counted) -> dict[str, tuple[Counter[datetime], Counter[datetime]]]:
    recipes: defaultdict[str, tuple[Counter[datetime], Counter[datetime]]] = defaultdict(lambda: (Counter(), Counter()))
    for interval, counts in counted:
        for (recipe, outcome), count in counts.items():
            if outcome not in ("fault", "unconfirmed"):
                failed, inspected = recipes[recipe]
                failed[interval.subgroup] += count * (outcome != "accept")
                inspected[interval.subgroup] += count
    return recipes


def _cells(point: ControlPoint) -> list[Cell]:
    if point.limits is None:
        return [Percentage(point.rate), None, None, None]
    return [Percentage(point.rate), Percentage(point.limits[0]), Percentage(point.limits[1]), point.is_out]


def _each(size: int | str) -> Phrase:
    return (
        Phrase("reports.each_minutes", {"minutes": size}) if isinstance(size, int) else Phrase(f"reports.each_{size}")
    )
