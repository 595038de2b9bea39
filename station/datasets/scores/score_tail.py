"""Estimates from a sample of scores how high the scores of new parts will reach."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from station.domain import Array

_SATURATED = 1e-8
_TAIL_SHARE, _LEAST_IN_TAIL = 0.2, 5
_ONE_SIGMA_SHARE = 0.16
_SPREAD_PER_SIGMA = 0.65
"""Between that of a normal distribution and that of the highest of many values, as an image's score is."""
_LOWEST_RATE = 0.001
_ROUNDING = 1e-9


def to_logit(scores: Sequence[float]) -> Array:
    """Scores crowd together near 0 and 1. Distances between their logits can be compared everywhere."""
    clipped = np.clip(np.array(scores, float), _SATURATED, 1 - _SATURATED)
    return np.asarray(np.log(clipped) - np.log1p(-clipped))


def from_logit(logit: float) -> float:
    return float(np.exp(-np.logaddexp(0, -logit)))


@dataclass(frozen=True, eq=False)
class ScoreTail:
    """Holds the logits of images in falling order, each with the number of its part."""

    values: Array
    part_numbers: Array

    @classmethod
    def of(cls, values: Array, parts: Sequence[str]) -> "ScoreTail":
        order = np.argsort(-values, kind="stable")
        return cls(values[order], np.unique(parts, return_inverse=True)[1][order])

    @cached_property
    def parts(self) -> int:
        return len(np.unique(self.part_numbers))

    @cached_property
    def spread(self) -> float:
        """How far the highest values lie apart. Over this distance, the share of higher values falls to 37%."""
        share = min(max(_TAIL_SHARE, _LEAST_IN_TAIL / self.parts), 0.7)
        start = self.observed_limit(share)
        # Medians and quantiles are not moved by a few parts with a wrong label.
        excess = self.values[self.values > start] - start
        in_tail = float(np.median(excess)) / math.log(2) if len(excess) else 0.0
        # The tail holds few values, so the standard deviation of all values steadies the estimate.
        deviation = (self.observed_limit(_ONE_SIGMA_SHARE) - self.observed_limit(1 - _ONE_SIGMA_SHARE)) / 2
        return (in_tail + _SPREAD_PER_SIGMA * deviation) / 2

    def share_from(self, limit: float) -> float:
        return float(self._weights[self.values >= limit].sum())

    def observed_limit(self, rate: float) -> float:
        """Returns the lowest value that at most this share of the images exceed."""
        exceeding = np.searchsorted(np.cumsum(self._weights), rate + _ROUNDING, "right")
        return float(self.values[min(int(exceeding), len(self.values) - 1)])

    def expected_limit(self, rate: float) -> float:
        """Returns the value that this share of new parts is expected to exceed, but at most the highest value.

        It allows for one more part that exceeds the limit (conformal risk control).
        """
        return self.observed_limit((rate * (self.parts + 1) - 1) / self.parts)

    def limit(self, rate: float, confidence: float, least_spread: float = 0) -> float:
        """Returns a value that, with this confidence, at most this share of new parts exceed.

        It extends an exponential tail from each of three neighbouring parts and takes the median, so that no single
        part decides. With few parts, the result lies over the highest value.
        """
        # scipy is slow to import, and the line's process must never load it.
        from scipy.special import betaincinv

        counts = (max(0, int(rate * self.parts) - 1) + np.arange(3)).clip(max=self.parts - 1)
        starts = [self.observed_limit(count / self.parts) for count in counts]
        shares = betaincinv(counts + 1, self.parts - counts, confidence)
        return float(np.median(starts + max(self.spread, least_spread) * np.log(shares / max(rate, _LOWEST_RATE))))

    def plausible_limit(self, rate: float) -> float:
        """Returns where the limit would lie if the tail were twice as wide as the highest fifth of the values shows."""
        return self.observed_limit(_TAIL_SHARE) + 2 * self.spread * max(
            1, math.log(_TAIL_SHARE / max(rate, _LOWEST_RATE))
        )

    def without_worst_part(self) -> "ScoreTail":
        others = self.part_numbers != self.part_numbers[0]
        return ScoreTail(self.values[others], self.part_numbers[others])

    @cached_property
    def _weights(self) -> Array:
        """Images weigh the same, except that a part with many images weighs no more than the average part."""
        images = np.bincount(self.part_numbers)[self.part_numbers]
        weights = np.minimum(1, len(self.values) / self.parts / images)
        return np.asarray(weights / weights.sum())
