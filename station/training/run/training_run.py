"""Teaching from start to finish: labelled images in; a model, its report and a draft recipe out."""

import shutil
from collections.abc import Iterable, Mapping, Sequence

from torch import nn

from station.datasets.sample import Sample
from station.datasets.scores.thresholds import ScoredImage, Thresholds, choose_thresholds
from station.domain.errors import InputError
from station.quality.damage.damage_test import DAMAGE_REPEATS, NO_DAMAGE_PAINTED, DamageTestResult
from station.quality.evaluation.evaluating import Evaluation, evaluate, score_samples
from station.quality.evaluation.faster_model import require_as_much_caught
from station.quality.evaluation.held_out_damage import run_held_out_damage_tests
from station.quality.evaluation.sample_inspector import NetworkOutputCache
from station.recipe.loading import LoadedRecipe
from station.system.atomic_write import rename_into_place
from station.system.progress import ProgressListener
from station.training.data.scales import shrinking_notes
from station.training.data.training_set import TrainingSet, build_training_set
from station.training.export.onnx_export import export_model, require_device
from station.training.export.parity import require_parity
from station.training.export.size_ratios import add_size_ratios
from station.training.optimise.slim.comparing import REMEDY, compare, require_comparable
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.training.proposal.rule_transfer import no_higher_than, threshold_notes, transfer_rules
from station.training.run.appearance import add_appearance_checks
from station.training.run.methods import manifest_for, shortage, train_networks
from station.training.run.model_card import TrainingResult, write_card_and_report
from station.training.run.plan import TrainingPlan
from station.training.run.splits import TrainingSplit, choose_splits
from station.vision.models.manifest import MANIFEST_FILE, Manifest
from station.vision.models.model_files import load_model

_PARITY_IMAGES = 120
_LARGE_PARITY_IMAGES = 20
_ANSWERS_BYTES = 2**29


def run_training(
    samples: Sequence[Sample],
    proposal: ProposedRecipe,
    plan: TrainingPlan,
    progress: ProgressListener,
    notes: Sequence[str] = (),
) -> TrainingResult:
    """Nothing appears under `models` or `recipes` until all of it has been made and checked."""
    proposal.require_own_name(plan.name)
    require_device(plan.inference)
    with plan.reserved():
        progress.begin("Cutting regions", len(samples))
        training_set = build_training_set(
            samples, proposal.region, plan.task, plan.work_folder, progress.advance, proposal.shading
        )
        if why := shortage(plan, list(training_set.examples.values())):
            raise InputError(*training_set.notes, f"cannot teach {plan.task}: {why}")
        manifest = manifest_for(plan, training_set)
        training_set.resize(manifest.input, plan.work_folder)
        rules = transfer_rules(proposal.view, proposal.region, manifest)
        training_set.notes += [] if plan.slim_of else shrinking_notes(manifest.input, training_set.sizes)
        training_set.notes += [] if plan.beside else rules.notes
        proposal = proposal.with_image_checks(training_set.qualities, training_set.sizes)
        splits = choose_splits(plan, samples, training_set)
        for note in training_set.notes:
            progress.tell(note)
        if plan.slim_of:
            require_comparable(plan.task, [sample for split in splits for sample in split.held_out])

        subsets = [split.subset_of(training_set) for split in splits]
        learned = train_networks(plan, list(training_set.examples.values()), subsets, proposal.region.tiles, progress)
        modules = dict(zip(splits, learned.modules, strict=True))
        for split, module in modules.items():
            export_model(module, manifest, split.folder)
            split.write_seen(samples)
        _tell([add_appearance_checks(splits, samples, proposal, progress)], training_set, progress)
        thresholds, evaluation, region_ms = _check(modules, samples, proposal, plan, training_set, progress)
        if not plan.beside:
            thresholds = rules.covered_by(thresholds)
            _tell(threshold_notes(proposal.region, rules, thresholds), training_set, progress)
        if plan.slim_of and evaluation:
            _tell(_compare(proposal.single_region(plan.slim_of), evaluation, plan, progress), training_set, progress)
        taught_files = load_model(splits[0].folder / MANIFEST_FILE)
        loaded_recipe = proposal.with_model(plan.name, taught_files.manifest, thresholds).single_region(taught_files)
        unseen = [item.sample for item in evaluation.scored] if evaluation else samples
        damage, note = _paint_damage(loaded_recipe, proposal, unseen, plan, progress)
        _tell([note], training_set, progress)
        if (timely := proposal.with_time_for(region_ms)) is not proposal:
            note = (
                f"A region takes {region_ms:,.0f} ms on this PC ({plan.inference.device}), so the draft's deadline_ms "
                f"is {timely.recipe.deadline_ms:,}, and not {proposal.recipe.deadline_ms:,}. The PLC must wait as long."
            )
            _tell([note], training_set, progress)

        trained_on = [sample for sample in training_set.examples if sample not in splits[0].held_out]
        taught = TrainingResult(
            plan,
            manifest,
            learned.method,
            learned.start,
            trained_on,
            thresholds,
            evaluation,
            damage,
            training_set.notes,
        )
        write_card_and_report(plan.staging_folder, taught, notes)
        _deliver(timely, plan, manifest, thresholds)
    return taught


