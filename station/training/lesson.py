"""Teaching from start to finish: labelled images in; a model, its report and a draft recipe out."""

import shutil
from collections.abc import Iterable, Mapping, Sequence

from torch import nn

from station.datasets.sample import Sample
from station.datasets.scoring import Scored, Thresholds, choose_thresholds
from station.domain.errors import InputError
from station.quality.damage.damage_test import DAMAGE_REPEATS, NO_DAMAGE_PAINTED, DamageTestResult
from station.quality.evaluation.evaluating import Evaluation, evaluate, score_samples
from station.quality.evaluation.faster_model import require_as_much_caught
from station.quality.evaluation.held_out_damage import run_held_out_damage_tests
from station.quality.evaluation.sample_inspector import NetworkOutputCache
from station.recipe.loading import LoadedRecipe, load_model
from station.recipe.manifest import MANIFEST_FILE, Manifest
from station.system.progress import ProgressListener
from station.training.appearance import add_appearance_checks
from station.training.card import Taught, write_papers
from station.training.carrying import carry_rules, no_higher_than, threshold_notes
from station.training.draft import Draft
from station.training.export import export, require_device
from station.training.learning import learn, manifest_for, shortage
from station.training.material import Material, prepare
from station.training.parity import require_parity
from station.training.plan import Plan
from station.training.scales import shrinking_notes
from station.training.size_ratios import add_size_ratios
from station.training.slim.comparing import REMEDY, compare, require_comparable
from station.training.splits import Split, choose_splits

_PARITY_IMAGES = 120
_LARGE_PARITY_IMAGES = 20
_ANSWERS_BYTES = 2**29


def teach(
    samples: Sequence[Sample], draft: Draft, plan: Plan, progress: ProgressListener, notes: Sequence[str] = ()
) -> Taught:
    """Nothing appears under `models` or `recipes` until all of it has been made and checked."""
    draft.require_own_name(plan.name)
    require_device(plan.inference)
    with plan.room():
        progress.begin("Cutting regions", len(samples))
        material = prepare(samples, draft.region, plan.task, plan.work_folder, progress.advance, draft.shading)
        if why := shortage(plan, list(material.examples.values())):
            raise InputError(*material.notes, f"cannot teach {plan.task}: {why}")
        manifest = manifest_for(plan, material)
        material.resize(manifest.input, plan.work_folder)
        rules = carry_rules(draft.view, draft.region, manifest)
        material.notes += [] if plan.slims else shrinking_notes(manifest.input, material.sizes)
        material.notes += [] if plan.beside else rules.notes
        draft = draft.guarded(material.qualities, material.sizes)
        splits = choose_splits(plan, samples, material)
        for note in material.notes:
            progress.tell(note)
        if plan.slims:
            require_comparable(plan.task, [sample for split in splits for sample in split.held_out])

        subsets = [split.subset_of(material) for split in splits]
        learned = learn(plan, list(material.examples.values()), subsets, draft.region.tiles, progress)
        modules = dict(zip(splits, learned.modules, strict=True))
        for split, module in modules.items():
            export(module, manifest, split.folder)
            split.write_seen(samples)
        _tell([add_appearance_checks(splits, samples, draft, progress)], material, progress)
        thresholds, evaluation, region_ms = _check(modules, samples, draft, plan, material, progress)
        if not plan.beside:
            thresholds = rules.covered_by(thresholds)
            _tell(threshold_notes(draft.region, rules, thresholds), material, progress)
        if plan.slims and evaluation:
            _tell(_compare(draft.alone(plan.slims), evaluation, plan, progress), material, progress)
        taught_files = load_model(splits[0].folder / MANIFEST_FILE)
        loaded_recipe = draft.judged_by(plan.name, taught_files.manifest, thresholds).alone(taught_files)
        unseen = [item.sample for item in evaluation.scored] if evaluation else samples
        damage, note = _paint_damage(loaded_recipe, draft, unseen, plan, progress)
        _tell([note], material, progress)
        if (timely := draft.with_time_for(region_ms)) is not draft:
            note = (
                f"A region takes {region_ms:,.0f} ms on this PC ({plan.inference.device}), so the draft's deadline_ms "
                f"is {timely.recipe.deadline_ms:,}, and not {draft.recipe.deadline_ms:,}. The PLC must wait as long."
            )
            _tell([note], material, progress)

        trained_on = [sample for sample in material.examples if sample not in splits[0].held_out]
        taught = Taught(
            plan, manifest, learned.method, learned.start, trained_on, thresholds, evaluation, damage, material.notes
        )
        write_papers(plan.staged, taught, notes)
        _deliver(timely, plan, manifest, thresholds)
    return taught


