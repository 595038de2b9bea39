"""Compares a recipe's present model with a new one, on the same parts that neither of them has seen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from station.config import InferenceConfig
from station.datasets import Sample
from station.datasets.scores import ScoredImage, VerdictErrors, VerdictMetrics
from station.operations.improvement.folds import unseen_samples
from station.operations.improvement.taught_region import TaughtRegion
from station.quality.damage import DamageTestResult
from station.quality.evaluation import run_held_out_damage_tests, score_samples
from station.system import ProgressListener


@dataclass(frozen=True)
class ModelResults:
    """One model's results. `marked` has the digests of the marked parts' images."""

    scored: Sequence[ScoredImage]
    marked: Collection[str]
    damage: DamageTestResult | None = None

    @cached_property
    def on_all(self) -> VerdictMetrics:
        return VerdictMetrics.of(self.scored)

    @cached_property
    def on_marked(self) -> VerdictErrors:
        return VerdictErrors.of([item for item in self.scored if item.sample.digest in self.marked])

    @cached_property
    def on_others(self) -> VerdictErrors:
        return VerdictErrors.of([item for item in self.scored if item.sample.digest not in self.marked])

    def as_json(self) -> dict[str, object]:
        return {
            **self.on_all.as_json(),
            "marked_parts": self.on_marked.as_json(),
            "other_parts": self.on_others.as_json(),
            "painted_damage": self.damage and self.damage.as_json(),
        }


@dataclass(frozen=True)
class ModelComparison:
    """The results of the present model (`before`) and of the new one (`after`), and the aims."""

    before: ModelResults
    after: ModelResults
    escape_rate: float
    false_reject_rate: float

    @cached_property
    def why_worse(self) -> str | None:
        """In what the new model is worse, or None.

        The present model is wrong on every marked part, so a gain on those must not hide a loss on the others.
        """
        before, after = self.before, self.after
        escapes, false_rejects = _rises(before.on_all.outcome, after.on_all.outcome)
        other_escapes, other_false_rejects = _rises(before.on_others, after.on_others)
        newly_within_aims = self._is_within_aims(after.on_others) and not self._is_within_aims(before.on_others)
        if max(escapes, other_escapes) > 0 and not newly_within_aims:
            return f"it accepts {_images(max(escapes, other_escapes), 'defective')}"
        too_many = not after.on_others.false_rejects.images.is_within(self.false_reject_rate)
        if (false_rejects > 0 and escapes >= 0) or (too_many and other_false_rejects > max(0, -escapes)):
            return f"it stops {_images(max(false_rejects, other_false_rejects), 'good')}"
        if before.damage and after.damage and after.damage.total.caught < before.damage.total.caught:
            return "it catches less of the large damage that was painted on good images"
        return None

    @property
    def result(self) -> str:
        if self.why_worse:
            return "worse"
        return "better" if min(_rises(self.before.on_all.outcome, self.after.on_all.outcome)) < 0 else "same"

    @property
    def missed_aims(self) -> list[str]:
        """A better model may still not be good enough."""
        errors = self.after.on_all.outcome
        aims = (
            ("escapes", errors.escapes, self.escape_rate),
            ("false rejects", errors.false_rejects, self.false_reject_rate),
        )
        return [
            f"The new model misses the aim of at most {100 * rate:g}% {name}."
            for name, count, rate in aims
            if not count.images.is_within(rate)
        ]

    def as_json(self) -> dict[str, object]:
        return {"before": self.before.as_json(), "after": self.after.as_json()}

    def _is_within_aims(self, errors: VerdictErrors) -> bool:
        escapes, false_rejects = errors.escapes.images, errors.false_rejects.images
        return escapes.is_within(self.escape_rate) and false_rejects.is_within(self.false_reject_rate)


def compare_models(
    present: TaughtRegion,
    new: TaughtRegion,
    samples: Sequence[Sample],
    marked: Collection[str],
    aims: tuple[float, float],
    inference: InferenceConfig,
    progress: ProgressListener,
) -> ModelComparison:
    """Each model has the thresholds and rules of its own recipe. `aims` are the escape rate and the false reject rate.

    If the only defective parts are marked ones, painted damage shows whether the new model still catches as much.
    """
    unseen, recipes = unseen_samples(new.model, unseen_samples(present.model, samples)), (present.alone(), new.alone())
    progress.begin("Comparing", 2 * len(unseen))
    before, after = (score_samples(recipe, unseen, inference, on_image=progress.advance) for recipe in recipes)
    tests: Sequence[DamageTestResult | None] = ()
    if all(sample.good or sample.digest in marked for sample in unseen):
        tests = run_held_out_damage_tests([(recipe, inference) for recipe in recipes], unseen, progress, faint=False)
    old_damage, new_damage = tests or (None, None)
    return ModelComparison(ModelResults(before, marked, old_damage), ModelResults(after, marked, new_damage), *aims)


def _rises(before: VerdictErrors, after: VerdictErrors) -> tuple[int, int]:
    """By how many images the escapes and the false rejects have risen."""
    return (
        after.escapes.images.count - before.escapes.images.count,
        after.false_rejects.images.count - before.false_rejects.images.count,
    )


def _images(count: int, kind: str) -> str:
    return f"{count:,} more {kind} image{'s' * (count != 1)} than the present model"
