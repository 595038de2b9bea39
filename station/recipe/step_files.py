"""The files that a recipe's steps name: listing them, reading them, and copying them with a recipe."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from station.config import Key, Section, YamlFile
from station.domain import Fault, InputError
from station.recipe.library import STEP_FILES_FOLDER, RecipeLibrary
from station.recipe.schema import Recipe
from station.system import write_atomically
from station.vision.steps import SectionWithFiles, StepFile

S = TypeVar("S", bound=Section)


def find_step_files(section: Section) -> dict[str, StepFile]:
    """The files that a recipe or a part of it names, by their names."""
    return {file.name: file for _, _, file in _find(section, ())}


def with_step_files(section: S, change: Callable[[StepFile], StepFile]) -> S:
    """A copy of a recipe or a part of it, in which `change` has replaced each file."""
    changed: S = _changed(section, change)
    return changed


def read_recipe_and_step_files(file: YamlFile) -> Recipe:
    """Read a recipe whose steps can run, or raise an `InputError` that lists each problem at its key."""
    library, refused = RecipeLibrary.around(file.path), {}

    @cache
    def load(named: StepFile) -> StepFile:
        try:
            return StepFile.found_at(named.name, library.step_file(named.name))
        except InputError as error:
            refused[named.name] = error.problems
            return named

    recipe = with_step_files(file.read(Recipe), load)
    problems = [
        file.problem(key, problem)
        for key, section, named in _find(recipe, ())
        for problem in refused.get(named.name) or _preparation_problems(section)
    ]
    if problems:
        raise InputError(*problems)
    return recipe


def copy_step_files(recipe: Recipe, library: RecipeLibrary) -> Recipe:
    """Write the files that this library does not have yet, and give the recipe with their names there."""

    @cache
    def copy(file: StepFile) -> StepFile:
        with suppress(InputError):
            if StepFile.found_at(file.name, library.step_file(file.name)) == file:
                return file
        path = library.root / STEP_FILES_FOLDER / Path(file.name).name
        path = path.with_suffix(path.suffix or ".png")
        if path.exists() and StepFile.found_at(file.name, path) != file:
            path = path.with_stem(f"{path.stem}-{file.sha256[:8]}")
        write_atomically(path, file.read())
        return replace(file, name=path.name)

    return with_step_files(recipe, copy)


def _preparation_problems(section: SectionWithFiles) -> tuple[str, ...]:
    try:
        if all(file.is_loaded for file in find_step_files(section).values()):
            section.prepare()
    except InputError as error:
        return error.problems
    except Fault as fault:
        return (fault.detail,)
    return ()


def _find(value: object, key: Key) -> Iterator[tuple[Key, SectionWithFiles, StepFile]]:
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _find(item, (*key, index))
    elif isinstance(value, Section):
        for name, item in _values(value).items():
            if isinstance(value, SectionWithFiles) and isinstance(item, StepFile):
                yield (*key, name), value, item
            else:
                yield from _find(item, (*key, name))


def _changed(value: Any, change: Callable[[StepFile], StepFile]) -> Any:
    if isinstance(value, StepFile):
        return change(value)
    if not any(_find(value, ())):
        return value
    if isinstance(value, tuple):
        return tuple(_changed(item, change) for item in value)
    # model_copy would also copy what a step has cached from its old file.
    values = {name: _changed(item, change) for name, item in _values(value).items()}
    return value.model_construct(value.model_fields_set, **values)


def _values(section: Section) -> dict[str, Any]:
    return {name: getattr(section, name) for name in type(section).model_fields}
