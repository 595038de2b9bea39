"""Computes how well a recipe tells good images from defective ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from station.datasets.scores.confidence_bounds import Proportion
from station.datasets.scores.thresholds import FALSE_REJECT_RATE, ScoredImage, scores_of
from station.domain import Array, Verdict


@dataclass(frozen=True)
class ErrorCount:
    """Counts one kind of error by images and by parts. A part counts as an error if any of its images does."""

    images: Proportion
    parts: Proportion

    @classmethod
    def among(cls, scored: Sequence[ScoredImage], wrong: Callable[[ScoredImage], bool]) -> "ErrorCount":
        missed = [item.part for item in scored if wrong(item)]
        return cls(
            Proportion(len(missed), len(scored)), Proportion(len(set(missed)), len({item.part for item in scored}))
        )

    def as_json(self) -> dict[str, object]:
        return {
            "count": self.images.count,
            "of": self.images.total,
            "rate": self.images.rate,
            "parts": self.parts.count,
            "of_parts": self.parts.total,
            "bound": self.parts.bound if self.parts.total else None,
        }


@dataclass(frozen=True)
class VerdictErrors:
    """Counts the escapes (defective images accepted) and the false rejects (good ones sent to reject or rework).

    Faults are not counted at all, because an image that is too dark to inspect shows nothing about the model.
    """

    escapes: ErrorCount
    false_rejects: ErrorCount

    @classmethod
    def of(
        cls, scored: Sequence[ScoredImage], accepted: Callable[[ScoredImage], bool] = lambda item: item.accepted
    ) -> "VerdictErrors":
        inspected = [item for item in scored if not item.fault]
        return cls(
            ErrorCount.among([item for item in inspected if not item.good], accepted),
            ErrorCount.among([item for item in inspected if item.good], lambda item: not accepted(item)),
        )

    def as_json(self) -> dict[str, object]:
        return {"escapes": self.escapes.as_json(), "false_rejects": self.false_rejects.as_json()}


@dataclass(frozen=True)
class RankingMetrics:
    """Describes what the scores allow at any threshold, in shares of images. Faults rank as the most defective."""

    auroc: float
    escapes_at_5_percent_false_rejects: float
    false_rejects_at_no_escapes: float

    @classmethod
    def of(cls, scored: Sequence[ScoredImage]) -> "RankingMetrics | None":
        good, bad = scores_of(scored, good=True), scores_of(scored, good=False)
        if not len(good) or not len(bad):
            return None
        highest_accepted = good[-1 - int(FALSE_REJECT_RATE * len(good) + 1e-9)]
        return cls(auroc(good, bad), float(np.mean(bad <= highest_accepted)), float(np.mean(good >= bad[0])))


@dataclass(frozen=True)
class VerdictMetrics:
    """Holds all the counts and rates for one set of inspected images."""

    good: int
    defective: int
    parts: int
    faults: int
    good_faults: int
    good_scrapped: int
    outcome: VerdictErrors
    ranking: RankingMetrics | None

    @classmethod
    def of(cls, scored: Sequence[ScoredImage]) -> "VerdictMetrics":
        good = [item for item in scored if item.good]
        return cls(
            good=len(good),
            defective=len(scored) - len(good),
            parts=len({item.part for item in scored}),
            faults=sum(item.fault for item in scored),
            good_faults=sum(item.fault for item in good),
            good_scrapped=sum(item.result.verdict == Verdict.REJECT and not item.fault for item in good),
            outcome=VerdictErrors.of(scored),
            ranking=RankingMetrics.of(scored),
        )

    @property
    def images(self) -> int:
        return self.good + self.defective

    def as_json(self) -> dict[str, object]:
        counts = {name: value for name, value in vars(self).items() if name not in ("outcome", "ranking")}
        ranking = vars(self.ranking) if self.ranking else dict.fromkeys(RankingMetrics.__annotations__)
        return {"images": self.images, **counts, **ranking, **self.outcome.as_json()}


def auroc(good: Array, bad: Array) -> float:
    """Returns the chance that a defective image scores higher than a good one. Ties count half."""
    ordered = np.sort(good)
    beaten = np.searchsorted(ordered, bad, "left") + np.searchsorted(ordered, bad, "right")
    return float(beaten.sum() / (2 * len(good) * len(bad)))
