"""Teaching from start to finish: labelled images in; a model, its report and a draft recipe out."""

import shutil
from collections.abc import Iterable, Mapping, Sequence

from torch import nn

from station.core.errors import InputError
from station.core.manifest import MANIFEST_FILE, Manifest
from station.core.product import Product, load_model
from station.core.progress import Watcher
from station.dataset.sample import Sample
from station.dataset.scoring import Scored, Thresholds, choose_thresholds
from station.quality.damage.trial import NOT_PAINTED, REPEATS, DamageTest
from station.quality.damage.unseen import damage_tests
from station.quality.evaluation import Evaluation, evaluate, judge
from station.quality.examiner import Answers
from station.quality.speed_cost import require_as_much_caught
from station.teach.appearance import add_appearance_checks
from station.teach.card import Taught, write_papers
from station.teach.carrying import carry_rules, no_higher_than, threshold_notes
from station.teach.draft import Draft
from station.teach.export import export, require_device
from station.teach.learning import learn, manifest_for, shortage
from station.teach.material import Material, prepare
from station.teach.parity import require_parity
from station.teach.plan import Plan
from station.teach.scales import shrinking_notes
from station.teach.size_ratios import add_size_ratios
from station.teach.slim.comparing import REMEDY, compare, require_comparable
from station.teach.splits import Split, choose_splits

_PARITY_IMAGES = 120
_LARGE_PARITY_IMAGES = 20
_ANSWERS_BYTES = 2**29


def teach(samples: Sequence[Sample], draft: Draft, plan: Plan, watcher: Watcher, notes: Sequence[str] = ()) -> Taught:
    """Nothing appears under `models` or `recipes` until all of it has been made and checked."""
    draft.require_own_name(plan.name)
    require_device(plan.inference)
    with plan.room():
        watcher.begin("Cutting regions", len(samples))
        material = prepare(samples, draft.region, plan.task, plan.work_folder, watcher.advance, draft.shading)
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
            watcher.tell(note)
        if plan.slims:
            require_comparable(plan.task, [sample for split in splits for sample in split.held_out])

        subsets = [split.subset_of(material) for split in splits]
        learned = learn(plan, list(material.examples.values()), subsets, draft.region.tiles, watcher)
        modules = dict(zip(splits, learned.modules, strict=True))
        for split, module in modules.items():
            export(module, manifest, split.folder)
            split.write_seen(samples)
        _tell([add_appearance_checks(splits, samples, draft, watcher)], material, watcher)
        thresholds, evaluation, region_ms = _check(modules, samples, draft, plan, material, watcher)
        if not plan.beside:
            thresholds = rules.covered_by(thresholds)
            _tell(threshold_notes(draft.region, rules, thresholds), material, watcher)
        if plan.slims and evaluation:
            _tell(_compare(draft.alone(plan.slims), evaluation, plan, watcher), material, watcher)
        taught_files = load_model(splits[0].folder / MANIFEST_FILE)
        product = draft.judged_by(plan.name, taught_files.manifest, thresholds).alone(taught_files)
        unseen = [item.sample for item in evaluation.scored] if evaluation else samples
        damage, note = _paint_damage(product, draft, unseen, plan, watcher)
        _tell([note], material, watcher)
        if (timely := draft.with_time_for(region_ms)) is not draft:
            note = (
                f"A region takes {region_ms:,.0f} ms on this PC ({plan.inference.device}), so the draft's deadline_ms "
                f"is {timely.recipe.deadline_ms:,}, and not {draft.recipe.deadline_ms:,}. The PLC must wait as long."
            )
            _tell([note], material, watcher)

        trained_on = [sample for sample in material.examples if sample not in splits[0].held_out]
        taught = Taught(
            plan, manifest, learned.method, learned.start, trained_on, thresholds, evaluation, damage, material.notes
        )
        write_papers(plan.staged, taught, notes)
        _deliver(timely, plan, manifest, thresholds)
    return taught


