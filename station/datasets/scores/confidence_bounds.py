"""Computes what a count of errors shows about the true rate on future parts."""

import math
from bisect import bisect_left
from dataclasses import dataclass

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Proportion:
    """Holds a count out of a total, and gives its exact (Clopper-Pearson) bounds. The trials must be independent."""

    count: int
    total: int

    def __str__(self) -> str:
        return f"{self.count:,} of {self.total:,} ({self.count / self.total:.1%})" if self.total else "none to count"

    @property
    def rate(self) -> float | None:
        return self.count / self.total if self.total else None

    def is_within(self, rate: float) -> bool:
        """Returns whether the count is at most this share of the total. With nothing to count, it is."""
        return self.count <= rate * self.total + 1e-9

    @property
    def bound(self) -> float:
        """Returns the one-sided upper bound."""
        return _upper_bound(self.count, self.total, CONFIDENCE)

    @property
    def interval(self) -> tuple[float, float]:
        """Returns the two-sided interval."""
        level = (1 + CONFIDENCE) / 2
        return 1 - _upper_bound(self.total - self.count, self.total, level), _upper_bound(self.count, self.total, level)


def parts_needed(rate: float, misses: int = 0) -> int | None:
    """Returns how many parts it takes, with so many misses among them, to show that the true rate is under `rate`."""
    if rate <= 0:
        return None
    totals = range(math.ceil(3 * (misses + 1) / rate))
    return bisect_left(totals, True, misses + 1, key=lambda total: Proportion(misses, total).bound <= rate)


def _upper_bound(count: int, total: int, level: float) -> float:
    # scipy is slow to import, and the line's process must never load it.
    from scipy.special import betaincinv

    return float(betaincinv(count + 1, total - count, level)) if count < total else 1.0
