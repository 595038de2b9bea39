"""A gauge study on listed parts that were fed during a capture. The line did not inspect them, so this does."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from station.config import InferenceConfig, StationContext
from station.domain import InspectionResult, OperationError, Reason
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
    # A capture reads no codes, so a part that is listed by the serial in its code can be in any frame.
    by_serial = {each: listed for listed in reference.parts if not found[listed] for each in listed.ids}
    wanted = stored if by_serial else [record for records in found.values() for record in records]
    taken = [record for record in wanted if record.key in files and record.sent_reason == Reason.CAPTURED]
    results = _inspect(taken, files, loaded_recipe, progress)

    def trial(record: StoredPart, result: InspectionResult | None) -> GaugeTrial:
        captured = replace(trial_of(record, ""), recipe=loaded_recipe.name, version=loaded_recipe.version)
        if result is None:
            return captured
        places = [("", result), *((position.name, position.result) for position in result.positions)]
        measured = tuple((name, each) for name, own in places if not own.reason.is_fault for each in own.measurements)
        return replace(captured, verdict=verdict_of(result), reason=result.reason.slug, measurements=measured)

    trials = {listed: [trial(record, results.get(record.key)) for record in own] for listed, own in found.items()}
    for record in taken:
        for own in (results[record.key], *(position.result for position in results[record.key].positions)):
            if listed := by_serial.get(own.serial):
                found[listed].append(record)
                trials[listed].append(trial(record, own))
    parts = [ReferencePart(listed.name, listed.verdict, tuple(own)) for listed, own in trials.items()]
    unlisted = len(files.keys() - {record.key for records in found.values() for record in records})
    counts = {"unlisted": unlisted, "lost": read_capture_info(folder).lost}
    notes = [*simulation_notes(found), *(Phrase(f"gauge.{what}", {"count": n}) for what, n in counts.items() if n)]
    return PresentedParts(parts, {"source": Phrase("gauge.capture"), "capture": folder.name}, notes, reference.two_way)


def _inspect(
    records: list[StoredPart], files: dict[str, dict[str, Path]], recipe: LoadedRecipe, progress: ProgressListener
) -> dict[str, InspectionResult]:
    """The result for each record's key."""
    views = {view_tag(view.name): view.name for view in recipe.recipe.views}
    images = (
        PartImages({views[tag]: file for tag, file in files[each.key].items() if tag in views}, plc_serial=each.serial)
        for each in records
    )
    progress.begin("Judging", len(records))
    results = {}
    for record, each in zip(records, reinspect(images, OfflineRecipe(recipe, InferenceConfig(threads=1))), strict=True):
        results[record.key] = each.result
        progress.advance()
    return results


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
