"""Laney's p' chart: a p chart whose limits also allow for the variation between subgroups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Literal

from station.quality.reports.production.capability import D2

Basis = Literal["established", "provisional", "too_few_subgroups", "too_few_parts"]

_SIGMAS = 3
_ESTABLISHED_SUBGROUPS = 20
# Below this many expected in a subgroup, a single part would be out of control.
_LEAST_EXPECTED = 0.5
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ControlPoint:
    """One subgroup's rate, with its lower and upper control limit."""

    rate: float
    limits: tuple[float, float] | None

    @property
    def is_out(self) -> bool:
        return self.limits is not None and not self.limits[0] - _ROUNDING <= self.rate <= self.limits[1] + _ROUNDING


@dataclass(frozen=True)
class LaneyChart:
    """The values of a p' chart. An empty subgroup has no point. Without limits, `basis` says why there are none."""

    centre: float
    sigma_z: float | None
    basis: Basis
    points: Sequence[ControlPoint | None]


def p_prime(subgroups: Sequence[tuple[int, int]]) -> LaneyChart:
    """Each subgroup is given as its failures and its size, in the order of time. At least one must have parts."""
    filled = [(failed, size) for failed, size in subgroups if size]
    failures, parts = map(sum, zip(*filled, strict=True))
    centre, sigma_z = failures / parts, None

    def sigma(size: int) -> float:
        return math.sqrt(centre * (1 - centre) / size)

    def point(failed: int, size: int) -> ControlPoint:
        if sigma_z is None:
            return ControlPoint(failed / size, None)
        reach = _SIGMAS * sigma_z * sigma(size)
        return ControlPoint(failed / size, (max(0, centre - reach), min(1, centre + reach)))

    basis = _basis(len(filled), min(failures, parts - failures))
    if basis in ("established", "provisional"):
        scores = [(failed / size - centre) / sigma(size) for failed, size in filled]
        sigma_z = fmean(abs(later - earlier) for earlier, later in pairwise(scores)) / D2
    return LaneyChart(centre, sigma_z, basis, [point(*subgroup) if subgroup[1] else None for subgroup in subgroups])


def _basis(subgroups: int, rarer: int) -> Basis:
    if subgroups < 2:
        return "too_few_subgroups"
    if rarer < _LEAST_EXPECTED * subgroups:
        return "too_few_parts"
    return "established" if subgroups >= _ESTABLISHED_SUBGROUPS else "provisional"
