"""The chart and the table of escapes against false rejects, with the threshold of each marked point."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from station.datasets.scores import TradeOffPoint, VerdictErrors
from station.domain import Array
from station.quality.evaluation.evaluating import Evaluation
from station.quality.reports.charts import BLUE, GREEN, RED, Chart
from station.quality.reports.document import Cell, ReportTable, Translate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS = np.array([0, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 1])
_LABEL_SIZE = (0.1, 0.065)
"""The room that a threshold takes in the chart, as shares of the axes."""


def trade_off_table(evaluation: Evaluation) -> ReportTable:
    """It has no rows unless a model could inspect both good and defective images."""
    points, aims = _marked_points(evaluation), (evaluation.escape_rate, evaluation.false_reject_rate)
    rows: list[Sequence[Cell]] = [
        [str(point.threshold), point.escapes, point.false_rejects, "Meets both aims" if point.meets(*aims) else None]
        for point in points
    ]
    caption = "A lower threshold lets fewer defective parts through, and stops more good parts"
    note = (
        "The recipe accepts scores under its doubt, or under its threshold if it has no doubt. To move to another "
        "point, set that key to the point's value."
    )
    chart = Chart(caption, partial(_draw, evaluation, points), (720, 340), (76, 24, 124))
    return ReportTable(
        "At other thresholds", ["Accept under", "Escapes", "False rejects", "Remark"], rows, [note], [chart]
    )


def _marked_points(evaluation: Evaluation) -> list[TradeOffPoint]:
    """As many points as have room for their labels. The best one for each aim and the two ends come first."""
    points = evaluation.trade_off
    strict = [point for point in points if point.escapes.is_within(evaluation.escape_rate)]
    lenient = [point for point in points if point.false_rejects.is_within(evaluation.false_reject_rate)]
    marked: list[TradeOffPoint] = []
    for point in (*lenient[:1], *strict[-1:], *points[:1], *points[-1:], *points):
        if all((abs(_place(point) - _place(other)) >= _LABEL_SIZE).any() for other in marked):
            marked.append(point)
    return sorted(marked, key=lambda point: point.threshold)


def _place(point: TradeOffPoint) -> Array:
    """Both axes show square roots, which spreads out the low rates that matter."""
    return np.asarray(np.sqrt([point.false_rejects.rate or 0, point.escapes.rate or 0]))


def _draw(evaluation: Evaluation, marked: Sequence[TradeOffPoint], axes: "Axes", _translate: Translate) -> None:
    curve = np.array([_place(point) for point in evaluation.trade_off])
    # Between two thresholds, the steps take the worse corner.
    axes.step(*curve.T, color=BLUE, linewidth=2, clip_on=False)
    places = np.array([_place(point) for point in marked])
    axes.plot(*places.T, "o", color=BLUE, clip_on=False, label="Measured, with the threshold of each point")
    for point, (x, y) in zip(marked, places.tolist(), strict=True):
        paper = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}
        axes.annotate(str(point.threshold), (x, y), (7, 6), textcoords="offset points", fontsize=12, bbox=paper)
    _draw_recipe(axes, evaluation.pooled.outcome, evaluation.accept_below)
    aims = math.sqrt(evaluation.false_reject_rate), math.sqrt(evaluation.escape_rate)
    axes.fill_between((0, aims[0]), aims[1], color=GREEN, alpha=0.2, linewidth=0, label="Both aims are met")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.sqrt(_TICKS), [f"{tick:.0%}" for tick in _TICKS])
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="False rejects: good, but not accepted")
    axes.set_ylabel("Escapes: defective, but accepted")
    axes.legend(loc="upper left", bbox_to_anchor=(0, -0.15), ncols=2, frameon=False)
    axes.grid()


def _draw_recipe(axes: "Axes", errors: VerdictErrors, accept_below: float | None) -> None:
    measured = np.sqrt([errors.false_rejects.images.rate or 0, errors.escapes.images.rate or 0])
    bounds = np.sqrt([errors.false_rejects.parts.bound, errors.escapes.parts.bound])
    limit = f", which accepts under {accept_below}" if accept_below else ""
    axes.plot(*np.transpose([measured, bounds]), ":", color=RED)
    axes.plot(*measured, "o", color=RED, markersize=10, clip_on=False, label=f"This recipe{limit}")
    bound = "Upper bound of its true rates"
    axes.plot(*bounds, "o", color=RED, markerfacecolor="white", markersize=10, clip_on=False, label=bound)
