"""Drift limits: how far a released recipe's pictures may move from those that it was released on."""

import math
from collections.abc import Iterable
from typing import Literal

from station.config.yaml_file import Section

DriftMetric = Literal["brightness", "sharpness", "x", "y"]

DRIFT_WARNING_SHARE = 0.5
MAX_DRIFT_WINDOW = 400
_TRIMMED = 0.2
_ERRORS_OF_WINDOW, _ERRORS_OF_NOMINAL = 5, 4
"""In standard errors. The window is tested again at every part, and so has more chances to stray."""


class DriftLimit(Section):
    """For one measure of one region. `low` and `high` bound its level over many parts; None leaves a side open.

    `nominal` and `spread` come from `parts` typical parts. `odd` is how far any one part lay from nominal.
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

    def room(self, deviation: float) -> float:
        """From nominal to the limit, on that deviation's side."""
        limit = self.low if deviation < 0 else self.high
        return math.inf if limit is None else max(abs(limit - self.nominal), 1e-9)

    def room_for_one(self, deviation: float) -> float:
        """How far a single part may lie from nominal: as far as the release's furthest part would at the limit.

        A few parts say little about how far the next may lie, so it is at least 2 spreads, and 5 for 10 parts or fewer.
        """
        spreads = 2 + 30 / max(self.parts, 10)
        return self.room(deviation) + max(self.odd, spreads * self.spread)

    def chance(self, parts: int) -> float:
        """How far from nominal the level of so many steady parts may lie by chance alone."""
        return self.spread * math.sqrt(_ERRORS_OF_WINDOW**2 / parts + _ERRORS_OF_NOMINAL**2 / self.parts)

    def beyond_chance(self, parts: int = MAX_DRIFT_WINDOW) -> float:
        """The least that a stop needs, with room for its warning before it."""
        return 1.25 * self.chance(parts)


def trimmed_mean(values: Iterable[float]) -> float:
    """The mean without the highest and the lowest fifth, which odd parts cannot move."""
    ordered = sorted(values)
    cut = int(_TRIMMED * len(ordered))
    return sum(ordered[cut : len(ordered) - cut]) / (len(ordered) - 2 * cut)


def trimmed_spread(values: Iterable[float]) -> float:
    """The standard error of `level_of` is this over the root of the count (Tukey and McLaughlin, 1963)."""
    ordered = sorted(values)
    cut = int(_TRIMMED * len(ordered))
    drawn_in = [min(max(value, ordered[cut]), ordered[-1 - cut]) for value in ordered]
    mean = sum(drawn_in) / len(drawn_in)
    variance = sum((value - mean) ** 2 for value in drawn_in) / max(1, len(drawn_in) - 1)
    return math.sqrt(variance) / (1 - 2 * cut / len(ordered))
