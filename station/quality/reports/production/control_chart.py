"""Each recipe's share of parts that were not accepted, through time, against Laney's limits."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby
from xml.etree.ElementTree import Element

from station.quality.reports import charts
from station.quality.reports.document import (
    Cell,
    Percentage,
    Phrase,
    ReportTable,
    Translate,
    format_cell,
    format_percent,
)
from station.quality.reports.production.laney import ControlPoint, LaneyChart, p_prime
from station.quality.reports.production.yields import Counted

_SUMMARY = ("recipe", "subgroups", "centre", "sigma_z", "points_out", "limits")
_POINTS = ("recipe", "since", "judged", "not_accepted", "rate", "lower_limit", "upper_limit", "out_of_control")
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, charts.WIDTH - 20, 14, 220
_MOST_TIMES = 8


@dataclass(frozen=True)
class _Plot:
    caption: Phrase
    starts: Sequence[datetime]
    control: LaneyChart

    def svg(self, translate: Translate) -> str:
        return charts.picture(_BOTTOM + 46, [*self._axes(translate), *self._lines(), *self._points(translate)])

    @cached_property
    def _highest(self) -> float:
        """A small subgroup's wide limit must not flatten the others."""
        points = [point for point in self.control.points if point]
        uppers = sorted(point.limits[1] for point in points if point.limits) or [0]
        highest = max(min(uppers[-1], 2 * uppers[len(uppers) // 2]), *(point.rate for point in points))
        return min(1, 1.08 * highest) or 0.01

    def _x(self, index: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (index + 0.5) / len(self.starts)

    def _y(self, rate: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * min(1, rate / self._highest)

    def _axes(self, translate: Translate) -> Iterator[Element]:
        step = charts.round_step(self._highest, 6)
        digits = max(0, -math.floor(math.log10(100 * step) + 1e-9))
        for rate in (step * n for n in range(int(self._highest / step + 1e-9) + 1)):
            yield charts.line([(_LEFT, self._y(rate)), (_RIGHT, self._y(rate))], charts.RULE)
            yield charts.label(format_percent(rate, digits), _LEFT - 6, self._y(rate), "end", charts.MUTED)
        last_day = ""
        for index in range(0, len(self.starts), math.ceil(len(self.starts) / _MOST_TIMES)):
            (day, time), x = format_cell(self.starts[index], translate).split(), self._x(index)
            yield charts.line([(x, _BOTTOM), (x, _BOTTOM + 5)], charts.MUTED)
            yield charts.label(time, x, _BOTTOM + 16, "middle", charts.MUTED)
            yield charts.label(day if day != last_day else "", x, _BOTTOM + 34, "middle", charts.MUTED)
            last_day = day

    def _lines(self) -> Iterator[Element]:
        centre = self._y(self.control.centre)
        yield charts.line([(_LEFT, centre), (_RIGHT, centre)], charts.INK, 1.2)
        for _, group in groupby(enumerate(self.control.points), key=lambda pair: pair[1] is None):
            run = [(index, point) for index, point in group if point]
            for side in (0, 1):
                steps = [(index, point.limits[side]) for index, point in run if point.limits]
                corners = [(self._x(index + half), self._y(limit)) for index, limit in steps for half in (-0.5, 0.5)]
                yield charts.line(corners, charts.RED, 1.4, "5 3")
            yield charts.line([(self._x(index), self._y(point.rate)) for index, point in run], charts.BLUE, 1.4)

    def _points(self, translate: Translate) -> Iterator[Element]:
        for index, point in enumerate(self.control.points):
            if point:
                x, y = self._x(index), self._y(point.rate)
                tip = f"{format_cell(self.starts[index], translate)}: {format_percent(point.rate, 2)}"
                if point.is_out:
                    yield charts.shape("rect", tip, x=x - 6, y=y - 6, width=12, height=12, fill=charts.RED)
                else:
                    radius = min(3.5, 1 + 200 / len(self.starts))
                    yield charts.shape("circle", tip, cx=x, cy=y, r=radius, fill=charts.BLUE)


def control_tables(counted: Counted, size: int | str) -> list[ReportTable]:
    """Products differ in their rates, so no chart mixes them."""
    starts = list(dict.fromkeys(stretch.subgroup for stretch, _ in counted))
    summary: list[Sequence[Cell]] = []
    points: list[Sequence[Cell]] = []
    plots = []
    for recipe, (failed, judged) in sorted(_subgroups(counted).items()):
        control = p_prime([(failed[start], judged[start]) for start in starts])
        own = [(start, point) for start, point in zip(starts, control.points, strict=True) if point]
        out = None if control.sigma_z is None else sum(point.is_out for _, point in own)
        basis = Phrase(f"reports.{control.basis}")
        summary.append((recipe, len(own), Percentage(control.centre), control.sigma_z, out, basis))
        points += [(recipe, start, judged[start], failed[start], *_cells(point)) for start, point in own]
        caption = Phrase("reports.control_caption", {"recipe": recipe, "each": _each(size)})
        plots.append(_Plot(caption, starts, control))
    return [
        ReportTable("control", _SUMMARY, summary, [Phrase("reports.about_control")], plots),
        ReportTable("control_points", _POINTS, points, detailed=True),
    ]


def _subgroups(counted: Counted) -> dict[str, tuple[Counter[datetime], Counter[datetime]]]:
    recipes: defaultdict[str, tuple[Counter[datetime], Counter[datetime]]] = defaultdict(lambda: (Counter(), Counter()))
    for stretch, counts in counted:
        for (recipe, outcome), count in counts.items():
            if outcome not in ("fault", "unconfirmed"):
                failed, judged = recipes[recipe]
                failed[stretch.subgroup] += count * (outcome != "accept")
                judged[stretch.subgroup] += count
    return recipes


def _cells(point: ControlPoint) -> list[Cell]:
    if point.limits is None:
        return [Percentage(point.rate), None, None, None]
    return [Percentage(point.rate), Percentage(point.limits[0]), Percentage(point.limits[1]), point.is_out]


def _each(size: int | str) -> Phrase:
    return (
        Phrase("reports.each_minutes", {"minutes": size}) if isinstance(size, int) else Phrase(f"reports.each_{size}")
    )
