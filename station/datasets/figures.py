"""How well good and defective images were told apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from station.datasets.bounds import Share
from station.datasets.scoring import FALSE_REJECT_RATE, Scored, scores_of
from station.domain.arrays import Array
from station.domain.result import Verdict


@dataclass(frozen=True)
class Mistakes:
    """Among images of one sort. A part counts once, and as a mistake if any one of those images was."""

    images: Share
    parts: Share

    @classmethod
    def among(cls, scored: Sequence[Scored], wrong: Callable[[Scored], bool]) -> "Mistakes":
        missed = [item.part for item in scored if wrong(item)]
        return cls(Share(len(missed), len(scored)), Share(len(set(missed)), len({item.part for item in scored})))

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
class Outcome:
    """An escape is a defective image accepted; a false reject is a good one sent to reject or rework.

    Faults are in neither count nor total: a picture too dark to judge shows nothing about the model.
    """

    escapes: Mistakes
    false_rejects: Mistakes

    @classmethod
    def of(cls, scored: Sequence[Scored], accepted: Callable[[Scored], bool] = lambda item: item.accepted) -> "Outcome":
        judged = [item for item in scored if not item.fault]
        return cls(
            Mistakes.among([item for item in judged if not item.good], accepted),
            Mistakes.among([item for item in judged if item.good], lambda item: not accepted(item)),
        )

    @classmethod
    def accepting_under(cls, limit: float, scored: Sequence[Scored]) -> "Outcome":
        return cls.of(scored, lambda item: item.score < limit)

    def as_json(self) -> dict[str, object]:
        return {"escapes": self.escapes.as_json(), "false_rejects": self.false_rejects.as_json()}


@dataclass(frozen=True)
class Ranking:
    """What the scores allow at any threshold, as shares of images. Faults rank worst."""

    auroc: float
    escapes_at_5_percent_false_rejects: float
    false_rejects_at_no_escapes: float

    @classmethod
    def of(cls, scored: Sequence[Scored]) -> "Ranking | None":
        good, bad = scores_of(scored, good=True), scores_of(scored, good=False)
        if not len(good) or not len(bad):
            return None
        highest_accepted = good[-1 - int(FALSE_REJECT_RATE * len(good) + 1e-9)]
        return cls(auroc(good, bad), float(np.mean(bad <= highest_accepted)), float(np.mean(good >= bad[0])))


@dataclass(frozen=True)
class Figures:
    good: int
    defective: int
    parts: int
    faults: int
    good_faults: int
    good_scrapped: int
    outcome: Outcome
    ranking: Ranking | None

    @classmethod
    def of(cls, scored: Sequence[Scored]) -> "Figures":
        good = [item for item in scored if item.good]
        return cls(
            good=len(good),
            defective=len(scored) - len(good),
            parts=len({item.part for item in scored}),
            faults=sum(item.fault for item in scored),
            good_faults=sum(item.fault for item in good),
            good_scrapped=sum(item.result.verdict == Verdict.REJECT and not item.fault for item in good),
            outcome=Outcome.of(scored),
            ranking=Ranking.of(scored),
        )

    @property
    def images(self) -> int:
        return self.good + self.defective

    def as_json(self) -> dict[str, object]:
        counts = {name: value for name, value in vars(self).items() if name not in ("outcome", "ranking")}
        ranking = vars(self.ranking) if self.ranking else dict.fromkeys(Ranking.__annotations__)
        return {"images": self.images, **counts, **ranking, **self.outcome.as_json()}


def auroc(good: Array, bad: Array) -> float:
    """The chance that a bad image outscores a good one, with ties counting half."""
    ordered = np.sort(good)
    beaten = np.searchsorted(ordered, bad, "left") + np.searchsorted(ordered, bad, "right")
    return float(beaten.sum() / (2 * len(good) * len(bad)))
