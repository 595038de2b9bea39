"""A gauge study on listed parts that were fed during a capture. The line did not inspect them, so this does."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from station.config import InferenceConfig, StationContext
from station.domain import OperationError, Reason
from station.inspection import OfflineRecipe, PartImages, reinspect
from station.line.capture import recipe_for_capture
from station.line.recipes import read_recipe
from station.operations.gauge.recorded import records_of, simulation_notes, trial_of, verdict_of
from station.quality.gauge import GaugeTrial, PresentedParts, ReferenceList, ReferencePart
from station.quality.reports import Phrase
from station.recipe import LoadedRecipe, RecipeLibrary
from station.store import load_archived_recipe
from station.store.images import capture_folder, captured_frames_in, read_capture_info, record_keys, view_tag
from station.store.records import PartSearch, StoredPart, parts_by_key
from station.system import ProgressListener


def captured_parts(
    context: StationContext, reference: ReferenceList, name: str, version: str, progress: ProgressListener
) -> PresentedParts:
    """Uses the recipe's files, or its archived `version`. It takes one CPU thread, so as not to slow the line."""
    folder = capture_folder(context, name)
    files = _files_by_key(folder)
    if not (stored := list(parts_by_key(context, list(files)))):
        raise OperationError("nothing_presented", f"{folder} is not a capture, or none of its frames has a record.")
    loaded_recipe = (
        load_archived_recipe(context, version)
        if version
        else read_recipe(context, RecipeLibrary.of(context).recipe(stored[-1].recipe))
    )
    _require_same_shots(context, loaded_recipe, stored)
    times = [record.time for record in stored]
    during = PartSearch(since=min(times), until=max(times) + timedelta(milliseconds=1), outcomes=("capture",))
    found = {
        listed: [record for record in records if record.key in files or record.sent_reason.is_fault]
        for listed, records in records_of(context, reference, during).items()
    }
    tags = {view_tag(view.name): view.name for view in loaded_recipe.recipe.views}
    taken = [r.key for rs in found.values() for r in rs if r.key in files and r.sent_reason == Reason.CAPTURED]
    images = (PartImages({tags[tag]: file for tag, file in files[key].items() if tag in tags}) for key in taken)
    progress.begin("Judging", len(taken))
    results = {}
    for key, each in zip(
        taken, reinspect(images, OfflineRecipe(loaded_recipe, InferenceConfig(threads=1))), strict=True
    ):
        results[key] = {"verdict": verdict_of(each.result), "reason": each.result.reason.slug}
        progress.advance()

    def trial(record: StoredPart) -> GaugeTrial:
        new: dict[str, Any] = results.get(record.key, {})
        return replace(trial_of(record, ""), recipe=loaded_recipe.name, version=loaded_recipe.version, **new)

    parts = [ReferencePart(part.name, part.verdict, tuple(map(trial, records))) for part, records in found.items()]
    unlisted = len(files.keys() - {record.key for records in found.values() for record in records})
    counts = {"unlisted": unlisted, "lost": read_capture_info(folder).lost}
    notes = [*simulation_notes(found), *(Phrase(f"gauge.{what}", {"count": n}) for what, n in counts.items() if n)]
    return PresentedParts(parts, {"source": Phrase("gauge.capture"), "capture": folder.name}, notes, reference.two_way)


def _files_by_key(folder: Path) -> dict[str, dict[str, Path]]:
    """Each record's files, by the tag of their view. A part whose files were deleted has none, and gives a fault."""
    keys = record_keys(folder)
    files: dict[str, dict[str, Path]] = {key: {} for key in keys.values()}
    for frame in captured_frames_in(folder):
        if frame.part in keys:
            files[keys[frame.part]][frame.view] = frame.path
    return files


def _require_same_shots(context: StationContext, loaded_recipe: LoadedRecipe, stored: list[StoredPart]) -> None:
    shot_with = recipe_for_capture(context, loaded_recipe).version
    if any(record.recipe_version != shot_with for record in stored):
        raise OperationError(
            "other_shots",
            f"The capture was not taken with the settings of {loaded_recipe.name} {loaded_recipe.version}. Name the "
            "version that ran then. Or capture under a new name, with that recipe active and with its own exposure.",
        )
