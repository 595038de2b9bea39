"""Teaches a recipe's model again on its grown training set, and saves the recipe unless the new model is worse."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from station.config import StationContext
from station.datasets import Sample, read_training_digests
from station.datasets.reading import ImageFolder
from station.datasets.scores import Thresholds
from station.domain import Actor, InputError
from station.operations.improvement import (
    GatheredImages,
    ModelComparison,
    TaughtRegion,
    compare_models,
    folders_to_read,
    gather_images,
    require_parts_to_compare,
    with_folds_of,
)
from station.operations.recipes import RecipeDraft, RecipeFile, open_recipe, replace_region, save_recipe
from station.recipe import RecipeLibrary
from station.system import ProgressListener
from station.training.networks.backbone import Backbone
from station.training.networks.table import trainable_task
from station.training.optimise.slim.loading import can_train_further
from station.training.proposal.output_paths import OutputPaths
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.training.proposal.rule_transfer import transfer_rules
from station.training.run.plan import TrainingPlan
from station.training.run.training_record import TrainingRecord, label_fingerprints
from station.training.run.training_run import run_training
from station.vision.models import MANIFEST_FILE, load_model


@dataclass(frozen=True)
class ImprovementRequest:
    """The options of `station improve`. `options` are fields of `TrainingPlan` that replace the remembered ones."""

    recipe: str
    region: str | None = None
    beside: bool = False
    add: Sequence[ImageFolder] = ()
    remove: Sequence[Path] = ()
    task: str | None = None
    backbone: tuple[Path, ...] = ()
    options: dict[str, int | float | str] = field(default_factory=dict)
    even_if_worse: bool = False


@dataclass(frozen=True)
class SetChanges:
    """How the training set differs from that of the present model, in images."""

    added: int
    relabelled: int
    removed: int


@dataclass(frozen=True)
class Improvement:
    """What was done. If nothing has changed since the present model was taught, there is no `comparison`."""

    present: TaughtRegion
    images: GatheredImages
    changes: SetChanges
    notes: Sequence[str] = ()
    comparison: ModelComparison | None = None
    model_folder: Path | None = None
    draft: RecipeDraft | None = None
    saved: bool = False

    @property
    def summary(self) -> str:
        recipe, comparison = self.present.loaded_recipe.name, self.comparison
        if comparison is None:
            return f"There is nothing new to learn, so recipe {recipe} is not changed."
        if why := comparison.why_worse:
            then = "uses it all the same, as you asked" if self.saved else "is not changed"
            return f"The new model is worse: {why}. Recipe {recipe} {then}."
        verdict = "is better" if comparison.result == "better" else "makes as many mistakes as the present one"
        return f"The new model {verdict}. It is saved in recipe {recipe}."

    def as_json(self) -> dict[str, object]:
        return {
            "result": self.comparison.result if self.comparison else "nothing_new",
            "summary": self.summary,
            "recipe": self.present.loaded_recipe.name,
            "saved": self.saved,
            "model": self.model_folder and str(self.model_folder),
            "images": {"total": len(self.images.samples), "marked": len(self.images.marked), **vars(self.changes)},
            **(self.comparison.as_json() if self.comparison else {"before": None, "after": None}),
            "changes": [vars(each) for each in self.draft.differences] if self.draft else [],
            "notes": self.notes,
        }


def improve(
    context: StationContext, actor: Actor, request: ImprovementRequest, progress: ProgressListener
) -> Improvement:
    """The new model gets a folder of its own. The recipe's earlier text is kept, and the running line is not told."""
    file = open_recipe(context, request.recipe)
    present = TaughtRegion.choose(file.loaded_recipe(), request.region, beside=request.beside)
    record = TrainingRecord.read(present.model.onnx.parent)
    folders = folders_to_read(record.folders if record else (), request.add, request.remove)
    images = gather_images(context, present, folders, progress)
    changes, notes = _changes(present, record, images.samples), list(images.notes)
    plan = _plan(context, file, present, record, request, folders)
    same_method = (
        record and request.options.items() <= record.options.items() and plan.task == present.model.manifest.task
    )
    if same_method and changes == SetChanges(0, 0, 0):
        return Improvement(present, images, changes, notes)

    require_parts_to_compare(present.model, images.samples, images.marked_digests)
    _require_same_classes(present, plan, images.samples)
    samples, folds = with_folds_of(present.model, images.samples, inherits=plan.start_from is not None)
    plan, notes = replace(plan, check_folds=folds), [*notes, *_notes_on(present, record, plan, images)]
    proposal = ProposedRecipe.starting_from(file.path, present.title)
    proposal = replace(proposal, calibrations=present.loaded_recipe.calibrations)
    plan, thresholds = _taught_already(present, plan, samples) or _teach(samples, proposal, plan, progress, notes)

    manifest = load_model(plan.model_folder / MANIFEST_FILE).manifest
    if request.beside:
        proposal = proposal.with_anomaly_model(plan.name, thresholds)
    else:
        notes += transfer_rules(proposal.view, proposal.region, manifest).notes
        proposal = proposal.with_model(plan.name, manifest, thresholds)
    draft = replace_region(file, present.views, proposal.region)
    aims, new = (plan.escape_rate, plan.false_reject_rate), replace(present, loaded_recipe=draft.after)
    comparison = compare_models(present, new, samples, images.marked_digests, aims, plan.inference, progress)
    if saved := request.even_if_worse or not comparison.why_worse:
        save_recipe(context, actor, draft, "recipe.improve")
    return Improvement(present, images, changes, notes, comparison, plan.model_folder, draft, saved)


