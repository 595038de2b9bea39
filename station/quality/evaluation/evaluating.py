"""Evaluates a recipe on labelled images, with its ONNX files and the line's own pipeline."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import fmean
from typing import TypeVar

from station.config import InferenceConfig
from station.datasets import Sample
from station.datasets.parts import fold_order
from station.datasets.scores import (
    BACKGROUND,
    CONFIDENCE,
    ESCAPE_RATE,
    FALSE_REJECT_RATE,
    ErrorCount,
    MatchCounts,
    Proportion,
    RankingMetrics,
    ScoredImage,
    Thresholds,
    TradeOffPoint,
    VerdictErrors,
    VerdictMetrics,
    choose_thresholds,
    parts_needed,
    trade_off,
)
from station.quality.damage import DamageTestResult
from station.quality.evaluation.conclusion import Conclusion, conclude
from station.quality.evaluation.held_out import HeldOutImages, hold_out
from station.quality.evaluation.metrics import EvaluatedImage, MetricsAccumulator, scored_of
from station.quality.evaluation.sample_inspector import NetworkOutputCache, SampleInspector
from station.recipe import LoadedRecipe
from station.vision import GOOD
from station.vision.tasks import Task

_MOST_SIZES = 8
K = TypeVar("K")
V = TypeVar("V")
Chooser = Callable[[Sequence[ScoredImage]], Thresholds]
"""How the recipe's thresholds were chosen, so that it can be done again without each fold."""


@dataclass(frozen=True)
class ClassFigures:
    """The figures of one class of defect. `escapes` counts among all images that hold the class."""

    escapes: ErrorCount
    iou: float | None
    ap50: float | None
    agreement: MatchCounts

    def as_json(self) -> dict[str, object]:
        return {
            "parts": self.escapes.parts.total,
            "escapes": self.escapes.as_json(),
            "iou": self.iou,
            "ap50": self.ap50,
            "precision": self.agreement.precision,
            "recall": self.agreement.recall,
        }


