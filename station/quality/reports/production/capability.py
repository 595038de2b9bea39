"""Process capability: how the spread of a measurement compares with its tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from station.domain import Array

D2 = 1.128
"""The mean difference of two values from a normal distribution, in standard deviations."""
MIN_VALUES = 30


@dataclass(frozen=True)
class Spread:
    """`within` is the short-term standard deviation, from one part to the next. `overall` also includes any drift."""

    mean: float
    within: float | None
    overall: float | None

    @classmethod
    def of(cls, runs: Sequence[Array]) -> "Spread":
        """Each run holds the values of parts that followed each other. At least one run must have a value."""
        values, ranges = np.concatenate(runs), np.abs(np.concatenate([np.diff(run) for run in runs]))
        within = float(ranges.mean()) / D2 if ranges.size else None
        return cls(float(values.mean()), within, float((values - values[0]).std(ddof=1)) if values.size > 1 else None)


def capability(mean: float, sigma: float | None, low: float | None, high: float) -> tuple[float | None, float | None]:
    """Cp and Cpk for the short-term `sigma`, or Pp and Ppk for the overall one. One limit gives only the second."""
    if not sigma or low == high:
        return None, None
    if low is None:
        return None, (high - mean) / (3 * sigma)
    return (high - low) / (6 * sigma), min(high - mean, mean - low) / (3 * sigma)