def _plan(
    context: StationContext,
    file: RecipeFile,
    present: TaughtRegion,
    record: TrainingRecord | None,
    request: ImprovementRequest,
    folders: Sequence[ImageFolder],
) -> TrainingPlan:
    model, out = present.model, RecipeLibrary.around(file.target).root
    task = trainable_task(request.task or model.manifest.task.name)
    if request.beside and not task.good_parts_only:
        raise InputError("--beside improves an anomaly model, so it cannot be used with another --task")
    # The new model keeps the present one's method and size, so it takes the same time on the line.
    options: dict[str, Any] = {"patches": 0} | (record.options if record else {}) | request.options
    options["improves"] = present.loaded_recipe.version
    if task != model.manifest.task:
        options.pop("network", None)
    backbone = record.backbone if record else Backbone()
    if request.backbone:
        backbone = replace(backbone, pretrained=True, files=request.backbone)
    goes_on = task == model.manifest.task and read_training_digests(model.onnx.parent) and can_train_further(model)
    return TrainingPlan(
        name=next(name for name in _model_names(present) if OutputPaths(name, out).is_unused),
        out=out,
        task=task,
        backbone=backbone,
        inference=context.config.inference,
        beside=request.beside,
        folders=folders,
        start_from=model if goes_on else None,
        **options,
    )


def _model_names(present: TaughtRegion) -> Iterator[str]:
    """After `housing` come `housing-v2`, `housing-v3` and so on."""
    name = present.model.onnx.parent.name
    numbered = re.fullmatch(r"(.+)-v([0-9]+)", name)
    base, number = (numbered[1], int(numbered[2])) if numbered else (name, 1)
    return (f"{base}-v{n}" for n in count(number + 1))


def _teach(
    samples: Sequence[Sample],
    proposal: ProposedRecipe,
    plan: TrainingPlan,
    progress: ProgressListener,
    notes: list[str],
) -> tuple[TrainingPlan, Thresholds]:
    start = "the present model's weights" if plan.start_from else "the beginning"
    progress.tell(f"Training {plan.task} on {len(samples):,} images, starting from {start}")
    return plan, run_training(samples, proposal, plan, progress, notes).thresholds


def _taught_already(
    present: TaughtRegion, plan: TrainingPlan, samples: Sequence[Sample]
) -> tuple[TrainingPlan, Thresholds] | None:
    """A model that an earlier run made from the same recipe version, images and options, but that is not in use."""
    for name in takewhile(lambda name: name != plan.name, _model_names(present)):
        earlier = replace(plan, name=name)
        if not (record := TrainingRecord.read(earlier.model_folder)):
            continue
        wanted = TrainingRecord.of(earlier, samples, record.thresholds)
        same_task = load_model(earlier.model_folder / MANIFEST_FILE).manifest.task == plan.task
        if same_task and (record.options, record.images) == (wanted.options, wanted.images):
            return earlier, record.thresholds
    return None


def _changes(present: TaughtRegion, record: TrainingRecord | None, samples: Sequence[Sample]) -> SetChanges:
    now = label_fingerprints(samples)
    if record is None:
        seen = read_training_digests(present.model.onnx.parent) or frozenset()
        return SetChanges(len(now.keys() - seen), 0, 0)
    relabelled = sum(record.images.get(digest, label) != label for digest, label in now.items())
    return SetChanges(len(now.keys() - record.images.keys()), relabelled, len(record.images.keys() - now.keys()))


def _require_same_classes(present: TaughtRegion, plan: TrainingPlan, samples: Sequence[Sample]) -> None:
    """A class without images would be forgotten, and the recipe would lose its rule."""
    manifest = present.model.manifest
    if plan.task != manifest.task or plan.task.good_parts_only:
        return
    if lost := sorted(set(manifest.defect_classes) - {kind for sample in samples for kind in sample.kinds}):
        raise InputError(
            f"the training set has no image of {', '.join(lost)}, so a new model would forget that defect. "
            "Give a folder that has such images with --add"
        )


def _notes_on(
    present: TaughtRegion, record: TrainingRecord | None, plan: TrainingPlan, images: GatheredImages
) -> list[str]:
    seen, marked = read_training_digests(present.model.onnx.parent), images.marked_digests
    defective = [sample for sample in images.samples if sample.digest in marked and not sample.good]
    only_sorted = [sample for sample in defective if not sample.marks]
    notes = []
    if seen is None:
        notes.append("The present model does not list its training images. If it has seen these, it looks too good.")
    elif record is None and seen.isdisjoint(sample.digest for sample in images.samples):
        notes.append(
            "The training set has none of the images that the present model was taught from. The new model may forget "
            "defects that only those images show."
        )
    if present.model.manifest.precision != "float32":
        notes.append("The new model is in float32, so it may be slower. Use station model copy to make it faster.")
    if plan.task.good_parts_only and defective:
        notes.append(
            "An anomaly model learns only from good parts, so the marked bad parts only help to place the threshold. "
            "To learn from them, give --task classification."
        )
    elif plan.task.label_shape and only_sorted:
        notes.append(
            f"Marked bad parts without an outline or a box: {len(only_sorted):,}. The model learns more if you draw "
            f"their defects with Labelme, and run this command again. They are in {only_sorted[0].image.parent}."
        )
    if (present.view.name, present.name) in present.loaded_recipe.appearances:
        notes.append(
            "The recipe keeps the appearance check that a release made. If that check stops good parts, release with "
            "--fit-appearance."
        )
    return notes
