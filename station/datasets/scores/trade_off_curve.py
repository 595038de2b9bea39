"""Lists the escapes and the false rejects that each useful threshold would give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from station.datasets.scores.confidence_bounds import Proportion
from station.datasets.scores.thresholds import ScoredImage, readable_score


@dataclass(frozen=True)
class TradeOffPoint:
    """Counts the images that are judged wrongly if scores under `threshold` are accepted."""

    threshold: float
    escapes: Proportion
    false_rejects: Proportion

    def meets(self, escape_rate: float, false_reject_rate: float) -> bool:
        return self.escapes.is_within(escape_rate) and self.false_rejects.is_within(false_reject_rate)

    def as_json(self) -> dict[str, object]:
        return {"threshold": self.threshold, "escapes": self.escapes.rate, "false_rejects": self.false_rejects.rate}


def trade_off(scored: Sequence[ScoredImage]) -> list[TradeOffPoint]:
    """Returns the points by rising threshold. It is empty unless good and defective images could be inspected.

    Each threshold is one that a recipe can hold. A point is left out if another one is better and nowhere worse.
    """
    inspected = [item for item in scored if not item.fault]
    good, bad = (np.sort([item.deciding_score for item in inspected if item.good == sort]) for sort in (True, False))
    if not len(good) or not len(bad):
        return []
    scores = np.unique(np.concatenate([[0, 1], good, bad]).clip(0, 1))
    # It is worth raising a threshold up to the next defective image, because that costs no escape.
    ends = np.union1d(np.searchsorted(scores, bad.clip(0, 1)), [len(scores) - 1]).clip(1)
    points: list[TradeOffPoint] = []
    for under, over in zip(scores[ends - 1].tolist(), scores[ends].tolist(), strict=True):
        limit = readable_score((under + over) / 2, over=under)
        escaped, accepted = int(np.searchsorted(bad, limit)), int(np.searchsorted(good, limit))
        if points and points[-1].false_rejects.count == len(good) - accepted:
            continue
        if points and points[-1].escapes.count == escaped:
            points.pop()
        points.append(TradeOffPoint(limit, Proportion(escaped, len(bad)), Proportion(len(good) - accepted, len(good))))
    return points