def _tell(notes: Iterable[str], material: Material, watcher: Watcher) -> None:
    """Shows them now, and keeps them for the card and the report."""
    for note in notes:
        material.notes.append(note)
        watcher.tell(note)


def _check(
    modules: Mapping[Split, nn.Module],
    samples: Sequence[Sample],
    draft: Draft,
    plan: Plan,
    material: Material,
    watcher: Watcher,
) -> tuple[Thresholds, Evaluation | None, float]:
    """From the exported files, through the line's pipeline, on parts that the judging model did not see.

    The number is the time that a region takes, in ms.
    """

    def product(split: Split, thresholds: Thresholds) -> Product:
        files = load_model(split.folder / MANIFEST_FILE)
        return draft.judged_by(plan.name, files.manifest, thresholds).alone(files)

    def choose(scored: Sequence[Scored]) -> Thresholds:
        # Beside a trained model, the known defects are that model's to catch.
        deciding = [item for item in scored if item.good or not plan.beside]
        chosen = choose_thresholds(deciding, plan.escape_rate, plan.false_reject_rate)
        return no_higher_than(draft.region, chosen) if plan.slims else chosen

    delivered = next(iter(modules))
    unseen = [sample for sample in samples if any(sample in split.held_out for split in modules)]
    watcher.begin("Checking", 2 * len(unseen) + len(modules))
    device, answers, step = plan.inference, Answers(_ANSWERS_BYTES), watcher.advance
    scored = judge(product(delivered, Thresholds()), unseen, device, on_image=step, answers=answers) if unseen else []
    thresholds, times = choose(scored), []
    if not plan.beside:
        folders, original = [split.folder for split in modules], plan.slims.manifest if plan.slims else None
        notes = add_size_ratios(product(delivered, thresholds), folders, unseen, original, device)
        _tell(notes, material, watcher)
    for split, module in modules.items():
        own = [sample for sample in samples if sample in split.held_out] or samples
        some = own[:: 1 + len(own) * len(modules) // (_LARGE_PARITY_IMAGES if plan.network else _PARITY_IMAGES)]
        times.append(require_parity(module, product(split, thresholds), some, device))
        step()
    if not unseen:
        return thresholds, None, times[0]
    final = product(delivered, thresholds)
    figures = evaluate(
        final, unseen, device, on_image=step, escape_rate=plan.escape_rate, choose=choose, answers=answers
    )
    return thresholds, figures, times[0]


def _compare(original: Product, slim: Evaluation, plan: Plan, watcher: Watcher) -> list[str]:
    unseen = [item.sample for item in slim.scored]
    watcher.begin("Comparing", len(unseen))
    return compare(evaluate(original, unseen, plan.inference, on_image=watcher.advance), slim)


def _paint_damage(
    product: Product, draft: Draft, samples: Sequence[Sample], plan: Plan, watcher: Watcher
) -> tuple[DamageTest | None, str]:
    """The result, and the same in words. A slim copy that catches less than its original is refused."""
    originals = [(draft.alone(plan.slims), plan.inference)] if plan.slims else []
    # A published network may take seconds for an image.
    tests = damage_tests([*originals, (product, plan.inference)], samples, watcher, 1 if plan.network else REPEATS)
    if not tests:
        return None, NOT_PAINTED
    return tests[-1], require_as_much_caught(tests, REMEDY) if originals else tests[-1].as_text()


def _deliver(draft: Draft, plan: Plan, manifest: Manifest, thresholds: Thresholds) -> None:
    plan.require_free()
    plan.staged.rename(plan.model_folder)
    final = (
        draft.seconded_by(plan.name, thresholds) if plan.beside else draft.judged_by(plan.name, manifest, thresholds)
    )
    final.write(plan.recipe_file, beside=plan.beside)
    shutil.rmtree(plan.work_folder, ignore_errors=True)