def _tell(notes: Iterable[str], material: Material, progress: ProgressListener) -> None:
    """Shows them now, and keeps them for the card and the report."""
    for note in notes:
        material.notes.append(note)
        progress.tell(note)


def _check(
    modules: Mapping[Split, nn.Module],
    samples: Sequence[Sample],
    draft: Draft,
    plan: Plan,
    material: Material,
    progress: ProgressListener,
) -> tuple[Thresholds, Evaluation | None, float]:
    """From the exported files, through the line's pipeline, on parts that the judging model did not see.

    The number is the time that a region takes, in ms.
    """

    def loaded_recipe(split: Split, thresholds: Thresholds) -> LoadedRecipe:
        files = load_model(split.folder / MANIFEST_FILE)
        return draft.judged_by(plan.name, files.manifest, thresholds).alone(files)

    def choose(scored: Sequence[Scored]) -> Thresholds:
        # Beside a trained model, the known defects are that model's to catch.
        deciding = [item for item in scored if item.good or not plan.beside]
        chosen = choose_thresholds(deciding, plan.escape_rate, plan.false_reject_rate)
        return no_higher_than(draft.region, chosen) if plan.slims else chosen

    delivered = next(iter(modules))
    unseen = [sample for sample in samples if any(sample in split.held_out for split in modules)]
    progress.begin("Checking", 2 * len(unseen) + len(modules))
    device, answers, step = plan.inference, NetworkOutputCache(_ANSWERS_BYTES), progress.advance
    scored = (
        score_samples(loaded_recipe(delivered, Thresholds()), unseen, device, on_image=step, answers=answers)
        if unseen
        else []
    )
    thresholds, times = choose(scored), []
    if not plan.beside:
        folders, original = [split.folder for split in modules], plan.slims.manifest if plan.slims else None
        notes = add_size_ratios(loaded_recipe(delivered, thresholds), folders, unseen, original, device)
        _tell(notes, material, progress)
    for split, module in modules.items():
        own = [sample for sample in samples if sample in split.held_out] or samples
        some = own[:: 1 + len(own) * len(modules) // (_LARGE_PARITY_IMAGES if plan.network else _PARITY_IMAGES)]
        times.append(require_parity(module, loaded_recipe(split, thresholds), some, device))
        step()
    if not unseen:
        return thresholds, None, times[0]
    final = loaded_recipe(delivered, thresholds)
    figures = evaluate(
        final, unseen, device, on_image=step, escape_rate=plan.escape_rate, choose=choose, answers=answers
    )
    return thresholds, figures, times[0]


def _compare(original: LoadedRecipe, slim: Evaluation, plan: Plan, progress: ProgressListener) -> list[str]:
    unseen = [item.sample for item in slim.scored]
    progress.begin("Comparing", len(unseen))
    return compare(evaluate(original, unseen, plan.inference, on_image=progress.advance), slim)


def _paint_damage(
    loaded_recipe: LoadedRecipe, draft: Draft, samples: Sequence[Sample], plan: Plan, progress: ProgressListener
) -> tuple[DamageTestResult | None, str]:
    """The result, and the same in words. A slim copy that catches less than its original is refused."""
    originals = [(draft.alone(plan.slims), plan.inference)] if plan.slims else []
    # A published network may take seconds for an image.
    tests = run_held_out_damage_tests(
        [*originals, (loaded_recipe, plan.inference)], samples, progress, 1 if plan.network else DAMAGE_REPEATS
    )
    if not tests:
        return None, NO_DAMAGE_PAINTED
    return tests[-1], require_as_much_caught(tests, REMEDY) if originals else tests[-1].as_text()


def _deliver(draft: Draft, plan: Plan, manifest: Manifest, thresholds: Thresholds) -> None:
    plan.require_free()
    plan.staged.rename(plan.model_folder)
    final = (
        draft.seconded_by(plan.name, thresholds) if plan.beside else draft.judged_by(plan.name, manifest, thresholds)
    )
    final.write(plan.recipe_file, beside=plan.beside)
    shutil.rmtree(plan.work_folder, ignore_errors=True)
