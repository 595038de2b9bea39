"""From a recipe to a copy of its model in less precision, with a draft recipe: written only if it judges as well."""

import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from station.config.station_file import InferenceConfig
from station.datasets.sample import Sample
from station.datasets.scores.thresholds import ScoredImage, part_key
from station.datasets.training_digests import FOLDS_FOLDER, write_training_digests
from station.domain.errors import InputError
from station.inspection.pipeline import Pipeline
from station.quality.evaluation.comparison import compare_pipelines
from station.quality.evaluation.evaluating import evaluate
from station.quality.evaluation.faster_model import describe_images, require_as_good, require_as_much_caught
from station.quality.evaluation.held_out import ModelCandidate, hold_out, model_candidates
from station.quality.evaluation.held_out_damage import run_held_out_damage_tests
from station.quality.evaluation.metrics import scored_of
from station.quality.evaluation.sample_inspector import NetworkOutputCache, SampleInspector
from station.recipe.loading import LoadedRecipe
from station.system.atomic_write import rename_into_place
from station.system.progress import ProgressListener
from station.training.optimise.precision.converting import convert
from station.training.optimise.precision.verdicts import SHIFTS, caught_defects, escapes, lowered, require_same_verdicts
from station.training.proposal.output_paths import OutputPaths
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.vision.models.manifest import MANIFEST_FILE, Precision
from station.vision.models.model_files import ModelFiles, load_model

T = TypeVar("T")
_CALIBRATING = 100
_EVERY_NTH_PART = 4
_KNOWN_IMAGES = 200
_TIMED_IMAGES = 20
_ANSWERS_BYTES = 2**29
_REMEDY = "Keep the model that you have."


@dataclass(frozen=True)
class PrecisionCopyPlan(OutputPaths):
    """`inference` says where the copy is checked."""

    precision: Precision
    inference: InferenceConfig


def make_precision_copy(
    samples: Sequence[Sample],
    proposal: ProposedRecipe,
    files: ModelFiles,
    order: PrecisionCopyPlan,
    progress: ProgressListener,
) -> list[str]:
    """`files` is the model of the draft's region. Gives what was measured, in words."""
    if files.manifest.precision != "float32":
        raise InputError(f"model {proposal.region.model} is in {files.manifest.precision} already; copy its original")
    proposal.require_own_name(order.name)
    with order.reserved():
        try:
            calibrating, tested = _share_out(samples, model_candidates(files))
            hold_out(proposal.single_region(files), tested)
            progress.begin("Calibrating", sum(map(len, calibrating.values())))
            for candidate, own in calibrating.items():
                folder = (
                    order.staging_folder / FOLDS_FOLDER / candidate.fold if candidate.fold else order.staging_folder
                )
                convert(proposal.single_region(candidate.files), order.precision, own, folder, progress.advance)
                if candidate.seen is not None:
                    write_training_digests(folder, own, candidate.seen)
            checked, findings = _check(samples, tested, proposal, files, order, progress)
            _write_card(proposal.region.model, files, order, findings)
            order.require_unused()
            rename_into_place(order.staging_folder, order.model_folder)
            checked.write(order.recipe_file, beside=False)
        finally:
            shutil.rmtree(order.staging_folder, ignore_errors=True)
    return findings


def _share_out(
    samples: Sequence[Sample], candidates: Sequence[ModelCandidate]
) -> tuple[dict[ModelCandidate, list[Sample]], list[Sample]]:
    """What calibrates each model, and what may test them. No image does both for one model.

    Where a model's training images are not known or not at hand, some parts are set aside in their place.
    """
    trained = {each: [sample for sample in samples if sample.digest in (each.seen or ())] for each in candidates}
    parts = [] if all(trained.values()) else list(dict.fromkeys(map(part_key, _by_label(samples))))
    aside = set(_spread(parts[::_EVERY_NTH_PART], _CALIBRATING))
    spare = [sample for sample in samples if part_key(sample) in aside]
    calibrating = {each: _some(own or spare, _CALIBRATING) for each, own in trained.items()}
    if not (tested := [sample for sample in samples if part_key(sample) not in aside]):
        raise InputError("a copy needs some parts to calibrate it and others to test it; the images show only one")
    return calibrating, tested


def _by_label(samples: Sequence[Sample]) -> list[Sample]:
    return sorted(samples, key=lambda sample: (sample.label, sample.digest))


