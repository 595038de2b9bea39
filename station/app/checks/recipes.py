"""The checks of the recipes: that each loads, has its own number, and is released."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from station.app.checks.result import StationCheckResult, run_check
from station.config import StationContext
from station.domain import InputError
from station.line.recipes import (
    load_pipeline,
    read_recipe,
    read_release_status,
    recipe_files_by_number,
    startup_recipe_file,
    station_recipe_files,
)
from station.recipe import LoadedRecipe, RecipeLibrary
from station.store.records import RecordStore


def check_configured_recipe(context: StationContext) -> str:
    return f"starts with {RecipeLibrary.of(context).recipe(context.config.recipe).stem}"


def check_recipes(context: StationContext, loaded_recipes: list[LoadedRecipe]) -> Iterator[StationCheckResult]:
    """Adds each recipe that loads to `loaded_recipes`, for the checks of the cameras and the lights."""
    files: list[Path] = []
    with suppress(InputError, OSError):  # the station file's own check says why
        files = RecipeLibrary.of(context).recipes()
        files = station_recipe_files(context)
    for file in files:
        yield run_check(f"recipe {file.stem}", _check_recipe, context, file, loaded_recipes)
    yield run_check("recipe numbers", _check_numbers, files)


def check_release(context: StationContext) -> str:
    """Checks the recipe that the line would start with. Another is refused only when someone switches to it."""
    with closing(RecordStore(context.database)) as store:
        memory = store.retained_state()
    try:
        loaded_recipe = read_recipe(context, startup_recipe_file(context, memory))
    except InputError as error:
        return f"not known until the active recipe loads ({error.problems[0]})"
    release_status = read_release_status(context, loaded_recipe)
    if fault := release_status.blocking_fault:
        raise InputError(f"the line will start, but not be ready: {fault.detail}. {fault.reason.remedy}")
    return f"{loaded_recipe.name} {'is released' if release_status.released else 'needs none on simulated cameras'}"


def _check_recipe(context: StationContext, file: Path, loaded_recipes: list[LoadedRecipe]) -> str:
    loaded_recipe = load_pipeline(context, read_recipe(context, file)).loaded_recipe
    loaded_recipes.append(loaded_recipe)
    found = f"number {loaded_recipe.recipe.number}, checksum {loaded_recipe.checksum}: {loaded_recipe.title}"
    for view in loaded_recipe.recipe.views:
        if view.has_colour_camera and not view.colour:
            return f"{found}. {view.unused_colour_note(f'The camera sends {view.pixel_format}')}"
    return found


def _check_numbers(files: list[Path]) -> str:
    numbered, _ = recipe_files_by_number(files)  # an unreadable file is reported with its recipe
    shared = {n: " and ".join(file.name for file in same) for n, same in numbered.items() if len(same) > 1}
    if clashes := [f"{names} share the number {n}" for n, names in shared.items()]:
        raise InputError(*clashes)
    return "each is used once"