@dataclass(frozen=True)
class Evaluation:
    """A recipe's figures on labelled images. `iou`, `ap50` and `agreement` are by class, where they can be measured."""

    loaded_recipe: LoadedRecipe
    task: Task | None
    known_classes: frozenset[str]
    escape_rate: float
    false_reject_rate: float
    choose: Chooser
    held_out: HeldOutImages
    cases: Sequence[EvaluatedImage]
    iou: Mapping[str, float]
    ap50: Mapping[str, float]
    agreement: Mapping[str, MatchCounts]
    damage: DamageTestResult | None = None
    """What the recipe catches of painted damage. It stands in for defective parts where there are none."""

    @cached_property
    def scored(self) -> list[ScoredImage]:
        return [case.scored for case in self.cases]

    @cached_property
    def pooled(self) -> VerdictMetrics:
        return self._metrics_of(self.scored)

    @cached_property
    def folds(self) -> dict[str, VerdictMetrics]:
        return {fold: self._metrics_of(scored) for fold, scored in self._by_fold.items() if fold is not None}

    @cached_property
    def sizes(self) -> dict[str, VerdictMetrics]:
        """Where the size of an image gives its label away, only figures within one size mean anything."""
        sizes = _grouped((item.sample.size, item) for item in self.scored)
        mixed = {f"{w}x{h}": scored for (w, h), scored in sorted(sizes.items()) if RankingMetrics.of(scored)}
        few = len(sizes) > 1 and len(mixed) <= _MOST_SIZES and 2 * len(sizes) <= len(self.scored)
        return {size: self._metrics_of(scored) for size, scored in mixed.items()} if few else {}

    @cached_property
    def accept_below(self) -> float | None:
        """The score under which the recipe accepts, or None where more than the score decides."""
        regions = self.loaded_recipe.recipe.views[0].regions
        limits = {region.lowest_score for region in regions}
        terms = {term for region in regions for rule in region.rules for term in rule.model_dump(exclude_defaults=True)}
        plain = (
            len(limits) == 1
            and terms <= {"class", "verdict"}
            and not any(each.anomaly or each.tools for each in regions)
        )
        tolerant = any(rule.verdict == "accept" for region in regions for rule in region.rules)
        return limits.pop() if plain and not tolerant else None

    @cached_property
    def cross_validated(self) -> VerdictErrors | None:
        """The errors when each fold uses thresholds that were chosen on the other folds. This is the fairer count."""
        if len(self._by_fold) < 2 or self.accept_below is None:
            return None
        accepted = set()
        for fold, scored in self._by_fold.items():
            others = [case.scored for case in self.cases if case.fold != fold]
            limit = self.choose(others).accept_below
            accepted |= {item.sample for item in scored if item.deciding_score < limit}
        return VerdictErrors.of(self.scored, lambda item: item.sample in accepted)

    @cached_property
    def trade_off(self) -> list[TradeOffPoint]:
        return trade_off(self.scored) if self.loaded_recipe.models else []

    @cached_property
    def conclusion(self) -> Conclusion:
        return conclude(self)

    @cached_property
    def classes(self) -> dict[str, ClassFigures]:
        holding = _grouped((kind, item) for item in self.scored for kind in item.sample.kinds)
        return {
            kind: ClassFigures(
                VerdictErrors.of(holding.get(kind, [])).escapes,
                self.iou.get(kind),
                self.ap50.get(kind),
                self.agreement.get(kind, MatchCounts(0, 0, 0)),
            )
            for kind in sorted(holding.keys() | (self.iou.keys() & self.known_classes))
        }

    @cached_property
    def confusion(self) -> dict[str, Counter[str]]:
        """For a classifier: by label, how many images it gave each name."""
        named = _grouped((case.scored.sample.label, case.named) for case in self.cases if case.named)
        return {label: Counter(named[label]) for label in sorted(named, key=lambda label: (label != GOOD, label))}

    @property
    def correct(self) -> Proportion:
        rows = self.confusion.items()
        return Proportion(sum(names[label] for label, names in rows), sum(names.total() for _, names in rows))

    @property
    def miou(self) -> float | None:
        return fmean(self.iou.values()) if self.iou else None

    @property
    def defect_miou(self) -> float | None:
        """The background is nearly always right, so with it a model that finds nothing has an mIoU of 0.5."""
        defects = [iou for kind, iou in self.iou.items() if kind != BACKGROUND]
        return fmean(defects) if defects else None

    @property
    def map50(self) -> float | None:
        return fmean(self.ap50.values()) if self.ap50 else None

    @property
    def includes_training_images(self) -> bool:
        return self.held_out.seen_included and self.held_out.seen > 0

    @property
    def meets_aim(self) -> bool:
        """Whether these parts prove that the recipe meets the aim for escapes."""
        escapes = self.pooled.outcome.escapes
        kept = max(escapes.parts.bound, escapes.images.rate or 0) <= self.escape_rate
        return kept and not self.includes_training_images and not self.rejects_everything

    @property
    def rejects_everything(self) -> bool:
        """Such a recipe has no escapes, but is useless. A classifier without a good class is one too."""
        knows_no_good = self.task is not None and "accuracy" in self.task.metrics and GOOD not in self.known_classes
        return (self.pooled.good > 0 or knows_no_good) and not any(item.accepted for item in self.scored)

    def as_json(self) -> dict[str, object]:
        held_out, escaped = self.held_out, self.pooled.outcome.escapes.parts.count
        return {
            "conclusion": self.conclusion.as_json(),
            "recipe": self.loaded_recipe.name,
            "version": self.loaded_recipe.version,
            "task": self.task and self.task.name,
            **self.pooled.as_json(),
            "defect_miou": self.defect_miou,
            "miou": self.miou,
            "map50": self.map50,
            "accuracy": self.correct.rate,
            "accept_below": self.accept_below,
            "aims": {"escape_rate": self.escape_rate, "false_reject_rate": self.false_reject_rate},
            "trade_off": [point.as_json() for point in self.trade_off],
            "claim": {
                "escape_rate": self.escape_rate,
                "confidence": CONFIDENCE,
                "shown": self.meets_aim,
                "parts_needed": parts_needed(self.escape_rate, escaped),
            },
            "thresholds_from_other_folds": self.cross_validated.as_json() if self.cross_validated else None,
            "folds": {name: figures.as_json() for name, figures in self.folds.items()},
            "sizes": {name: figures.as_json() for name, figures in self.sizes.items()},
            "classes": {name: figures.as_json() for name, figures in self.classes.items()},
            "confusion": self.confusion or None,
            "judged_by_fold_models": self.by_fold_models,
            "seen_left_out": 0 if held_out.seen_included else held_out.seen,
            "seen_included": held_out.seen if held_out.seen_included else 0,
            "unchecked_models": held_out.unchecked,
        }

    @property
    def by_fold_models(self) -> int:
        return sum(len(batch.samples) for batch in self.held_out.batches if batch.fold)

    def _metrics_of(self, scored: Sequence[ScoredImage]) -> VerdictMetrics:
        """Only a model gives scores by which images can be ranked."""
        metrics = VerdictMetrics.of(scored)
        return metrics if self.loaded_recipe.models else replace(metrics, ranking=None)

    @cached_property
    def _by_fold(self) -> dict[str | None, list[ScoredImage]]:
        in_order = sorted(self.cases, key=lambda case: fold_order(case.fold or ""))
        return _grouped((case.fold, case.scored) for case in in_order)


