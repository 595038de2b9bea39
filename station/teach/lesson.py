"""Teaching from start to finish: labelled images in; a model, its report and a draft recipe out."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from station.core.config import Inference
from station.core.errors import InputError
from station.core.manifest import MANIFEST_FILE, MAX_CLASSES, Manifest
from station.core.product import Product, load_model
from station.core.progress import Watcher
from station.dataset.folds import split_by_part
from station.dataset.sample import Sample
from station.dataset.scoring import Thresholds, choose_thresholds
from station.dataset.seen import FOLDS_FOLDER, write_seen
from station.quality.evaluation import evaluate, judge
from station.teach.card import Taught, write_papers
from station.teach.draft import Draft
from station.teach.export import export
from station.teach.learning import classes_of, input_of, learn, shortage
from station.teach.material import Material, prepare
from station.teach.parity import require_parity
from station.teach.plan import Plan

_PARITY_IMAGES = 200


@dataclass(frozen=True)
class _Split:
    """One model: its folder, and the images that it does not see."""

    folder: Path
    held_out: frozenset[Sample]


def teach(samples: Sequence[Sample], draft: Draft, plan: Plan, watcher: Watcher, notes: Sequence[str] = ()) -> Taught:
    """Nothing appears under `models` or `recipes` until all of it has been made and checked."""
    plan.make_room()
    draft.calibrations()
    watcher.begin("Cutting regions", len(samples))
    material = prepare(samples, draft.region, plan.task, plan.work_folder, watcher.advance)
    if why := shortage(plan, list(material.examples.values())):
        raise InputError(*material.notes, f"cannot teach {plan.task}: {why}")
    manifest = _manifest(plan, material, rendered=all(sample.rendered for sample in samples))
    material.resize(manifest.input)
    draft = draft.guarded(material.qualities, material.sizes)

    staged = plan.work_folder / "model"
    shutil.rmtree(staged, ignore_errors=True)
    splits = _splits(plan, samples, material, staged)
    for note in material.notes:
        watcher.tell(note)
    subsets = [[n for n, sample in enumerate(material.examples) if sample not in split.held_out] for split in splits]
    learned = learn(plan, list(material.examples.values()), subsets, watcher)
    for split, module in zip(splits, learned.modules, strict=True):
        export(module, manifest, split.folder)
        write_seen(split.folder, (sample for sample in samples if sample not in split.held_out))

    def product(thresholds: Thresholds, folder: Path = staged) -> Product:
        return draft.judged_by(plan.name, manifest, thresholds).alone(load_model(folder / MANIFEST_FILE))

    unseen = [sample for sample in samples if any(sample in split.held_out for split in splits)]
    watcher.begin("Checking", 2 * len(unseen) + len(splits))
    scored = judge(product(Thresholds()), unseen, Inference(), on_image=watcher.advance) if unseen else []
    thresholds = choose_thresholds(scored, plan.escape_rate)
    for split, module in zip(splits, learned.modules, strict=True):
        pool = [sample for sample in samples if sample in split.held_out] or samples
        require_parity(
            module, product(thresholds, split.folder), pool[:: 1 + len(pool) * len(splits) // _PARITY_IMAGES]
        )
        watcher.advance()
    evaluation = (
        evaluate(product(thresholds), unseen, Inference(), on_image=watcher.advance, escape_rate=plan.escape_rate)
        if unseen
        else None
    )
    trained_on = [sample for sample in material.examples if sample not in splits[0].held_out]
    taught = Taught(plan, manifest, learned.method, trained_on, thresholds, evaluation, material.notes)
    write_papers(staged, taught, notes)

    plan.require_free()
    staged.rename(plan.model_folder)
    final = (
        draft.seconded_by(plan.name, thresholds) if plan.beside else draft.judged_by(plan.name, manifest, thresholds)
    )
    final.write(plan.recipe_file, plan.name)
    shutil.rmtree(plan.work_folder, ignore_errors=True)
    return taught


def _manifest(plan: Plan, material: Material, *, rendered: bool) -> Manifest:
    examples = list(material.examples.values())
    if len(classes := classes_of(plan, examples)) > MAX_CLASSES:
        raise InputError(f"the labels name {len(classes):,} classes, and a model holds {MAX_CLASSES} at most")
    return Manifest(
        task=plan.task,
        classes=classes,
        input=input_of(plan, examples),
        trained_on="rendered parts" if rendered else "photographs",
    )


def _splits(plan: Plan, samples: Sequence[Sample], material: Material, staged: Path) -> list[_Split]:
    """The model that is delivered comes first."""
    folds = {name: frozenset(members) for name, members in split_by_part(samples).items()}

    def lack(fold: str) -> str | None:
        return shortage(plan, [example for sample, example in material.examples.items() if sample not in folds[fold]])

    if plan.hold_out is not None:
        if plan.hold_out not in folds:
            raise InputError(f"--hold-out {plan.hold_out}: the images have the folds {', '.join(folds) or '(none)'}")
        if why := lack(plan.hold_out):
            raise InputError(f"cannot teach {plan.task} without fold {plan.hold_out}: {why}")
        return [_Split(staged, folds[plan.hold_out])]
    splits = [_Split(staged, frozenset())]
    for n, fold in enumerate(list(folds)[: plan.check_folds], 1):
        if why := lack(fold):
            material.notes.append(f"Fold {fold} is not checked, as nothing can be taught without it: {why}.")
        else:
            splits.append(_Split(staged / FOLDS_FOLDER / (fold if fold.isalnum() else f"fold-{n}"), folds[fold]))
    return splits
