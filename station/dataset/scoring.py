"""Figures and thresholds from the judgements of labelled images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from station.core.arrays import Array
from station.core.judgement import Judgement, Verdict
from station.dataset.masks import GOOD, Sample

_SCRAP_RATE = 0.05
_CLEAR_GAP = 0.1
_LOWEST, _NEUTRAL = 0.002, 0.5


@dataclass(frozen=True)
class Scored:
    sample: Sample
    judgement: Judgement

    @property
    def good(self) -> bool:
        return self.sample.label == GOOD


@dataclass(frozen=True)
class Thresholds:
    threshold: float = _NEUTRAL
    doubt: float | None = None


@dataclass(frozen=True)
class Figures:
    """Counts of images. A false reject is a good image that is not accepted, so it includes rework."""

    auroc: float | None
    defective: int
    escapes: int
    good: int
    false_rejects: int
    good_scrapped: int
    faults: int

    @classmethod
    def of(cls, scored: Sequence[Scored]) -> "Figures":
        good = [item.judgement.verdict for item in scored if item.good]
        bad = [item.judgement.verdict for item in scored if not item.good]
        return cls(
            auroc=auroc(_scores(scored, good=True), _scores(scored, good=False)) if good and bad else None,
            defective=len(bad),
            escapes=bad.count(Verdict.ACCEPT),
            good=len(good),
            false_rejects=len(good) - good.count(Verdict.ACCEPT),
            good_scrapped=good.count(Verdict.REJECT),
            faults=sum(item.judgement.reason.is_fault for item in scored),
        )


def auroc(good: Array, bad: Array) -> float:
    """The chance that a bad image outscores a good one, with ties counting half."""
    ordered = np.sort(good)
    beaten = np.searchsorted(ordered, bad, "left") + np.searchsorted(ordered, bad, "right")
    return float(beaten.sum() / (2 * len(good) * len(bad)))


def choose_thresholds(scored: Sequence[Scored], escape_rate: float) -> Thresholds:
    """Escapes come first: they alone set what is accepted.

    The good images that this costs go to rework as doubtful, up to the score that few good images reach.
    Where good and bad lie well apart, one threshold goes half way between them.
    """
    judged = [item for item in scored if not item.judgement.reason.is_fault]
    good, bad = _scores(judged, good=True), np.sort(_scores(judged, good=False))
    if not len(good) or not len(bad):
        return Thresholds()
    if bad[0] - good.max() > _CLEAR_GAP:
        return Thresholds(_rounded_down((bad[0] + good.max()) / 2))
    accept_below = _rounded_down(float(np.clip(bad[int(escape_rate * len(bad))], _LOWEST, _NEUTRAL)))
    reject_from = _rounded_down(min(float(np.quantile(good, 1 - _SCRAP_RATE)), 0.999))
    return Thresholds(reject_from, accept_below) if reject_from > accept_below else Thresholds(accept_below)


def _scores(scored: Sequence[Scored], *, good: bool) -> Array:
    """A fault is a reject, so it ranks above every score."""
    scores = [item.judgement.score for item in scored if item.good == good]
    return np.array([math.inf if score is None else score for score in scores])


def _rounded_down(score: float) -> float:
    return math.floor(score * 1000) / 1000