def _some(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Half of them defective where there are so many, since defects drive the layers furthest."""
    bad = _spread([sample for sample in _by_label(samples) if not sample.good], count // 2)
    return bad + _spread([sample for sample in _by_label(samples) if sample.good], count - len(bad))


def _spread(items: Sequence[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[n * len(items) // count] for n in range(count)]


def _check(
    samples: Sequence[Sample],
    tested: Sequence[Sample],
    proposal: ProposedRecipe,
    files: ModelFiles,
    order: PrecisionCopyPlan,
    progress: ProgressListener,
) -> tuple[ProposedRecipe, list[str]]:
    """The original runs on the CPU, as it was validated, and the copy on the stated device."""
    copy, original = load_model(order.staging_folder / MANIFEST_FILE), proposal.single_region(files)
    device, answers, step = order.inference, NetworkOutputCache(_ANSWERS_BYTES), progress.advance
    progress.begin("Judging with the original", len(tested))
    before = evaluate(original, tested, InferenceConfig(), on_image=step)
    # Where fold models give the figures, the model that is delivered would otherwise never be tried.
    known = _some(samples, _KNOWN_IMAGES) if before.by_fold_models else []
    known_before = _judged_by_own(original, known, InferenceConfig(), None)

    trial, unseen, seen = (
        proposal.with_model_copy(order.name),
        caught_defects(before.scored),
        caught_defects(known_before),
    )
    for shift in SHIFTS:
        unseen = escapes(unseen, _judged_as(trial.single_region(copy), unseen, tested, device, answers))
        seen = escapes(seen, _judged_by_own(trial.single_region(copy), [item.sample for item in seen], device, answers))
        if not unseen and not seen:
            break
        trial = proposal.with_model_copy(order.name, partial(lowered, shift=shift))

    progress.begin("Judging with the copy", len(tested))
    after = evaluate(trial.single_region(copy), tested, device, on_image=step, answers=answers)
    findings = [require_as_good(before, after, _REMEDY)]
    if (old := proposal.region.lowest_score) != (new := trial.region.lowest_score):
        findings.append(f"So that no defect slips through, the draft accepts only under {new:g}, and not {old:g}.")
    remedy = " ".join([*findings, _REMEDY])
    findings.append(require_same_verdicts(before.scored, after.scored, describe_images(before), remedy))
    if known:
        known_after = _judged_by_own(trial.single_region(copy), known, device, answers)
        findings.append(require_same_verdicts(known_before, known_after, "images under the final model", remedy))
    pair = [(original, InferenceConfig()), (trial.single_region(copy), device)]
    findings.append(require_as_much_caught(run_held_out_damage_tests(pair, tested, progress), _REMEDY))
    return trial, [*findings, _timing(original, trial.single_region(copy), tested, device)]


def _judged_as(
    loaded_recipe: LoadedRecipe,
    wanted: Sequence[ScoredImage],
    tested: Sequence[Sample],
    inference: InferenceConfig,
    answers: NetworkOutputCache,
) -> list[ScoredImage]:
    """Each by the model that `evaluate` would choose for it, which depends on all the images of its part."""
    samples = {item.sample for item in wanted}
    scored: dict[Sample, ScoredImage] = {}
    for batch in hold_out(loaded_recipe, tested).batches:
        own = [sample for sample in batch.samples if sample in samples]
        scored |= dict(zip(own, _judged_by_own(batch.loaded_recipe, own, inference, answers), strict=True))
    return [scored[item.sample] for item in wanted]


def _judged_by_own(
    loaded_recipe: LoadedRecipe,
    samples: Sequence[Sample],
    inference: InferenceConfig,
    answers: NetworkOutputCache | None,
) -> list[ScoredImage]:
    if not samples:
        return []
    inspector = SampleInspector(loaded_recipe, inference, answers)
    return [scored_of(each.part.sample, each.result) for each in inspector.inspect(samples)]


def _timing(original: LoadedRecipe, copy: LoadedRecipe, samples: Sequence[Sample], inference: InferenceConfig) -> str:
    view = original.recipe.views[0].name
    parts = ((str(sample.image), {view: sample.read()}) for sample in _spread(samples, _TIMED_IMAGES))
    plain = inference if inference.on_gpu else InferenceConfig()
    timed = compare_pipelines(Pipeline(original, plain), Pipeline(copy, inference), parts)
    old, new = (side.network_ms for side in (timed.first, timed.second))
    gain = "" if new < old else " The copy is no faster here."
    return f"The network takes {new:.1f} ms on {inference.device}, and the original {old:.1f} on {plain.device}.{gain}"


def _write_card(name: str, files: ModelFiles, order: PrecisionCopyPlan, findings: Sequence[str]) -> None:
    origin = (
        f"A copy in {order.precision} of model {name} (SHA-256 {files.manifest.sha256[:16]}), whose card gives its "
        f"data and licences. It was checked on the device {order.inference.device}."
    )
    paragraphs = [f"# {order.name}", *(textwrap.fill(text, 120) for text in (origin, " ".join(findings)))]
    (order.staging_folder / "card.md").write_text("\n\n".join(paragraphs) + "\n", "utf-8")
