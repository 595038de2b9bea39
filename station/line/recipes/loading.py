"""The recipes of a station, made ready to run."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from station.config.station_file import StationContext
from station.config.yaml_file import MAX_YAML_BYTES, YamlFile
from station.domain.errors import Fault, InputError
from station.domain.reasons import Reason
from station.line.tracking.readiness import ReleaseStatus
from station.line.workers.inference_pool import InferencePool
from station.recipe.library import RecipeLibrary
from station.recipe.loading import LoadedRecipe, calibration_problems, find_calibration, load_recipe
from station.recipe.schema import Recipe
from station.recipe.station_checks import require_recipe_fits_station
from station.store.audit.releases import Release, release_of
from station.store.recipe_archive import load_archived_recipe
from station.store.records.entries import RetainedState
from station.vision.calibration.values import calibration_name

_NUMBER_KEY = re.compile(rb"number[\s\"']*:")
_PLAIN_NUMBER = re.compile(rb"^number: +([1-9][0-9]{0,8})(?: +#.*| *\r?)$", re.MULTILINE)


@dataclass(frozen=True)
class RunnableRecipe:
    pipeline: InferencePool
    release_status: ReleaseStatus

    @property
    def loaded_recipe(self) -> LoadedRecipe:
        return self.pipeline.loaded_recipe


def read_recipe(context: StationContext, path: Path) -> LoadedRecipe:
    """One that lacks a release or a calibration is read too: the line must hold it, so that it can get them."""
    return load_recipe(path, context.folder, uncalibrated=True)


def load_pipeline(context: StationContext, loaded_recipe: LoadedRecipe) -> InferencePool:
    require_recipe_fits_station(loaded_recipe, context.config)
    return InferencePool(loaded_recipe, context.config.inference)


def read_release_status(context: StationContext, loaded_recipe: LoadedRecipe) -> ReleaseStatus:
    release = release_of(context, loaded_recipe)
    released = release is not None and not release.suspended
    return ReleaseStatus(released, _bar(context, loaded_recipe, release), release.limits if release else ())


def _bar(context: StationContext, loaded_recipe: LoadedRecipe, release: Release | None) -> Fault | None:
    if problems := calibration_problems(loaded_recipe, context.config):
        return Fault(Reason.WRONG_CALIBRATION, "; ".join(problems))
    if all(camera.simulated for camera in context.config.cameras.values()) or (release and not release.suspended):
        return None
    if release and loaded_recipe.recipe.masters:
        return Fault(Reason.MASTERS_DUE, "the release holds again once the masters pass under the new calibration")
    why = "was recalibrated, and has no masters to keep its release" if release else "is not released on these cameras"
    return Fault(Reason.UNRELEASED, f"{loaded_recipe.name} {loaded_recipe.version} {why}; see: station recipe release")


def with_current_calibration(context: StationContext, loaded_recipe: LoadedRecipe, calibration: str) -> LoadedRecipe:
    """With that one calibration as it is on the disk now, and all else as it was archived."""
    calibrations = dict(loaded_recipe.calibrations)
    if view := next((view for view in loaded_recipe.recipe.views if calibration_name(view) == calibration), None):
        file = next((path for path in station_recipe_files(context) if path.stem == loaded_recipe.name), None)
        if found := find_calibration(
            view, RecipeLibrary.around(file) if file else RecipeLibrary.of(context), context.folder
        ):
            calibrations[calibration] = found
        else:
            calibrations.pop(calibration, None)
    return replace(
        load_archived_recipe(context, loaded_recipe.version),
        name=loaded_recipe.name,
        calibrations=calibrations,
    )


def station_recipe_files(context: StationContext) -> list[Path]:
    """Those in the station's folder, and the one that its station file names."""
    return list(
        dict.fromkeys(
            path.resolve()
            for path in [*RecipeLibrary.of(context).recipes(), RecipeLibrary.of(context).recipe(context.config.recipe)]
        )
    )


def recipe_files_by_number(files: Iterable[Path]) -> tuple[dict[int, list[Path]], list[str]]:
    """The files that claim each recipe number, and the problems of those that cannot be read."""
    numbered: dict[int, list[Path]] = {}
    unreadable: list[str] = []
    for path in files:
        try:
            numbered.setdefault(YamlFile(path).read(Recipe).number, []).append(path)
        except InputError as error:
            unreadable += error.problems
    return numbered, unreadable


def find_recipe_file(context: StationContext, choice: str | int) -> Path:
    """By name or by number. The number must be its own either way, since the PLC knows recipes by nothing else."""
    files = station_recipe_files(context)
    if isinstance(choice, str):
        if (file := next((path for path in files if path.stem == choice), None)) is None:
            raise InputError(f"the station has no recipe {choice!r}; it has {', '.join(path.stem for path in files)}")
        choice = YamlFile(file).read(Recipe).number
    matches = recipe_files_by_number(path for path in files if not _states_another_number(path, choice))[0].get(choice)
    if not matches:
        raise InputError(f"no recipe that loads has the number {choice}", *recipe_files_by_number(files)[1])
    if len(matches) > 1:
        raise InputError(f"{' and '.join(path.name for path in matches)} all have the number {choice}")
    return matches[0]


def _states_another_number(path: Path, number: int) -> bool:
    """Only where that is plain without parsing, which for 200 recipes would take all of a switch's second."""
    with suppress(OSError), path.open("rb") as file:
        text = file.read(MAX_YAML_BYTES)
        stated = _PLAIN_NUMBER.search(text)
        return stated is not None and len(_NUMBER_KEY.findall(text)) == 1 and int(stated[1]) != number
    return False


def startup_recipe_file(context: StationContext, memory: RetainedState) -> Path:
    """The last switch stands until someone changes the station file's choice."""
    configured = RecipeLibrary.of(context).recipe(context.config.recipe)
    if memory.configured_recipe != context.config.recipe or memory.recipe in ("", configured.stem):
        return configured
    for path in station_recipe_files(context):
        if path.stem == memory.recipe:
            return path
    raise InputError(f"the active recipe, {memory.recipe}, is gone; restore it, or name another in the station file")
