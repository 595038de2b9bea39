"""Finding a station's recipe files, and loading one so that the line can run it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from station.config import MAX_YAML_BYTES, StationContext, YamlFile
from station.domain import Fault, InputError, Reason
from station.line.tracking.readiness import ReleaseStatus
from station.line.workers.inference_pool import InferencePool
from station.recipe import (
    LoadedRecipe,
    Recipe,
    RecipeLibrary,
    calibration_problems,
    find_calibration,
    load_recipe,
    require_recipe_fits_station,
)
from station.store import load_archived_recipe
from station.store.audit import Release, release_of
from station.store.records import RetainedState
from station.vision.calibration import calibration_name

_NUMBER_KEY = re.compile(rb"number[\s\"']*:")
_PLAIN_NUMBER = re.compile(rb"^number: +([1-9][0-9]{0,8})(?: +#.*| *\r?)$", re.MULTILINE)


@dataclass(frozen=True)
class RunnableRecipe:
    """A recipe with its models loaded, and with what the audit database says about its release."""

    pipeline: InferencePool
    release_status: ReleaseStatus

    @property
    def loaded_recipe(self) -> LoadedRecipe:
        return self.pipeline.loaded_recipe


def read_recipe(context: StationContext, path: Path) -> LoadedRecipe:
    """Also reads a recipe that lacks a calibration, because a recipe must be active before it can be calibrated."""
    return load_recipe(path, context.folder, uncalibrated=True)


def load_pipeline(context: StationContext, loaded_recipe: LoadedRecipe) -> InferencePool:
    require_recipe_fits_station(loaded_recipe, context.config)
    return InferencePool(loaded_recipe, context.config.inference)


def read_release_status(context: StationContext, loaded_recipe: LoadedRecipe) -> ReleaseStatus:
    release = release_of(context, loaded_recipe)
    released = release is not None and not release.suspended
    return ReleaseStatus(released, _blocking_fault(context, loaded_recipe, release), release.limits if release else ())


def _blocking_fault(context: StationContext, loaded_recipe: LoadedRecipe, release: Release | None) -> Fault | None:
    if problems := calibration_problems(loaded_recipe, context.config):
        return Fault(Reason.WRONG_CALIBRATION, "; ".join(problems))
    if all(camera.simulated for camera in context.config.cameras.values()) or (release and not release.suspended):
        return None
    if release and loaded_recipe.recipe.masters:
        return Fault(Reason.MASTERS_DUE, "the release is valid again once the masters pass under the new calibration")
    why = "was recalibrated, and has no masters to keep its release" if release else "is not released on these cameras"
    return Fault(Reason.UNRELEASED, f"{loaded_recipe.name} {loaded_recipe.version} {why}. See 'station recipe release'")


def with_current_calibration(context: StationContext, loaded_recipe: LoadedRecipe, calibration: str) -> LoadedRecipe:
    """Gives the recipe with the named calibration as it is on the disk now, and all else as it was archived."""
    calibrations = dict(loaded_recipe.calibrations)
    if view := next((view for view in loaded_recipe.recipe.views if calibration_name(view) == calibration), None):
        file = next((path for path in station_recipe_files(context) if path.stem == loaded_recipe.name), None)
        library = RecipeLibrary.around(file) if file else RecipeLibrary.of(context)
        if found := find_calibration(view, library, context.folder):
            calibrations[calibration] = found
        else:
            calibrations.pop(calibration, None)
    archived = load_archived_recipe(context, loaded_recipe.version)
    return replace(archived, name=loaded_recipe.name, calibrations=calibrations)


def station_recipe_files(context: StationContext) -> list[Path]:
    """Lists the recipes in the station's folder, and the one that its station file names."""
    library = RecipeLibrary.of(context)
    return list(dict.fromkeys(path.resolve() for path in [*library.recipes(), library.recipe(context.config.recipe)]))


def recipe_files_by_number(files: Iterable[Path]) -> tuple[dict[int, list[Path]], list[str]]:
    """Gives the files that have each recipe number, and the problems of those that cannot be read."""
    numbered: dict[int, list[Path]] = {}
    unreadable: list[str] = []
    for path in files:
        try:
            numbered.setdefault(YamlFile(path).read(Recipe).number, []).append(path)
        except InputError as error:
            unreadable += error.problems
    return numbered, unreadable


def find_recipe_file(context: StationContext, choice: str | int) -> Path:
    """Finds a recipe by name or by number. Its number must be unique, because the PLC knows recipes only by number."""
    files = station_recipe_files(context)
    if isinstance(choice, str):
        if (file := next((path for path in files if path.stem == choice), None)) is None:
            raise InputError(f"the station has no recipe {choice!r}. It has {', '.join(path.stem for path in files)}")
        choice = YamlFile(file).read(Recipe).number
    matches = recipe_files_by_number(path for path in files if not _states_another_number(path, choice))[0].get(choice)
    if not matches:
        raise InputError(f"no recipe that loads has the number {choice}", *recipe_files_by_number(files)[1])
    if len(matches) > 1:
        raise InputError(f"{' and '.join(path.name for path in matches)} all have the number {choice}")
    return matches[0]


def _states_another_number(path: Path, number: int) -> bool:
    """A quick test without parsing. Parsing 200 recipes would take the whole second that a switch may take."""
    with suppress(OSError), path.open("rb") as file:
        text = file.read(MAX_YAML_BYTES)
        stated = _PLAIN_NUMBER.search(text)
        return stated is not None and len(_NUMBER_KEY.findall(text)) == 1 and int(stated[1]) != number
    return False


def startup_recipe_file(context: StationContext, memory: RetainedState) -> Path:
    """Gives the recipe of the last switch, unless someone has since changed `recipe` in the station file."""
    configured = RecipeLibrary.of(context).recipe(context.config.recipe)
    if memory.configured_recipe != context.config.recipe or memory.recipe in ("", configured.stem):
        return configured
    for path in station_recipe_files(context):
        if path.stem == memory.recipe:
            return path
    raise InputError(f"the active recipe, {memory.recipe}, is gone. Restore it, or name another in the station file")
