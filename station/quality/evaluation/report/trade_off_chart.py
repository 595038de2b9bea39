"""The chart of escapes against false rejects, at every threshold."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from station.datasets.scores import VerdictErrors, scores_of
from station.quality.evaluation.evaluating import Evaluation
from station.quality.reports.charts import BLUE, GREEN, RED, Chart
from station.quality.reports.document import Translate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TICKS = np.array([0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1])
_THRESHOLDS = 40


def trade_off_charts(evaluation: Evaluation) -> list[Chart]:
    """One chart, or none unless both good and defective images could be inspected."""
    if len({item.good for item in evaluation.scored if not item.fault}) < 2:
        return []
    caption = "A stricter threshold lets fewer defective parts through, and rejects more good parts"
    return [Chart(caption, partial(_draw, evaluation), (720, 340), (76, 14, 124))]


def _draw(evaluation: Evaluation, axes: "Axes", _translate: Translate) -> None:
    """Both axes show square roots, which spreads out the low rates that matter."""
    inspected = [item for item in evaluation.scored if not item.fault]
    good, bad = scores_of(inspected, good=True)[::-1], scores_of(inspected, good=False)
    shares = np.linspace(0, 1, _THRESHOLDS) ** 2
    good, bad = (scores[(shares * (len(scores) - 1)).astype(int)] for scores in (good, bad))
    limits = sorted({0, *bad, *np.nextafter(good, np.inf), evaluation.accept_below or 0, math.inf})
    errors = [*(VerdictErrors.accepting_under(limit, inspected) for limit in limits), evaluation.pooled.outcome]
    measured = np.sqrt([(each.false_rejects.images.rate or 0, each.escapes.images.rate or 0) for each in errors])
    bounds = np.sqrt([(each.false_rejects.parts.bound, each.escapes.parts.bound) for each in errors])
    # Between two thresholds, the steps take the worse corner.
    axes.step(*measured[:-1].T, color=BLUE, linewidth=2.4, clip_on=False, label="Measured at each threshold")
    axes.step(*bounds[:-1].T, "--", color=BLUE, linewidth=1.2, clip_on=False, label="Upper bound of the true rates")
    limit = f", which accepts under {evaluation.accept_below}" if evaluation.accept_below else ""
    axes.plot(*np.transpose([measured[-1], bounds[-1]]), ":", color=RED)
    axes.plot(*measured[-1], "o", color=RED, markersize=10, clip_on=False, label=f"This recipe{limit}")
    axes.plot(*bounds[-1], "o", color=RED, markerfacecolor="white", markersize=10, clip_on=False, label="Its bound")
    axes.axhline(math.sqrt(evaluation.escape_rate), color=GREEN, linewidth=1, label="The aim for escapes")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.sqrt(_TICKS), [f"{tick:.0%}" for tick in _TICKS])
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="False rejects: good, but not accepted")
    axes.set_ylabel("Escapes: defective, but accepted")
    axes.legend(loc="upper left", bbox_to_anchor=(0, -0.15), ncols=2, frameon=False)
    axes.grid()
