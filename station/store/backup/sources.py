"""Finding a station's files outside its data folder, and their places in a copy that needs no other folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from station.config import STATION_FILE, Key, StationContext, YamlFile, fingerprint
from station.domain import InputError
from station.recipe import (
    RESTORED_FOLDER,
    STEP_FILES_FOLDER,
    Recipe,
    RecipeLibrary,
    View,
    find_step_files,
    load_recipe,
    read_recipe_and_step_files,
    released_appearance_path,
)
from station.store.backup.contents import stays_inside
from station.store.images.captures import MARKED_FOLDER
from station.vision.appearance import APPEARANCE, APPEARANCE_FILE
from station.vision.calibration import calibration_name, measured_calibration_path
from station.vision.models import MODEL_FILE, weights_files

_FOLDERS = ("recipes", "models", MARKED_FOLDER, "calibration", STEP_FILES_FOLDER, APPEARANCE, RESTORED_FOLDER)
PATH_KEYS = {"features", "images", "certificate", "key", "ca", "password_file"}


@dataclass(frozen=True)
class BackupSource:
    """A file or folder to copy, and its `place` in the copy. With a `key`, the station file must name that place."""

    path: Path
    place: Path
    key: Key | None = None


def station_sources(context: StationContext, station_file: Path) -> list[BackupSource]:
    own = [BackupSource(context.folder / name, Path(name)) for name in _FOLDERS]
    named = [
        _named(context, key, name, context.folder / name)
        for key, name in _paths(context.config.model_dump(mode="json"))
    ]
    needed = [source for recipe in _recipes(context) for source in (recipe, *_needed_by(context, recipe))]
    sources = [BackupSource(station_file, Path(STATION_FILE)), *own, *named, *needed]
    return [source for source in sources if source.path.exists()]


def differing_recipes(context: StationContext, copy: Path) -> list[str]:
    """The recipes that load at the station, but would have another version in this copy of its folder."""
    return [
        recipe.path.stem
        for recipe in _recipes(context)
        if _version(recipe.path, context.folder) not in (None, _version(copy / recipe.place, copy))
    ]


def walk_source(source: BackupSource, above: tuple[Path, ...] = ()) -> Iterator[BackupSource]:
    """Lists all files but unfinished ones. It follows links, because their targets will not be on the spare PC."""
    if source.path.is_file():
        yield source
    elif source.path.is_dir() and (real := source.path.resolve()) not in above:
        yield source
        with suppress(FileNotFoundError):
            for path in sorted(source.path.iterdir()):
                if not (path.name.startswith(".") and path.suffix == ".part"):
                    yield from walk_source(BackupSource(path, source.place / path.name), (*above, real))


def _paths(values: object, key: Key = ()) -> Iterator[tuple[Key, str]]:
    if isinstance(values, dict):
        for name, value in values.items():
            yield from _paths(value, (*key, name))
    elif isinstance(values, str) and key[-1] in PATH_KEYS:
        yield key, values


def _named(context: StationContext, key: Key, name: str, path: Path) -> BackupSource:
    """A path that is absolute, or that leaves the station's folder, would not exist on the spare PC."""
    if not path.is_relative_to(context.folder) or not stays_inside(place := str(path.relative_to(context.folder))):
        return BackupSource(path, Path(RESTORED_FOLDER, fingerprint(repr(key)), path.resolve().name), key)
    return BackupSource(path, Path(place), None if stays_inside(name) else key)


def _recipes(context: StationContext) -> list[BackupSource]:
    recipes = [BackupSource(path, path.relative_to(context.folder)) for path in RecipeLibrary.of(context).recipes()]
    with suppress(InputError):
        recipes.append(
            _named(context, ("recipe",), context.config.recipe, RecipeLibrary.of(context).recipe(context.config.recipe))
        )
    return recipes


def _needed_by(context: StationContext, recipe: BackupSource) -> Iterator[BackupSource]:
    """The files that a recipe needs. Its text is never changed, as its version depends on the names in it."""
    here, folder = RecipeLibrary.around(recipe.path), recipe.place.parent
    root = folder.parent if folder.name == "recipes" else folder
    stays = recipe.path.resolve() == context.folder / recipe.place

    def placed(what: str, name: str, path: Path) -> BackupSource:
        if stays and path.is_relative_to(context.folder) and not Path(name).anchor:
            place = os.path.normpath(path.relative_to(context.folder))
            if stays_inside(place):
                return BackupSource(path, Path(place))
        return BackupSource(path, RecipeLibrary(root, root).restored(what, name))

    if (keys := _read_if_possible(recipe.path)) is None:
        return  # a station with a broken recipe must still be backed up
    for name in find_step_files(keys):
        with suppress(InputError):
            yield placed("file", name, here.step_file(name))
    for view in keys.views:
        if not stays:
            yield from map(BackupSource, *(_measured_files(each, recipe.path.stem, view) for each in (here.root, root)))
        with suppress(InputError):
            if view.calibration:
                yield placed("calibration", view.calibration, here.calibration(view.calibration))
        for name in (name for region in view.regions for name in region.models):
            with suppress(InputError):
                yield from _model_files(placed("model", name, here.manifest(name)))


def _model_files(manifest: BackupSource) -> Iterator[BackupSource]:
    yield manifest
    yield BackupSource(manifest.path.with_name(APPEARANCE_FILE), manifest.place.with_name(APPEARANCE_FILE))
    yield (model := BackupSource(manifest.path.with_name(MODEL_FILE), manifest.place.with_name(MODEL_FILE)))
    for file in weights_files(model.path):
        yield BackupSource(file, model.place.parent / file.relative_to(model.path.parent))


def _read_if_possible(recipe: Path) -> Recipe | None:
    """The steps' files are read too if they can be, because the name of an appearance check depends on them."""
    with suppress(InputError):
        return read_recipe_and_step_files(YamlFile(recipe))
    with suppress(InputError):
        return YamlFile(recipe).read(Recipe)
    return None


def _measured_files(folder: Path, recipe: str, view: View) -> list[Path]:
    """Where a station keeps a view's calibration and its appearance checks."""
    return [
        measured_calibration_path(folder, calibration_name(view)),
        *(released_appearance_path(folder, recipe, view, each) for each in view.regions),
    ]


def _version(recipe: Path, home: Path) -> str | None:
    try:
        return load_recipe(recipe, home, uncalibrated=True).version
    except InputError:
        return None
