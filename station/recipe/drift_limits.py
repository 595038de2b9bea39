"""Drift limits: how far a released recipe's pictures may move from those that it was released on."""

import math
from collections.abc import Iterable
from statistics import median
from typing import Literal, get_args

from station.config import Section
from station.domain import ImageMetrics

DriftMetric = Literal["brightness", "sharpness", "x", "y"]
DriftKey = tuple[str, str, DriftMetric]
"""A view, a region and a metric."""

DRIFT_WARNING_SHARE = 0.5
MAX_DRIFT_WINDOW = 400
_METRICS: tuple[DriftMetric, ...] = get_args(DriftMetric)
_TRIMMED = 0.2
_ERRORS_OF_WINDOW, _ERRORS_OF_NOMINAL = 5, 4
"""In standard errors. The window is tested again at every part, and so has more chances to stray."""


class DriftLimit(Section):
    """The limits for one image metric of one region. They apply to its mean over many parts. None is no limit.

    `nominal` and `spread` were measured on `parts` typical parts. `odd` is the largest deviation of a single part.
    """

    view: str
    region: str
    measure: DriftMetric
    nominal: float
    spread: float
    parts: int
    odd: float
    low: float | None = None
    high: float | None = None

    @property
    def key(self) -> DriftKey:
        return self.view, self.region, self.measure

    def margin(self, deviation: float) -> float:
        """The distance from `nominal` to the limit that lies on the side of this deviation."""
        limit = self.low if deviation < 0 else self.high
        return math.inf if limit is None else max(abs(limit - self.nominal), 1e-9)

    def single_part_margin(self, deviation: float) -> float:
        """How far a single part may lie from nominal: as far as the release's furthest part would at the limit.

        A few parts say little about how far the next may lie, so it is at least 2 spreads, and 5 for 10 parts or fewer.
        """
        spreads = 2 + 30 / max(self.parts, 10)
        return self.margin(deviation) + max(self.odd, spreads * self.spread)

    def chance_deviation(self, parts: int) -> float:
        """How far from nominal the level of so many steady parts may lie by chance alone."""
        return self.spread * math.sqrt(_ERRORS_OF_WINDOW**2 / parts + _ERRORS_OF_NOMINAL**2 / self.parts)

    def min_stop_deviation(self, parts: int = MAX_DRIFT_WINDOW) -> float:
        """The smallest deviation that may stop the line. It leaves room for a warning before the stop."""
        return 1.25 * self.chance_deviation(parts)


def drift_values(image_metrics: Iterable[ImageMetrics]) -> dict[DriftKey, float]:
    """The values of one trigger. The parts in a frame share its light, its focus and its tray, so they count once."""
    values: dict[DriftKey, list[float]] = {}
    for each in image_metrics:
        for measure in _METRICS:
            values.setdefault((each.view, each.region, measure), []).append(getattr(each, measure))
    return {key: some[0] if len(some) == 1 else median(some) for key, some in values.items()}


def trimmed_mean(values: Iterable[float]) -> float:
    """The mean without the highest and the lowest fifth, which odd parts cannot move."""
    ordered = sorted(values)
    cut = int(_TRIMMED * len(ordered))
    return sum(ordered[cut : len(ordered) - cut]) / (len(ordered) - 2 * cut)


def trimmed_spread(values: Iterable[float]) -> float:
    """The standard error of `trimmed_mean` is this divided by the root of the count (Tukey and McLaughlin, 1963)."""
    ordered = sorted(values)
    cut = int(_TRIMMED * len(ordered))
    winsorised = [min(max(value, ordered[cut]), ordered[-1 - cut]) for value in ordered]
    mean = sum(winsorised) / len(winsorised)
    variance = sum((value - mean) ** 2 for value in winsorised) / max(1, len(winsorised) - 1)
    return math.sqrt(variance) / (1 - 2 * cut / len(ordered))
