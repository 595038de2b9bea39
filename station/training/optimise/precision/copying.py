"""Making a copy of a recipe's model in a lower precision. It is written only if it inspects as well as the model."""

import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from station.config import InferenceConfig
from station.datasets import FOLDS_FOLDER, Sample, write_training_digests
from station.datasets.scores import ScoredImage, part_key
from station.domain import InputError
from station.inspection import OfflineRecipe, PartImages
from station.quality.evaluation import (
    ModelCandidate,
    NetworkOutputCache,
    SampleInspector,
    compare_pipelines,
    describe_images,
    evaluate,
    hold_out,
    model_candidates,
    require_as_good,
    require_as_much_caught,
    run_held_out_damage_tests,
    scored_of,
)
from station.recipe import LoadedRecipe
from station.system import ProgressListener
from station.training.optimise.precision.converting import convert
from station.training.optimise.precision.verdicts import (
    SHIFTS,
    caught_defects,
    escapes,
    lower_threshold,
    require_same_verdicts,
)
from station.training.proposal.output_paths import CARD_FILE, TRAINING_RECORD_FILE, OutputPaths
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.vision.models import MANIFEST_FILE, ModelFiles, Precision, load_model

T = TypeVar("T")
_CALIBRATION_IMAGES = 100
_EVERY_NTH_PART = 4
_KNOWN_IMAGES = 200
_TIMED_IMAGES = 20
_CACHE_BYTES = 2**29
_REMEDY = "Keep the model that you have."


@dataclass(frozen=True)
class PrecisionCopyPlan(OutputPaths):
    """The settings of `station model copy`. `inference` says where the copy is checked."""

    precision: Precision
    inference: InferenceConfig


def make_precision_copy(
    samples: Sequence[Sample],
    proposal: ProposedRecipe,
    files: ModelFiles,
    plan: PrecisionCopyPlan,
    progress: ProgressListener,
) -> list[str]:
    """Copy `files`, the model of the proposal's region, and write its recipe. Gives what was measured, in words."""
    if files.manifest.precision != "float32":
        raise InputError(f"model {proposal.region.model} is in {files.manifest.precision} already. Copy its original")
    proposal.require_own_name(plan.name)
    with plan.reserved():
        try:
            calibrating, tested = _split_samples(samples, model_candidates(files))
            hold_out(proposal.single_region(files), tested)
            progress.begin("Calibrating", sum(map(len, calibrating.values())))
            for candidate, own in calibrating.items():
                folder = plan.staging_folder / FOLDS_FOLDER / candidate.fold if candidate.fold else plan.staging_folder
                convert(proposal.single_region(candidate.files), plan.precision, own, folder, progress.advance)
                if candidate.seen is not None:
                    write_training_digests(folder, own, candidate.seen)
            checked, notes = _check(samples, tested, proposal, files, plan, progress)
            _write_card(proposal.region.required_model, files, plan, notes)
            if (record := files.onnx.parent / TRAINING_RECORD_FILE).is_file():
                shutil.copy(record, plan.staging_folder)
            plan.deliver(checked)
        finally:
            shutil.rmtree(plan.staging_folder, ignore_errors=True)
    return notes


def _split_samples(
    samples: Sequence[Sample], candidates: Sequence[ModelCandidate]
) -> tuple[dict[ModelCandidate, list[Sample]], list[Sample]]:
    """The images that calibrate each model, and those that test them. No image does both for one model.

    Where a model's training images are not known or not at hand, some parts are set aside in their place.
    """
    trained = {each: [sample for sample in samples if sample.digest in (each.seen or ())] for each in candidates}
    parts = [] if all(trained.values()) else list(dict.fromkeys(map(part_key, _by_label(samples))))
    aside = set(_evenly_spaced(parts[::_EVERY_NTH_PART], _CALIBRATION_IMAGES))
    spare = [sample for sample in samples if part_key(sample) in aside]
    calibrating = {each: _balanced_choice(own or spare, _CALIBRATION_IMAGES) for each, own in trained.items()}
    if not (tested := [sample for sample in samples if part_key(sample) not in aside]):
        raise InputError(
            "a copy needs some parts to calibrate it and others to test it, but the images show only one part"
        )
    return calibrating, tested


def _by_label(samples: Sequence[Sample]) -> list[Sample]:
    return sorted(samples, key=lambda sample: (sample.label, sample.digest))


