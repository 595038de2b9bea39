"""The statistics of a gauge study: what repeated presentations of known parts show about one recipe version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from statistics import fmean
from typing import Literal

from station.datasets.scores import Proportion
from station.domain import Measurement
from station.quality.gauge.kappa import cohen, fleiss

Band = Literal["acceptable", "marginal", "unacceptable"]
Conclusion = Band | Literal["inconclusive"]
BANDS: tuple[Band, ...] = ("acceptable", "marginal", "unacceptable")
VERDICTS = ("accept", "reject", "rework")
# With 29 parts all right, an effectiveness of 90% is just shown.
MIN_PARTS, MIN_OF_EACH, MIN_TRIALS = 30, 10, 2
MAX_FAULT_SHARE = 0.05


@dataclass(frozen=True)
class GaugeLimits:
    """The values up to which a statistic is acceptable, and marginal."""

    acceptable: float
    marginal: float

    @property
    def more_is_better(self) -> bool:
        return self.acceptable > self.marginal

    def band(self, value: float) -> Band:
        sign, value = 1 if self.more_is_better else -1, round(value, 9)
        return BANDS[sum(sign * value < sign * limit for limit in (self.acceptable, self.marginal))]


EFFECTIVENESS, KAPPA = GaugeLimits(0.9, 0.8), GaugeLimits(0.75, 0.4)
MISS_RATE, FALSE_ALARMS = GaugeLimits(0.02, 0.05), GaugeLimits(0.05, 0.1)


@dataclass(frozen=True)
class GaugeTrial:
    """One presentation of a part. `verdict` is None if the station had a fault. `reason` is a reason's slug.

    Each of the `measurements` comes with the name of its position, if a whole tray was presented.
    """

    verdict: str | None
    reason: str
    time: datetime
    recipe: str
    version: str
    record: int | None = None
    measurements: tuple[tuple[str, Measurement], ...] = ()


@dataclass(frozen=True)
class ReferencePart:
    """A part whose true verdict, the `reference`, is known. It is empty if only the measurements are studied."""

    name: str
    reference: str
    trials: tuple[GaugeTrial, ...] = ()

    @cached_property
    def verdicts(self) -> list[str]:
        return [trial.verdict for trial in self.trials if trial.verdict]

    @property
    def faults(self) -> int:
        return len(self.trials) - len(self.verdicts)

    @property
    def wrong(self) -> int:
        return len(self.verdicts) - self.verdicts.count(self.reference)

    @property
    def wrong_side(self) -> int:
        """Misses of a bad part, or false alarms on a good one."""
        return self.wrong if self.reference == "accept" else self.verdicts.count("accept")

    def error_of(self, trial: GaugeTrial) -> str | None:
        if trial.verdict in (None, self.reference):
            return None
        return "false_alarm" if self.reference == "accept" else "miss" if trial.verdict == "accept" else "wrong_bin"


@dataclass(frozen=True)
class GaugeStatistic:
    """One figure of a study. With `limits` it counts towards the conclusion, and with a `share` it has an interval."""

    name: str
    value: float | None
    share: Proportion | None = None
    limits: GaugeLimits | None = None

    @classmethod
    def counted(cls, name: str, count: int, total: int, limits: GaugeLimits | None = None) -> "GaugeStatistic":
        share = Proportion(count, total)
        return cls(name, share.rate, share if total else None, limits)

    @property
    def band(self) -> Band | None:
        return self.limits.band(self.value) if self.limits and self.value is not None else None

    @property
    def is_shown_unacceptable(self) -> bool:
        """Whether it is unacceptable even at the better end of its confidence interval."""
        if not (self.limits and self.share):
            return False
        return self.limits.band(self.share.interval[self.limits.more_is_better]) == "unacceptable"


@dataclass(frozen=True)
class GaugeStudy:
    """The statistics and the conclusion for these parts. A fault counts as neither a catch nor a false alarm."""

    parts: Sequence[ReferencePart]

    @cached_property
    def inspected(self) -> list[ReferencePart]:
        return [part for part in self.parts if part.verdicts]

    @property
    def good(self) -> list[ReferencePart]:
        return [part for part in self.inspected if part.reference == "accept"]

    @property
    def bad(self) -> list[ReferencePart]:
        return [part for part in self.inspected if part.reference != "accept"]

    @property
    def faults(self) -> Proportion:
        return Proportion(sum(part.faults for part in self.parts), sum(len(part.trials) for part in self.parts))

    @property
    def is_balanced(self) -> bool:
        return len({len(part.verdicts) for part in self.inspected}) < 2

    @cached_property
    def measures(self) -> list[GaugeStatistic]:
        return [*self._effectiveness(), *self._errors(), *self._agreement()]

    @cached_property
    def shortfalls(self) -> list[str]:
        """The reasons why the study cannot reach a conclusion."""
        lacks = {
            "no_bad_parts": not self.bad,
            "no_good_parts": not self.good,
            "too_few_parts": len(self.inspected) < MIN_PARTS or min(len(self.good), len(self.bad)) < MIN_OF_EACH,
            "never_presented": any(not part.trials for part in self.parts),
            "too_few_trials": any(part.trials and len(part.verdicts) < MIN_TRIALS for part in self.parts),
            "too_many_faults": (self.faults.rate or 0) > MAX_FAULT_SHARE,
        }
        return [name for name, is_lacking in lacks.items() if is_lacking]

    @property
    def conclusion(self) -> Conclusion:
        """The worst band. A study with shortfalls can still show that a gauge is bad, but never that it is good."""
        if self.shortfalls:
            return "unacceptable" if any(each.is_shown_unacceptable for each in self.measures) else "inconclusive"
        return max((each.band for each in self.measures if each.band), key=BANDS.index)

    def _effectiveness(self) -> Iterator[GaugeStatistic]:
        parts, decisions = self.inspected, sum(len(part.verdicts) for part in self.inspected)
        yield GaugeStatistic.counted("effectiveness", sum(not part.wrong for part in parts), len(parts), EFFECTIVENESS)
        if self.faults.count:
            presented = [part for part in self.parts if part.trials]
            flawless = sum(not (part.wrong or part.faults) for part in presented)
            yield GaugeStatistic.counted("effectiveness_with_faults", flawless, len(presented))
        yield GaugeStatistic.counted("correct_decisions", decisions - sum(part.wrong for part in parts), decisions)

    def _errors(self) -> Iterator[GaugeStatistic]:
        sides = (
            (self.bad, MISS_RATE, "miss_rate", "miss_rate_by_part", "parts_missed"),
            (self.good, FALSE_ALARMS, "false_alarm_rate", "false_alarm_rate_by_part", "parts_alarmed"),
        )
        for parts, limits, pooled, by_part, ever in sides:
            errors, decisions = [part.wrong_side for part in parts], [len(part.verdicts) for part in parts]
            yield GaugeStatistic.counted(pooled, sum(errors), sum(decisions), limits)
            # Otherwise, presenting an easy part again and again would bury a hard one's errors.
            if len(set(decisions)) > 1:
                yield GaugeStatistic(
                    by_part, fmean(e / n for e, n in zip(errors, decisions, strict=True)), limits=limits
                )
            yield GaugeStatistic.counted(ever, sum(map(bool, errors)), len(parts))
        if any("rework" in (part.reference, *part.verdicts) for part in self.bad):
            caught = sum(len(part.verdicts) - part.wrong_side for part in self.bad)
            yield GaugeStatistic.counted(
                "wrong_bin_rate", sum(part.wrong - part.wrong_side for part in self.bad), caught
            )

    def _agreement(self) -> Iterator[GaugeStatistic]:
        repeated = [part.verdicts for part in self.inspected if len(part.verdicts) > 1]
        yield GaugeStatistic.counted("repeatability", sum(len(set(trials)) == 1 for trials in repeated), len(repeated))
        pairs = [(part.reference, verdict) for part in self.inspected for verdict in part.verdicts]
        yield GaugeStatistic("kappa_reference", cohen(pairs), limits=KAPPA)
        yield GaugeStatistic("kappa_trials", fleiss(repeated), limits=KAPPA)
