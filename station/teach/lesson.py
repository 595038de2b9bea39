"""Teaching from start to finish: labelled images in; a model, its card and a draft recipe out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from station.core.config import Inference
from station.core.errors import Fault, InputError
from station.core.product import load_product
from station.dataset.folds import split_by_part
from station.dataset.masks import GOOD, Sample
from station.dataset.scoring import Figures, Scored, Thresholds, choose_thresholds
from station.teach.card import Report, write_card
from station.teach.crops import UNKNOWN, Example
from station.teach.draft import Draft
from station.teach.export import export
from station.teach.train import Training, train
from station.vision.gates import Quality, measure_quality
from station.vision.pipeline import Pipeline
from station.vision.steps import cut_region


@dataclass(frozen=True)
class Plan:
    """`check_folds` says how many folds are held out in turn, each for a model of its own."""

    name: str
    out: Path
    training: Training
    check_folds: int
    escape_rate: float


def _make_folders(out: Path) -> None:
    """A place that cannot take the result must not cost an hour of training."""
    for folder in (out / "models", out / "recipes"):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{folder}: cannot be written ({error.strerror}); choose another --out") from error


class Lesson:
    def __init__(self, samples: Sequence[Sample], draft: Draft, plan: Plan) -> None:
        for taken in (plan.out / "models" / plan.name, plan.out / "recipes" / f"{plan.name}.yaml"):
            if taken.exists():
                raise InputError(f"{taken}: exists already; choose another --name or --out")
        self._samples, self._draft, self._plan = samples, draft, plan
        self._classes = sorted({sample.label for sample in samples} - {GOOD})
        self._folds = dict(list(split_by_part(samples).items())[: plan.check_folds])
        self._examples: dict[Sample, Example] = {}
        self._unmarked: list[Path] = []
        self._gates = draft.gates_for([self._take(sample) for sample in samples])
        for held_out in [[], *self._folds.values()]:
            if not any(((e.labels > 0) & (e.labels != UNKNOWN)).any() for e in self._examples_without(held_out)):
                raise InputError("too few masks mark a defect in the region: teaching needs them on several parts")
        self._draft = draft.sized_for([example.image.shape for example in self._examples.values()])
        _make_folders(plan.out)

    @property
    def total_steps(self) -> int:
        return self._plan.training.steps * (len(self._folds) + 1)

    def run(self, on_step: Callable[[], None]) -> Report:
        plan = self._plan
        for fold, held_out in self._folds.items():
            self._make_model(held_out, self._fold_folder(fold), on_step)
        scored = {fold: self._score(fold, Thresholds()) for fold in self._folds}

        def thresholds_without(left_out: str | None) -> Thresholds:
            return choose_thresholds([s for fold in scored if fold != left_out for s in scored[fold]], plan.escape_rate)

        thresholds = thresholds_without(None)
        # Thresholds flatter the images that chose them, so each fold is also judged by the others'.
        unseen = [s for fold in scored if len(scored) > 1 for s in self._score(fold, thresholds_without(fold))]
        final = {fold: self._score(fold, thresholds) for fold in self._folds}

        self._make_model([], plan.out, on_step)
        report = Report(
            name=plan.name,
            recipe=self._draft.write(plan.out, plan.name, self._classes, self._gates, thresholds),
            samples=self._samples,
            unmarked=self._unmarked,
            training=plan.training,
            escape_rate=plan.escape_rate,
            thresholds=thresholds,
            folds=final,
            with_unseen_thresholds=Figures.of(unseen) if unseen else None,
        )
        write_card(plan.out / "models" / plan.name, report)
        return report

    def _take(self, sample: Sample) -> Quality:
        """Cut the sample as the line would."""
        frame, defective = sample.read()
        try:
            cutout, as_shot = cut_region(frame, self._draft.region.steps)
            quality = measure_quality(as_shot)
        except Fault as fault:
            raise InputError(f"{sample.image}: the recipe's steps fail on it: {fault.detail}") from fault
        if sample.label != GOOD and not defective.any():
            self._unmarked.append(sample.image)
            return quality
        number = 0 if sample.label == GOOD else self._classes.index(sample.label) + 1
        labels = cutout.cut_from(defective.astype(np.uint8) * number)
        labels[cutout.ignore_mask(cutout.size) > 0] = UNKNOWN
        self._examples[sample] = Example(cutout.image.copy(), labels, sample.part or str(sample.image))
        return quality

    def _examples_without(self, held_out: Sequence[Sample]) -> list[Example]:
        hidden = set(held_out)
        return [example for sample, example in self._examples.items() if sample not in hidden]

    def _make_model(self, held_out: Sequence[Sample], folder: Path, on_step: Callable[[], None]) -> None:
        network = train(self._examples_without(held_out), len(self._classes), self._plan.training, on_step)
        rendered = all(sample.rendered for sample in self._samples)
        export(network, self._classes, folder / "models" / self._plan.name, rendered=rendered)

    def _fold_folder(self, fold: str) -> Path:
        return self._plan.out / "folds" / self._plan.name / str(list(self._folds).index(fold) + 1)

    def _score(self, fold: str, thresholds: Thresholds) -> list[Scored]:
        """Through the files on disk and the line's own pipeline."""
        recipe = self._draft.write(self._fold_folder(fold), self._plan.name, self._classes, self._gates, thresholds)
        pipeline = Pipeline(load_product(recipe), Inference())
        view = self._draft.recipe.views[0].name
        return [Scored(sample, pipeline.inspect_files({view: sample.image})) for sample in self._folds[fold]]