def _balanced_choice(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Choose images, up to half of them defective, because defects cause the largest values in the layers."""
    bad = _evenly_spaced([sample for sample in _by_label(samples) if not sample.good], count // 2)
    return bad + _evenly_spaced([sample for sample in _by_label(samples) if sample.good], count - len(bad))


def _evenly_spaced(items: Sequence[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[n * len(items) // count] for n in range(count)]


def _check(
    samples: Sequence[Sample],
    tested: Sequence[Sample],
    proposal: ProposedRecipe,
    files: ModelFiles,
    plan: PrecisionCopyPlan,
    progress: ProgressListener,
) -> tuple[ProposedRecipe, list[str]]:
    """The original runs on the CPU, as it was validated, and the copy on the stated device."""
    copied, original = load_model(plan.staging_folder / MANIFEST_FILE), proposal.single_region(files)
    device, cache, step = plan.inference, NetworkOutputCache(_CACHE_BYTES), progress.advance
    progress.begin("Judging with the original", len(tested))
    before = evaluate(original, tested, InferenceConfig(), on_image=step)
    # Where fold models give the figures, the model that is delivered would otherwise never be tried.
    known = _balanced_choice(samples, _KNOWN_IMAGES) if before.by_fold_models else []
    known_before = _score_with_final_model(original, known, InferenceConfig(), None)

    trial = proposal.with_model_copy(plan.name)
    unseen, seen = caught_defects(before.scored), caught_defects(known_before)
    for shift in SHIFTS:
        copy = trial.single_region(copied)
        unseen = escapes(unseen, _score_held_out(copy, unseen, tested, device, cache))
        seen = escapes(seen, _score_with_final_model(copy, [item.sample for item in seen], device, cache))
        if not unseen and not seen:
            break
        trial = proposal.with_model_copy(plan.name, partial(lower_threshold, shift=shift))

    copy = trial.single_region(copied)
    progress.begin("Judging with the copy", len(tested))
    after = evaluate(copy, tested, device, on_image=step, answers=cache)
    notes = [require_as_good(before, after, _REMEDY)]
    if (old := proposal.region.lowest_score) != (new := trial.region.lowest_score):
        notes.append(f"To catch every defect, the new recipe accepts only scores under {new:g}, and not {old:g}.")
    remedy = " ".join([*notes, _REMEDY])
    notes.append(require_same_verdicts(before.scored, after.scored, describe_images(before), remedy))
    if known:
        known_after = _score_with_final_model(copy, known, device, cache)
        notes.append(require_same_verdicts(known_before, known_after, "images under the final model", remedy))
    pair = [(original, InferenceConfig()), (copy, device)]
    notes.append(require_as_much_caught(run_held_out_damage_tests(pair, tested, progress), _REMEDY))
    return trial, [*notes, _timing(original, copy, tested, device)]


def _score_held_out(
    loaded_recipe: LoadedRecipe,
    wanted: Sequence[ScoredImage],
    tested: Sequence[Sample],
    inference: InferenceConfig,
    cache: NetworkOutputCache,
) -> list[ScoredImage]:
    """Each by the model that `evaluate` would choose for it, which depends on all the images of its part."""
    samples = {item.sample for item in wanted}
    scored: dict[Sample, ScoredImage] = {}
    for batch in hold_out(loaded_recipe, tested).batches:
        own = [sample for sample in batch.samples if sample in samples]
        scored |= dict(zip(own, _score_with_final_model(batch.loaded_recipe, own, inference, cache), strict=True))
    return [scored[item.sample] for item in wanted]


def _score_with_final_model(
    loaded_recipe: LoadedRecipe,
    samples: Sequence[Sample],
    inference: InferenceConfig,
    cache: NetworkOutputCache | None,
) -> list[ScoredImage]:
    if not samples:
        return []
    inspector = SampleInspector(loaded_recipe, inference, cache)
    return [scored_of(each.part.sample, each.result) for each in inspector.inspect(samples)]


def _timing(original: LoadedRecipe, copy: LoadedRecipe, samples: Sequence[Sample], inference: InferenceConfig) -> str:
    view = original.recipe.views[0].name
    parts = ((str(sample.image), PartImages({view: sample.image})) for sample in _evenly_spaced(samples, _TIMED_IMAGES))
    plain = inference if inference.on_gpu else InferenceConfig()
    timed = compare_pipelines(OfflineRecipe(original, plain), OfflineRecipe(copy, inference), parts)
    old, new = (side.network_ms for side in (timed.first, timed.second))
    gain = "" if new < old else " The copy is no faster here."
    return f"The network takes {new:.1f} ms on {inference.device}, and the original {old:.1f} on {plain.device}.{gain}"


def _write_card(name: str, files: ModelFiles, plan: PrecisionCopyPlan, notes: Sequence[str]) -> None:
    origin = (
        f"A copy in {plan.precision} of model {name} (SHA-256 {files.manifest.sha256[:16]}), whose card gives its "
        f"data and licences. It was checked on the device {plan.inference.device}."
    )
    paragraphs = [f"# {plan.name}", *(textwrap.fill(text, 120) for text in (origin, " ".join(notes)))]
    (plan.staging_folder / CARD_FILE).write_text("\n\n".join(paragraphs) + "\n", "utf-8")
