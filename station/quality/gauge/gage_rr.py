"""Gage R&R by the ANOVA method of AIAG's Measurement Systems Analysis: how much a measurement varies on one part."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import harmonic_mean

import numpy as np

MIN_PARTS, MIN_REPEATS = 10, 20
_SIGNIFICANCE = 0.05
_STUDY_SIGMAS = 6

Cells = Sequence[Sequence[Sequence[float]]]
"""For each part and each appraiser, the values of at least two trials."""


@dataclass(frozen=True)
class GageRR:
    """The standard deviations that a study has found. With one appraiser, there is no `reproducibility`.

    `repeats` counts the values beyond the first of each part and appraiser. Repeatability is estimated from them.
    """

    repeatability: float
    reproducibility: float | None
    part_variation: float
    parts: int
    repeats: int

    @property
    def grr(self) -> float:
        return math.hypot(self.repeatability, self.reproducibility or 0)

    @property
    def share_of_variation(self) -> float | None:
        return self.grr / total if (total := math.hypot(self.grr, self.part_variation)) else None

    @property
    def distinct_categories(self) -> int | None:
        return max(1, int(1.41 * self.part_variation / self.grr)) if self.grr else None

    @property
    def is_sufficient(self) -> bool:
        return self.parts >= MIN_PARTS and self.repeats >= MIN_REPEATS

    def share_of_tolerance(self, width: float) -> float:
        return _STUDY_SIGMAS * self.grr / width


def cells_by_part(
    values: Mapping[str, Sequence[float | None]], appraisers: int
) -> dict[str, Sequence[Sequence[float]]]:
    """Divide each part's values among the appraisers, who took turns. None stands for a trial without a value.

    If a part was fed more or less often than the others, nobody knows who fed it when. So it is left out.
    """
    usual = Counter(map(len, values.values())).most_common(1)[0][0]
    cells: dict[str, Sequence[Sequence[float]]] = {}
    for part, own in values.items():
        trials, rest = divmod(len(own), appraisers)
        turns = [[v for v in own[n * trials : (n + 1) * trials] if v is not None] for n in range(appraisers)]
        if (appraisers == 1 or (len(own) == usual and not rest)) and min(map(len, turns)) > 1:
            cells[part] = turns
    return cells


def gage_rr(cells: Cells) -> GageRR:
    """Needs two parts. Unequal numbers of trials are handled by the method of unweighted means, so no value is lost."""
    from scipy.stats import f

    parts, appraisers = len(cells), len(cells[0])
    every = [np.array(cell) for part in cells for cell in part]
    trials, repeats = harmonic_mean([len(cell) for cell in every]), sum(len(cell) - 1 for cell in every)
    means = np.reshape([cell.mean() for cell in every], (parts, appraisers))
    within = sum(float((cell - cell[0]).var()) * len(cell) for cell in every) / repeats
    of_parts = trials * appraisers * float(means.mean(1).var(ddof=1))
    if appraisers == 1:
        return GageRR(math.sqrt(within), None, _sigma((of_parts - within) / trials), parts, repeats)

    of_appraisers = trials * parts * float(means.mean(0).var(ddof=1))
    freedom = (parts - 1) * (appraisers - 1)
    residuals = means - means.mean(0) - means.mean(1)[:, None] + means.mean()
    interaction = trials * float(np.square(residuals).sum()) / freedom
    if interaction <= within * f.isf(_SIGNIFICANCE, freedom, repeats):
        within = interaction = (within * repeats + interaction * freedom) / (repeats + freedom)
    appraiser = _sigma((of_appraisers - interaction) / (parts * trials))
    reproducibility = math.hypot(appraiser, _sigma((interaction - within) / trials))
    part_variation = _sigma((of_parts - interaction) / (appraisers * trials))
    return GageRR(math.sqrt(within), reproducibility, part_variation, parts, repeats)


def _sigma(variance: float) -> float:
    """An estimated variance can be negative by chance."""
    return math.sqrt(max(0, variance))
