"""Chooses a region's thresholds from the scores of labelled images."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from station.datasets.sample import Sample
from station.domain import Array, InspectionResult, Verdict

FALSE_REJECT_RATE = 0.05
NEUTRAL_THRESHOLD = 0.5
_LOWEST, _HIGHEST = 0.001, 0.9999999


@dataclass(frozen=True)
class ScoredImage:
    """Pairs a labelled image with its inspection result."""

    sample: Sample
    result: InspectionResult

    @property
    def good(self) -> bool:
        return self.sample.good

    @property
    def part(self) -> str:
        return part_key(self.sample)

    @property
    def fault(self) -> bool:
        return self.result.reason.is_fault

    @property
    def accepted(self) -> bool:
        return self.result.verdict == Verdict.ACCEPT

    @property
    def score(self) -> float:
        """A fault is a reject, so it ranks above every score."""
        return math.inf if self.result.score is None else self.result.score


@dataclass(frozen=True)
class Thresholds:
    """Holds a region's two score limits. A score from `doubt` on is rework, and from `threshold` on a defect."""

    threshold: float = NEUTRAL_THRESHOLD
    doubt: float | None = None

    @property
    def accept_below(self) -> float:
        return self.doubt or self.threshold


def part_key(sample: Sample) -> str:
    return sample.digest if sample.part is None else sample.part


def scores_of(scored: Sequence[ScoredImage], *, good: bool) -> Array:
    """Returns the scores of the good or of the defective images, in rising order."""
    return np.sort(np.array([item.score for item in scored if item.good == good], float))


def choose_thresholds(
    scored: Sequence[ScoredImage], escape_rate: float, false_reject_rate: float = FALSE_REJECT_RATE
) -> Thresholds:
    """Chooses the thresholds so that the escape rate holds first, and the false reject rate second.

    Good images that score above the limit for accepting go to rework, up to the score that few good images reach.
    Without any scores, everything that the model responds to goes to rework.
    """
    inspected = sorted((item for item in scored if not item.fault), key=lambda item: item.score)
    good, bad = [item for item in inspected if item.good], [item for item in inspected if not item.good]
    if not good and not bad:
        return Thresholds(NEUTRAL_THRESHOLD, _LOWEST)
    if not good:
        ceiling = _conformal_limit(bad, escape_rate)
        return Thresholds(_at_most(min(NEUTRAL_THRESHOLD, bad[0].score / 2 if ceiling is None else ceiling)))
    usual = _conformal_limit(good[::-1], false_reject_rate)
    reject_from = _just_over(good[-1].score if usual is None else usual)
    if not bad:
        return Thresholds(reject_from)
    accept_below = _limit_with_fewest_errors(inspected, _conformal_limit(bad, escape_rate) or bad[0].score)
    return Thresholds(reject_from, accept_below) if reject_from > accept_below else Thresholds(accept_below)


def _conformal_limit(ordered: Sequence[ScoredImage], rate: float) -> float | None:
    """Returns the score before which images may be lost, so that a new part's expected loss is within the rate.

    Each part weighs the same, however many images show it, and one more part is assumed lost (conformal risk control).
    It returns None if there are too few parts for that, even without a loss.
    """
    images = Counter(item.part for item in ordered)
    allowed = rate * (len(images) + 1) - 1 + 1e-9
    if allowed < 0:
        return None
    lost = np.cumsum([1 / images[item.part] for item in ordered])
    return ordered[min(int(np.searchsorted(lost, allowed, "right")), len(ordered) - 1)].score


def _limit_with_fewest_errors(inspected: Sequence[ScoredImage], ceiling: float) -> float:
    """The escape rate is a limit, not an aim: go lower where that saves more escapes than it costs good images."""
    good, bad = scores_of(inspected, good=True), scores_of(inspected, good=False)
    limits = bad[bad <= ceiling]
    good_accepted = np.searchsorted(good, limits)
    best = int(np.argmin(np.searchsorted(bad, limits) / len(bad) - good_accepted / len(good)))
    under = good[good_accepted[best] - 1] if good_accepted[best] else 0.0
    return _at_most((under + limits[best]) / 2, over=under)


def _at_most(score: float, over: float | None = None) -> float:
    """Rounds down to a figure that a person can read, with more digits where scores lie close together."""
    over = score - min(score, 1 - score) / 10 if over is None else (over + score) / 2
    rounded = (math.floor(score * 10**digits) / 10**digits for digits in range(3, 10))
    return float(np.clip(next((value for value in rounded if over < value <= score), score), _LOWEST, _HIGHEST))


def _just_over(score: float) -> float:
    return _at_most(score + min(score, 1 - score) / 100, over=score)
