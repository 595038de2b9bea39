"""Releases a recipe, or withdraws its release.

`review_release` replays the parts, and records only a failure. `approve_release` releases what was reviewed.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from station.config import StationContext
from station.datasets import Sample
from station.datasets.parts import assign_parts
from station.datasets.reading import read_labelled_folder
from station.domain import Actor, InputError, OperationError
from station.inspection import OfflineRecipe
from station.operations.production import line
from station.quality.release import (
    FAILS,
    INSUFFICIENT,
    ReleaseAims,
    ReleaseReview,
    bad_part_keys,
    keep_bad_parts,
    review_recipe,
)
from station.recipe import LoadedRecipe, RecipeLibrary, calibration_problems, load_recipe, require_recipe_fits_station
from station.store import archive_recipe, load_archived_recipe
from station.store.audit import (
    Release,
    add_failed_review,
    add_release,
    add_withdrawal,
    equipment_hash,
    failed_reviews_of,
    release_in_use,
    release_of,
    remove_known_bad_parts,
    valid_releases,
)
from station.system import NoProgress, ProgressListener, write_atomically

MAX_REASON_LENGTH = 500
_TRIES_WHILE_BUSY = 24
"""The line waits 5 s each time. A calibration step is the longest change that can keep it busy."""

_NO_PROGRESS, _USUAL_AIMS = NoProgress(), ReleaseAims()


def load_release_candidate(context: StationContext, name: str) -> LoadedRecipe:
    """Load the recipe from its files, and check that this station can run it."""
    loaded_recipe = load_recipe(RecipeLibrary.of(context).recipe(name), context.folder)
    require_recipe_fits_station(loaded_recipe, context.config)
    if problems := calibration_problems(loaded_recipe, context.config):
        raise OperationError("calibrate_first", *(f"recipe {loaded_recipe.name}: {problem}" for problem in problems))
    return loaded_recipe


def read_release_images(folder: Path, progress: ProgressListener = _NO_PROGRESS) -> list[Sample]:
    labelled = read_labelled_folder(folder, on_progress=lambda done, total: progress.begin("Reading", total, done))
    labelled.require_clean()
    return assign_parts(labelled.samples).samples


def review_release(
    context: StationContext,
    actor: Actor,
    name: str,
    samples: Sequence[Sample] = (),
    aims: ReleaseAims = _USUAL_AIMS,
    progress: ProgressListener = _NO_PROGRESS,
    *,
    fit_again: bool = False,
) -> ReleaseReview:
    """Replay the labelled images, the known bad parts and the stored parts, and find the recipe's drift limits.

    A region gets an appearance check if it has none, or with `fit_again`. A version that fails loses its release.
    """
    recipe, beside_line = load_release_candidate(context, name), line.read_line_status(context) is not None
    candidate = OfflineRecipe(recipe, context.config.inference, beside_line=beside_line)
    in_use = release_in_use(context, recipe, _running_version(context, recipe.name))
    reviewed = review_recipe(context, actor, candidate, in_use, samples, aims, progress, fit_again=fit_again)
    if reviewed.grade == FAILS:
        wrong = [part.digest for part in reviewed.wrong if part.source.labelled]
        facts = reviewed.summary(), reviewed.objection, wrong
        if add_failed_review(context, actor, reviewed.loaded_recipe, *facts, by_known_bad=reviewed.fails_by_known_bad):
            _tell_line_of_withdrawal(context, actor)
            return replace(reviewed, withdrawn=True)
    return reviewed


def approve_release(
    context: StationContext, actor: Actor, name: str, reviewed: ReleaseReview, reason: str = ""
) -> Release:
    """Insufficient evidence needs a reason, and failing evidence is never released. See `apply_release_to_line`."""
    loaded_recipe, reason = reviewed.loaded_recipe, " ".join(reason.split())
    failed_meanwhile = (failures := failed_reviews_of(context, loaded_recipe)) != reviewed.failures
    reviewed = replace(reviewed, failures=failures)
    objections = [finding.detail for finding in reviewed.findings if finding.weight == reviewed.grade]
    if reviewed.grade == FAILS:
        raise OperationError("evidence_fails", *objections)
    if reviewed.grade == INSUFFICIENT and not reason:
        raise OperationError("evidence_thin", *objections)
    require_valid_reason(reason)
    now = load_release_candidate(context, name)
    if (now.version, equipment_hash(context, now)) != (reviewed.file_version, reviewed.equipment):
        raise OperationError("review_outdated", f"Recipe {now.name} has changed since its replay. Replay it again.")
    if failed_meanwhile or not bad_part_keys(context, loaded_recipe.name) <= reviewed.known_bad:
        problem = "Since this replay, another replay has failed or a bad part was added. Replay the recipe again."
        raise OperationError("review_outdated", problem)
    try:
        archive_recipe(context, loaded_recipe)
        keep_bad_parts(context, loaded_recipe, reviewed.known)
        for check in reviewed.new_checks:
            write_atomically(check.file.path, check.file.read())
    except OSError as error:
        raise OperationError("not_kept", f"The version cannot be archived: {error}") from error
    reason = reason if reviewed.grade == INSUFFICIENT else ""
    return add_release(context, actor, loaded_recipe, reviewed.limits, reason, reviewed.summary())


def withdraw_release(
    context: StationContext, actor: Actor, name: str, reason: str, version: str | None = None
) -> Release:
    """End the release whose `version` starts with these digits, or else that of the running version or the files."""
    reason, valid = _required(reason), releases_to_withdraw(context, name)
    chosen = [each for each in valid if each.version.startswith(version)] if version else _current(context, name)
    if len({each.version for each in chosen}) != 1:
        listed = ", ".join(f"{each.version} of {each.time.astimezone():%Y-%m-%d %H:%M}" for each in valid)
        problem = f"Say with --version which release of {name} to withdraw: {listed}."
        raise OperationError("which_release", problem if valid else f"Recipe {name} has no release to withdraw.")
    for each in chosen:
        add_withdrawal(context, actor, each, reason)
    _tell_line_of_withdrawal(context, actor)
    return chosen[0]


def releases_to_withdraw(context: StationContext, name: str) -> list[Release]:
    """Newest first. A recipe that was only renamed runs on a release under its old name."""
    found = {each.id: each for each in (*_current(context, name), *valid_releases(context, name))}
    return sorted(found.values(), key=lambda each: -each.id)


def remove_bad_parts(context: StationContext, actor: Actor, name: str, numbers: Sequence[int], reason: str) -> None:
    """Remove known bad parts that were labelled wrongly, or whose defect is now allowed."""
    remove_known_bad_parts(context, actor, name, numbers, _required(reason))


def _required(reason: str) -> str:
    require_valid_reason(reason)
    if not reason.strip():
        raise OperationError("reason_needed", "Give a reason for the audit trail.")
    return " ".join(reason.split())


def require_valid_reason(reason: str) -> None:
    if len(reason) > MAX_REASON_LENGTH or not " ".join(reason.split()).isprintable():
        raise OperationError("bad_reason", f"The reason must be plain text of at most {MAX_REASON_LENGTH} characters.")


def apply_release_to_line(context: StationContext, actor: Actor, release: Release) -> bool:
    """Returns whether a running line now uses the release. A line with another version keeps it until a switch."""
    status = line.read_line_status(context)
    if status is None or (status.recipe.name, status.recipe.version) != (release.recipe, release.version):
        return False
    try:
        return line.reload_recipe(context, actor).recipe.released
    except OperationError:  # the release is valid, and the next switch loads it
        return False


def release_recipe(
    context: StationContext, actor: Actor, name: str, images: Path | None = None, reason: str = ""
) -> Release:
    """Review, approve and apply a release in one call."""
    reviewed = review_release(context, actor, name, read_release_images(images) if images else ())
    released = approve_release(context, actor, name, reviewed, reason)
    apply_release_to_line(context, actor, released)
    return released


def _tell_line_of_withdrawal(context: StationContext, actor: Actor) -> None:
    """The line reloads whichever recipe it runs, because one release may also hold for a copy under another name."""
    for tries_left in reversed(range(_TRIES_WHILE_BUSY)):
        try:
            line.reload_recipe(context, actor)
        except OperationError as refusal:
            if refusal.code == "busy" and tries_left:
                continue
            if refusal.code != "no_line":
                problem = f"The release is withdrawn, but the running line does not know that yet: {refusal}"
                remedy = "Restart the station before more parts are fed."
                raise OperationError("line_not_told", problem, remedy) from refusal
        return


def _running_version(context: StationContext, name: str) -> str | None:
    status = line.read_line_status(context)
    return status.recipe.version if status and status.recipe.name == name else None


def _current(context: StationContext, name: str) -> list[Release]:
    """The releases of the version in the files and of the version that the line runs."""
    loaded_recipes = []
    with suppress(InputError):
        loaded_recipes.append(load_recipe(RecipeLibrary.of(context).recipe(name), context.folder))
    if running := _running_version(context, name):
        with suppress(OperationError):
            loaded_recipes.append(load_archived_recipe(context, running))
    return [found for loaded_recipe in loaded_recipes if (found := release_of(context, loaded_recipe))]
