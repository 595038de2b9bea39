"""A training run: from labelled images to a model, its report and a new recipe."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

from torch import nn

from station.datasets import Sample
from station.datasets.scores import ScoredImage, Thresholds, choose_thresholds
from station.quality.damage import DAMAGE_REPEATS, NO_DAMAGE_PAINTED, DamageTestResult
from station.quality.evaluation import (
    Evaluation,
    NetworkOutputCache,
    evaluate,
    require_as_much_caught,
    run_held_out_damage_tests,
    score_samples,
)
from station.recipe import LoadedRecipe
from station.system import ProgressListener
from station.training.data.layouts import layout_of_input, layout_to_teach
from station.training.data.scales import shrinking_notes
from station.training.data.training_set import build_training_set
from station.training.export.onnx_export import export_model, require_device, require_parity
from station.training.export.size_ratios import add_size_ratios
from station.training.optimise.slim.comparing import SLIM_REMEDY, compare_with_original, require_comparable
from station.training.proposal.locator_choice import with_locator_if_parts_move
from station.training.proposal.pixel_format import with_layout_of_images
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.training.proposal.rule_transfer import no_higher_than, threshold_notes, transfer_rules
from station.training.run.appearance import add_appearance_checks
from station.training.run.method_choice import with_method
from station.training.run.methods import manifest_for, train_networks
from station.training.run.model_card import TrainingResult, write_card_and_report
from station.training.run.plan import TrainingPlan, choose_splits
from station.training.run.training_record import TrainingRecord
from station.vision.models import MANIFEST_FILE, load_model

_PARITY_IMAGES = 120
_LARGE_PARITY_IMAGES = 20
_CACHE_BYTES = 2**29


def run_training(
    samples: Sequence[Sample],
    proposal: ProposedRecipe,
    plan: TrainingPlan,
    progress: ProgressListener,
    notes: Sequence[str] = (),
) -> TrainingResult:
    """Train a model. Nothing appears under `models` or `recipes` until all of it has been made and checked.

    `notes` are remarks on the labels, which go into the report.
    """
    proposal.require_own_name(plan.name)
    require_device(plan.inference)
    with plan.reserved():
        return _TrainingRun(samples, proposal, plan, progress).run(notes)


class _TrainingRun:
    """The steps of one run. Making it prepares the images, and refuses what cannot be trained."""

    def __init__(
        self, samples: Sequence[Sample], proposal: ProposedRecipe, plan: TrainingPlan, progress: ProgressListener
    ) -> None:
        self.samples, self.progress = samples, progress
        self.notes: list[str] = []
        keeps_picture = bool(plan.beside or plan.slim_of or plan.improves)
        proposal, colour_notes = with_layout_of_images(proposal, samples, keeps_model=keeps_picture)
        self._note(*colour_notes)
        if not keeps_picture:
            proposal, locator_notes = with_locator_if_parts_move(proposal, samples, plan.name, progress)
            self._note(*locator_notes)
        original = plan.slim_of or plan.start_from
        layout = layout_of_input(original.manifest.input) if original else layout_to_teach(proposal.view, samples)
        progress.begin("Cutting regions", len(samples))
        self.data = data = build_training_set(
            samples,
            proposal.region,
            plan.task,
            plan.work_folder,
            progress.advance,
            proposal.shading,
            proposal.view,
            layout,
            with_sorted=not plan.network,
        )
        plan, method_notes = with_method(plan, data, proposal, layout, progress)
        self.plan, self.manifest = plan, manifest_for(plan, data, layout)
        data.resize(self.manifest.input, plan.work_folder)
        self.rules = transfer_rules(proposal.view, proposal.region, self.manifest)
        self.proposal = proposal if plan.improves else proposal.with_image_checks(data.pictures, data.sizes)
        self.splits, fold_notes = choose_splits(plan, samples, data)
        self.unseen = [sample for sample in samples if any(sample in split.held_out for split in self.splits)]
        self._note(*data.notes, *method_notes, *([] if original else shrinking_notes(self.manifest.input, data.sizes)))
        self._note(*([] if plan.beside else self.rules.notes), *fold_notes)
        if plan.slim_of:
            require_comparable(plan.task, self.unseen)

    def run(self, label_notes: Sequence[str]) -> TrainingResult:
        plan, proposal = self.plan, self.proposal
        trained = train_networks(plan, self.manifest, self.data, self.splits, proposal.region.tiles, self.progress)
        self._note(*trained.notes)
        for split, module in zip(self.splits, trained.modules, strict=True):
            export_model(module, self.manifest, split.folder)
            split.write_digests(self.samples)
        self._note(add_appearance_checks(self.splits, self.samples, proposal, self.progress, slim=bool(plan.slim_of)))

        thresholds, evaluation, region_ms = self._check_exports(trained.modules)
        if not plan.beside:
            thresholds = self.rules.covered_by(thresholds)
            self._note(*threshold_notes(proposal.region, self.rules, thresholds))
        if plan.slim_of and evaluation:
            self._compare(proposal.single_region(plan.slim_of), evaluation)
        unseen = [item.sample for item in evaluation.scored] if evaluation else self.samples
        damage = self._test_damage(self._loaded_recipe(thresholds), unseen)
        evaluation = evaluation and replace(evaluation, damage=damage)

        final = None if plan.improves else self._final_recipe(thresholds, region_ms)
        seen = [sample for sample in self.data.examples if sample not in self.splits[0].held_out]
        result = TrainingResult(plan, self.manifest, trained, seen, thresholds, evaluation, damage, self.notes)
        write_card_and_report(plan.staging_folder, result, label_notes)
        TrainingRecord.of(plan, self.samples, thresholds).write(plan.staging_folder)
        plan.deliver(final, beside=plan.beside)
        shutil.rmtree(plan.work_folder, ignore_errors=True)
        return result

    def _note(self, *notes: str) -> None:
        """Show the notes now, and keep them for the card and the report."""
        for note in notes:
            self.notes.append(note)
            self.progress.tell(note)

    def _loaded_recipe(self, thresholds: Thresholds, split: int = 0) -> LoadedRecipe:
        """The region alone, with the exported model of one split. That of split 0 will be delivered."""
        files = load_model(self.splits[split].folder / MANIFEST_FILE)
        return self.proposal.with_model(self.plan.name, files.manifest, thresholds).single_region(files)

    def _choose_thresholds(self, scored: Sequence[ScoredImage]) -> Thresholds:
        # Beside a trained model, an anomaly model need not catch the known defects.
        deciding = [item for item in scored if item.good or not self.plan.beside]
        chosen = choose_thresholds(deciding, self.plan.escape_rate, self.plan.false_reject_rate)
        return no_higher_than(self.proposal.region, chosen) if self.plan.slim_of else chosen

    def _check_exports(self, modules: Sequence[nn.Module]) -> tuple[Thresholds, Evaluation | None, float]:
        """Run the exported files through the line's pipeline, each on parts that it did not see.

        Gives the thresholds, the figures, and the time that a region takes in ms.
        """
        plan, unseen, device, step = self.plan, self.unseen, self.plan.inference, self.progress.advance
        self.progress.begin("Checking", 2 * len(unseen) + len(modules))
        cache, scored, times = NetworkOutputCache(_CACHE_BYTES), [], []
        if unseen:
            scored = score_samples(self._loaded_recipe(Thresholds()), unseen, device, on_image=step, answers=cache)
        thresholds = self._choose_thresholds(scored)
        if not plan.beside:
            folders, original = [split.folder for split in self.splits], plan.slim_of.manifest if plan.slim_of else None
            self._note(*add_size_ratios(self._loaded_recipe(thresholds), folders, unseen, original, device))
        for n, module in enumerate(modules):
            own = [sample for sample in self.samples if sample in self.splits[n].held_out] or self.samples
            some = own[:: 1 + len(own) * len(modules) // (_LARGE_PARITY_IMAGES if plan.is_large else _PARITY_IMAGES)]
            times.append(require_parity(module, self._loaded_recipe(thresholds, n), some, device))
            step()
        if not unseen:
            return thresholds, None, times[0]
        final, choose = self._loaded_recipe(thresholds), self._choose_thresholds
        figures = evaluate(
            final,
            unseen,
            device,
            on_image=step,
            escape_rate=plan.escape_rate,
            false_reject_rate=plan.false_reject_rate,
            choose=choose,
            answers=cache,
        )
        return thresholds, figures, times[0]

    def _compare(self, original: LoadedRecipe, slim: Evaluation) -> None:
        unseen = [item.sample for item in slim.scored]
        self.progress.begin("Comparing", len(unseen))
        before = evaluate(original, unseen, self.plan.inference, on_image=self.progress.advance)
        self._note(*compare_with_original(before, slim))

    def _test_damage(self, loaded_recipe: LoadedRecipe, samples: Sequence[Sample]) -> DamageTestResult | None:
        """Paint damage on good images. A slim copy that catches less of it than its original is refused."""
        plan = self.plan
        originals = [(self.proposal.single_region(plan.slim_of), plan.inference)] if plan.slim_of else []
        # A published network may take seconds for an image, and a feature model most of the deadline.
        repeats = 1 if plan.network else DAMAGE_REPEATS // 2 if plan.patches else DAMAGE_REPEATS
        tests = run_held_out_damage_tests(
            [*originals, (loaded_recipe, plan.inference)], samples, self.progress, repeats
        )
        if not tests:
            self._note(NO_DAMAGE_PAINTED)
            return None
        self._note(require_as_much_caught(tests, SLIM_REMEDY) if originals else tests[-1].as_text())
        return tests[-1]

    def _final_recipe(self, thresholds: Thresholds, region_ms: float) -> ProposedRecipe:
        plan = self.plan
        final = self.proposal.with_time_for(region_ms, plan.budget_ms if plan.patches else None)
        if (new := final.recipe.deadline_ms) != (old := self.proposal.recipe.deadline_ms):
            self._note(
                f"A region takes {region_ms:,.0f} ms on this PC ({plan.inference.device}), so the new recipe's "
                f"deadline_ms is {new:,}, and not {old:,}. The PLC must wait as long."
            )
        if plan.beside:
            return final.with_anomaly_model(plan.name, thresholds)
        return final.with_model(plan.name, self.manifest, thresholds)