def evaluate(
    loaded_recipe: LoadedRecipe,
    samples: Sequence[Sample],
    inference: InferenceConfig,
    *,
    on_image: Callable[[], None] = lambda: None,
    escape_rate: float = ESCAPE_RATE,
    false_reject_rate: float = FALSE_REJECT_RATE,
    choose: Chooser | None = None,
    include_seen: bool = False,
    answers: NetworkOutputCache | None = None,
) -> Evaluation:
    """`on_image` is called once for each sample, also for those left out because every model has seen them."""
    held_out = hold_out(loaded_recipe, samples, include_seen=include_seen)
    work = MetricsAccumulator(loaded_recipe, samples)
    cases: dict[Sample, EvaluatedImage] = {}
    for batch in held_out.batches:
        inspector = SampleInspector(batch.loaded_recipe, inference, answers)
        for each in inspector.inspect(batch.samples):
            cases[each.part.sample] = work.add(each, inspector, batch.fold or each.part.sample.fold)
            on_image()
    for _ in range(len(samples) - len(cases)):
        on_image()
    return Evaluation(
        loaded_recipe=loaded_recipe,
        task=work.task,
        known_classes=work.classes,
        escape_rate=escape_rate,
        false_reject_rate=false_reject_rate,
        choose=choose or partial(choose_thresholds, escape_rate=escape_rate, false_reject_rate=false_reject_rate),
        held_out=held_out,
        cases=[cases[sample] for sample in samples if sample in cases],
        iou=work.pixels.by_class() if work.pixels else {},
        ap50=work.defects.by_class() if work.defects else {},
        agreement=work.agreement(),
    )


def score_samples(
    loaded_recipe: LoadedRecipe,
    samples: Sequence[Sample],
    inference: InferenceConfig,
    *,
    on_image: Callable[[], None] = lambda: None,
    answers: NetworkOutputCache | None = None,
) -> list[ScoredImage]:
    """The results that `evaluate` would count, without its figures. `on_image` is called for each of them."""
    scored: dict[Sample, ScoredImage] = {}
    for batch in hold_out(loaded_recipe, samples).batches:
        for each in SampleInspector(batch.loaded_recipe, inference, answers).inspect(batch.samples):
            scored[each.part.sample] = scored_of(each.part.sample, each.result)
            on_image()
    return [scored[sample] for sample in samples if sample in scored]


def _grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