def _tell(notes: Iterable[str], training_set: TrainingSet, progress: ProgressListener) -> None:
    """Shows them now, and keeps them for the card and the report."""
    for note in notes:
        training_set.notes.append(note)
        progress.tell(note)


def _check(
    modules: Mapping[TrainingSplit, nn.Module],
    samples: Sequence[Sample],
    proposal: ProposedRecipe,
    plan: TrainingPlan,
    training_set: TrainingSet,
    progress: ProgressListener,
) -> tuple[Thresholds, Evaluation | None, float]:
    """From the exported files, through the line's pipeline, on parts that the judging model did not see.

    The number is the time that a region takes, in ms.
    """

    def loaded_recipe(split: TrainingSplit, thresholds: Thresholds) -> LoadedRecipe:
        files = load_model(split.folder / MANIFEST_FILE)
        return proposal.with_model(plan.name, files.manifest, thresholds).single_region(files)

    def choose(scored: Sequence[ScoredImage]) -> Thresholds:
        # Beside a trained model, the known defects are that model's to catch.
        deciding = [item for item in scored if item.good or not plan.beside]
        chosen = choose_thresholds(deciding, plan.escape_rate, plan.false_reject_rate)
        return no_higher_than(proposal.region, chosen) if plan.slim_of else chosen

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
        folders, original = [split.folder for split in modules], plan.slim_of.manifest if plan.slim_of else None
        notes = add_size_ratios(loaded_recipe(delivered, thresholds), folders, unseen, original, device)
        _tell(notes, training_set, progress)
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


def _compare(original: LoadedRecipe, slim: Evaluation, plan: TrainingPlan, progress: ProgressListener) -> list[str]:
    unseen = [item.sample for item in slim.scored]
    progress.begin("Comparing", len(unseen))
    return compare(evaluate(original, unseen, plan.inference, on_image=progress.advance), slim)


def _paint_damage(
    loaded_recipe: LoadedRecipe,
    proposal: ProposedRecipe,
    samples: Sequence[Sample],
    plan: TrainingPlan,
    progress: ProgressListener,
) -> tuple[DamageTestResult | None, str]:
    """The result, and the same in words. A slim copy that catches less than its original is refused."""
    originals = [(proposal.single_region(plan.slim_of), plan.inference)] if plan.slim_of else []
    # A published network may take seconds for an image.
    tests = run_held_out_damage_tests(
        [*originals, (loaded_recipe, plan.inference)], samples, progress, 1 if plan.network else DAMAGE_REPEATS
    )
    if not tests:
        return None, NO_DAMAGE_PAINTED
    return tests[-1], require_as_much_caught(tests, REMEDY) if originals else tests[-1].as_text()


def _deliver(proposal: ProposedRecipe, plan: TrainingPlan, manifest: Manifest, thresholds: Thresholds) -> None:
    plan.require_unused()
    rename_into_place(plan.staging_folder, plan.model_folder)
    final = (
        proposal.with_anomaly_model(plan.name, thresholds)
        if plan.beside
        else proposal.with_model(plan.name, manifest, thresholds)
    )
    final.write(plan.recipe_file, beside=plan.beside)
    shutil.rmtree(plan.work_folder, ignore_errors=True)
