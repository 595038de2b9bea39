"""What a count of mistakes shows about the rate on parts to come."""

import math
from dataclasses import dataclass

import numpy as np

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Proportion:
    count: int
    total: int

    def __str__(self) -> str:
        return f"{self.count:,} of {self.total:,} ({self.count / self.total:.1%})" if self.total else "none to count"

    @property
    def rate(self) -> float | None:
        return self.count / self.total if self.total else None

    @property
    def bound(self) -> float:
        """The exact one-sided upper bound (Clopper and Pearson), for trials that are independent."""
        return _upper(self.count, self.total, 1 - CONFIDENCE)

    @property
    def interval(self) -> tuple[float, float]:
        """The same, two-sided."""
        tail = (1 - CONFIDENCE) / 2
        return 1 - _upper(self.total - self.count, self.total, tail), _upper(self.count, self.total, tail)


def parts_needed(rate: float, misses: int = 0) -> int | None:
    """How many parts it takes, with so many misses among them, to show that the true rate is under `rate`."""
    if rate <= 0:
        return None
    low, high = misses, math.ceil(3 * (misses + 1) / rate)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _rules_out(rate, misses, middle) else (middle, high)
    return high


def _upper(count: int, total: int, tail: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(32 if count < total else 0):
        middle = (low + high) / 2
        low, high = (low, middle) if _rules_out(middle, count, total, tail) else (middle, high)
    return high


def _rules_out(rate: float, count: int, total: int, tail: float = 1 - CONFIDENCE) -> bool:
    """Whether so few would be too unlikely at that rate."""
    k = np.arange(count + 1)
    ways = np.concatenate([[0], np.cumsum(np.log((total - k[:-1]) / k[1:]))])
    return bool(np.exp(ways + k * math.log(rate) + (total - k) * math.log1p(-rate)).sum() <= tail)
