"""Chooses a region's thresholds from the scores of labelled images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from station.datasets.sample import Sample
from station.datasets.scores.score_tail import ScoreTail, from_logit, to_logit
from station.domain import Array, InspectionResult, Reason, Verdict

ESCAPE_RATE = 0.02
FALSE_REJECT_RATE = 0.05
NEUTRAL_THRESHOLD = 0.5
_LOWEST, _HIGHEST = 0.001, 0.9999999
_CONFIDENCE = 0.8
_LEAST_CONFIDENCE = 0.65
"""For the margin over the good scores, where too few defective parts show what it costs in escapes."""
_SHARE_OF_GAP = 0.4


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

    @property
    def deciding_score(self) -> float:
        """The score to compare with a threshold. No threshold accepts an image that the appearance check stops."""
        return math.inf if self.result.reason == Reason.APPEARANCE else self.score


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
    scored: Sequence[ScoredImage], escape_rate: float = ESCAPE_RATE, false_reject_rate: float = FALSE_REJECT_RATE
) -> Thresholds:
    """Chooses thresholds that should meet both aims on new parts. If none can, the aim for escapes comes first.

    A good part that goes to rework counts as a false reject. docs/reference/statistics.md explains the method.
    """
    inspected = [item for item in scored if not item.fault]
    good, bad = ([item for item in inspected if item.good == sort] for sort in (True, False))
    if not good and not bad:
        return Thresholds(NEUTRAL_THRESHOLD, _LOWEST)
    if not good:
        return Thresholds(readable_score(min(NEUTRAL_THRESHOLD, min(item.score for item in bad) / 2)))
    high = ScoreTail.of(to_logit([item.score for item in good]), [item.part for item in good])
    usual = high.limit(false_reject_rate, _LEAST_CONFIDENCE)
    if not bad:
        # A few good parts that score like defects must not lift the threshold over the real defects.
        return Thresholds(_just_over(min(usual, high.plausible_limit(false_reject_rate))))
    # The sign is changed, so that the mistakes are at the high end for both sorts of part.
    low = ScoreTail.of(-to_logit([item.score for item in bad]), [item.part for item in bad])
    if (limit := _limit_for_both_aims(high, low, escape_rate, false_reject_rate)) is not None:
        return Thresholds(limit)
    limit = _limit_for_escapes_first(high, low, escape_rate, false_reject_rate)
    reject_from = _just_over(usual)
    return Thresholds(reject_from, limit) if reject_from > limit else Thresholds(limit)


def _limit_for_both_aims(good: ScoreTail, bad: ScoreTail, escape_rate: float, false_reject_rate: float) -> float | None:
    """Returns None if no limit meets both aims on these parts."""
    floor, ceiling = good.observed_limit(false_reject_rate), -bad.observed_limit(escape_rate)
    if floor >= ceiling:
        return None
    above = max(0, good.limit(false_reject_rate, _CONFIDENCE) - floor)
    below = max(0, ceiling + bad.limit(escape_rate, _CONFIDENCE, least_spread=good.spread))
    # Few defective parts call for a very wide margin. It must not take all of the room that the good parts need.
    needed = min(good.limit(false_reject_rate, _LEAST_CONFIDENCE) - floor, (ceiling - floor) / 2)
    return _between(floor, ceiling, above, below, needed)


def _limit_for_escapes_first(good: ScoreTail, bad: ScoreTail, escape_rate: float, false_reject_rate: float) -> float:
    """Meets the aim for escapes, unless that stops many good parts for the sake of one defective part."""
    ceiling = -bad.expected_limit(escape_rate)
    if bad.parts > 2:
        others = bad.without_worst_part()
        stopped_for_others = good.share_from(-others.expected_limit(escape_rate))
        affordable = max(2 * false_reject_rate, 2 * stopped_for_others, 1 / bad.parts)
        if good.share_from(ceiling) > affordable + 1e-9:
            if (limit := _limit_for_both_aims(good, others, escape_rate, false_reject_rate)) is not None:
                return min(limit, _just_over(good.limit(false_reject_rate, _CONFIDENCE)))
            ceiling = min(good.observed_limit(1 / bad.parts), -others.expected_limit(escape_rate))
    # Down to the next good score, a lower limit stops no further good image.
    floor = float(good.values[good.values < ceiling].max(initial=-math.inf))
    if math.isinf(floor):
        return readable_score(from_logit(ceiling - good.spread))
    return _between(floor, ceiling, good.spread, max(good.spread, bad.spread))


def _between(floor: float, ceiling: float, above: float, below: float, least_step: float = 0) -> float:
    """Returns a score that keeps the margin `above` the floor and the margin `below` the ceiling, if there is room.

    Otherwise both margins shrink alike. Spare room is shared in favour of fewer escapes.
    """
    gap, margins = ceiling - floor, above + below
    step = above + _SHARE_OF_GAP * (gap - margins) if gap >= margins else gap * above / margins
    step = min(max(step, least_step, gap / 100), gap * 0.9)
    return readable_score(from_logit(floor + step), over=from_logit(floor + 0.9 * step))


def readable_score(score: float, over: float | None = None) -> float:
    """Rounds down to a figure that a person can read, with more digits where scores lie close together."""
    over = score - min(score, 1 - score) / 10 if over is None else over
    rounded = (math.floor(score * 10**digits) / 10**digits for digits in range(3, 10))
    return float(np.clip(next((value for value in rounded if over < value <= score), score), _LOWEST, _HIGHEST))


def _just_over(logit: float) -> float:
    return readable_score(from_logit(logit + 0.01), over=from_logit(logit + 0.001))
