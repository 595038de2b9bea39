"""Listing the recipes that a station has."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from station.config import StationContext
from station.domain import InputError, OperationError
from station.operations.production import line
from station.recipe import SHIPPED_FOLDER, LoadedRecipe, RecipeLibrary, load_recipe
from station.store.audit import is_released


@dataclass(frozen=True)
class RecipeEntry:
    """One recipe file. If it does not load, it has `problems`. If it is `changed`, the line runs another version."""

    name: str
    file: Path
    shipped: bool
    loaded_recipe: LoadedRecipe | None
    problems: tuple[str, ...] = ()
    active: bool = False
    changed: bool = False
    released: bool = False


def list_recipes(context: StationContext, only: str | None = None) -> list[RecipeEntry]:
    """Lists all recipes, or `only` the one with that name. While no line runs, none is active."""
    status, entries = line.read_line_status(context), []
    paths = [path for name, path in _files(context).items() if only in (None, name)]
    for entry in _entries(paths, RecipeLibrary.of(context), uncalibrated=True):
        active = status.recipe.version if status and status.recipe.name == entry.name else None
        changed = active is not None and active != (entry.loaded_recipe and entry.loaded_recipe.version)
        released = entry.loaded_recipe is not None and is_released(context, entry.loaded_recipe)
        entries.append(replace(entry, active=active is not None, changed=changed, released=released))
    return entries


def list_library_recipes(library: RecipeLibrary) -> list[RecipeEntry]:
    """Lists the recipes of a folder that is not a station."""
    return list(_entries(library.named_recipes(), library))


def recipe_names(context: StationContext) -> list[str]:
    return list(_files(context))


def recipe_file(context: StationContext, name: str) -> Path:
    """The file of a recipe in the list. It accepts only a name, and never a path."""
    if path := _files(context).get(name):
        return path
    raise OperationError(
        "no_such_recipe", f"There is no recipe {name[:200]!r}. The recipes are: {', '.join(recipe_names(context))}"
    )


def _files(context: StationContext) -> dict[str, Path]:
    files = {path.stem: path for path in RecipeLibrary.of(context).named_recipes()}
    with suppress(InputError):
        configured = RecipeLibrary.of(context).recipe(context.config.recipe)
        files.setdefault(configured.stem, configured)
    return files


def _entries(paths: Iterable[Path], library: RecipeLibrary, *, uncalibrated: bool = False) -> Iterator[RecipeEntry]:
    shipped = {*RecipeLibrary(SHIPPED_FOLDER, SHIPPED_FOLDER).recipes()} - {*library.recipes()}
    for path in paths:
        entry = partial(RecipeEntry, path.stem, path, path in shipped)
        try:
            yield entry(load_recipe(path, library.root, uncalibrated=uncalibrated))
        except InputError as error:
            yield entry(None, error.problems)
