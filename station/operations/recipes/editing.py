"""Edits a recipe's file, and restores its earlier versions. Nothing here changes the running line."""

import hashlib
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml.error import YAMLError

from station.config import MAX_YAML_BYTES, Key, StationContext, edit_yaml
from station.domain import Actor, InputError, OperationError
from station.operations.recipes.differences import RecipeDifference, differences
from station.operations.recipes.recipe_list import recipe_file
from station.recipe import SHIPPED_FOLDER, LoadedRecipe, Recipe, Region, load_recipe
from station.store.audit import earlier_recipe_text, insert_audit_entry, open_audit_database, save_earlier_recipe_file
from station.system import write_atomically

EDITABLE = ("steps", "gates", "threshold", "doubt", "anomaly", "zones", "rules")


@dataclass(frozen=True)
class RecipeFile:
    """A recipe's file as it was read. It is saved at `target`, which for a shipped recipe is in the station folder."""

    name: str
    path: Path
    target: Path
    home: Path
    text: bytes

    @property
    def stamp(self) -> str:
        """A hash of the text. Unlike the recipe version, it also changes when a comment does."""
        return hashlib.sha256(self.text).hexdigest()[:16]

    def loaded_recipe(self) -> LoadedRecipe:
        return _load(self, self.text)


@dataclass(frozen=True)
class RecipeDraft:
    """A valid new text for `file`, not saved yet. `before` is None if the present file is not valid."""

    file: RecipeFile
    text: bytes
    before: LoadedRecipe | None
    after: LoadedRecipe

    @property
    def differences(self) -> list[RecipeDifference]:
        return differences(self.before.recipe, self.after.recipe) if self.before else []


def open_recipe(context: StationContext, name: str) -> RecipeFile:
    path = recipe_file(context, name).resolve()
    target = (context.folder / "recipes" / f"{name}.yaml").resolve() if _is_shipped(path) else path
    if _is_shipped(target):
        raise OperationError("recipe_shipped", f"{target}: This recipe is shipped. Edit a copy in a station's folder.")
    with path.open("rb") as file:
        return RecipeFile(name, path, target, context.folder, file.read(MAX_YAML_BYTES + 1))


def regions_of(recipe: Recipe) -> dict[tuple[str, str], Region]:
    return {(view.name, region.name): region for view, region in recipe.regions}


def region_in(recipe: Recipe, view: str, region: str) -> Region:
    if found := regions_of(recipe).get((view, region)):
        return found
    raise OperationError("no_such_region", f"The recipe has no region {region!r} in a view {view!r}.")


def editable_values(region: Region) -> dict[str, Any]:
    return region.model_dump(mode="json", include=set(EDITABLE))


def edit_region(file: RecipeFile, view: str, region: str, values: Mapping[str, Any]) -> RecipeDraft:
    """`values` replace those of `editable_values`, in this region and in every view that repeats it."""
    before = file.loaded_recipe()
    old = region_in(before.recipe, view, region)
    wanted = old.model_dump(mode="json") | {name: values[name] for name in EDITABLE if name in values}
    wanted["anomaly"] = {**(wanted["anomaly"] or {}), "model": old.anomaly.model} if old.anomaly else None
    try:
        new = Region.model_validate(wanted)
        wanted = _written(new)
    except ValidationError:
        new = None  # the values are written all the same, so that loading the text reports their problems
    return _edited(file, before, _repeats(before.recipe, old), (_written(old), wanted), is_valid=new is not None)


def replace_region(file: RecipeFile, views: Collection[str], region: Region) -> RecipeDraft:
    """`region` replaces the one of its name in these views, which must all have the same one."""
    before = file.loaded_recipe()
    old = region_in(before.recipe, next(iter(views)), region.name)
    places = [key for key in _repeats(before.recipe, old) if before.recipe.views[int(key[1])].name in views]
    return _edited(file, before, places, (_written(old), _written(region)))


def _edited(
    file: RecipeFile,
    before: LoadedRecipe,
    places: Sequence[Key],
    change: tuple[dict[str, Any], dict[str, Any]],
    *,
    is_valid: bool = True,
) -> RecipeDraft:
    old, wanted = change
    try:
        text = edit_yaml(file.text, [(key, old, wanted) for key in places])
    except (YAMLError, ValueError) as error:
        detail = f"{file.path}: The file cannot be rewritten with its comments. Edit it by hand."
        raise OperationError("edit_by_hand", detail) from error
    after = _load(file, text)
    if not is_valid or any(_written(after.recipe.views[int(key[1])].regions[int(key[3])]) != wanted for key in places):
        raise OperationError("edit_by_hand", f"{file.path}: This change would break its YAML anchors. Edit it by hand.")
    return RecipeDraft(file, text, before, after)


def earlier_version(context: StationContext, file: RecipeFile, kept: int) -> RecipeDraft:
    text = earlier_recipe_text(context, file.name, kept)
    if text is None:
        raise OperationError("no_such_file_version", f"Recipe {file.name} has no earlier version {kept}.")
    try:
        before = file.loaded_recipe()
    except InputError:
        before = None
    return RecipeDraft(file, text, before, _load(file, text))


def require_unchanged(file: RecipeFile, stamp: str) -> None:
    if file.stamp != stamp:
        raise OperationError(
            "recipe_changed", f"{file.path}: Someone changed the file after you opened it. Open it again."
        )


def save_recipe(context: StationContext, actor: Actor, draft: RecipeDraft, action: str = "recipe.save") -> None:
    """Keep the old text, write the new one and add it to the audit trail. If a step fails, the file is unchanged."""
    file = draft.file
    if draft.text == file.text or (action == "recipe.save" and not draft.differences):
        raise OperationError("nothing_to_save", f"Recipe {file.name} already has these values.")
    require_unchanged(open_recipe(context, file.name), file.stamp)
    version = draft.before.version if draft.before else ""
    save_earlier_recipe_file(context, actor, file.name, version, file.text)
    before = {"version": version} | {each.title: each.before for each in draft.differences}
    after = {"version": draft.after.version} | {each.title: each.after for each in draft.differences}
    is_written = False
    try:
        # The audit database's lock makes two people who save at once take turns.
        with open_audit_database(context, write=True) as connection:
            require_unchanged(open_recipe(context, file.name), file.stamp)
            insert_audit_entry(connection, actor, action, file.name, before, after)
            write_atomically(file.target, draft.text)
            is_written = True
    except OperationError:
        if is_written:
            write_atomically(file.target, file.text)
        raise


def restore_recipe(context: StationContext, actor: Actor, file: RecipeFile, kept: int) -> RecipeDraft:
    save_recipe(context, actor, draft := earlier_version(context, file, kept), "recipe.restore")
    return draft


def _is_shipped(path: Path) -> bool:
    return path.is_relative_to((SHIPPED_FOLDER / "recipes").resolve())


def _written(region: Region) -> dict[str, Any]:
    return region.model_dump(mode="json", exclude_none=True)


def _repeats(recipe: Recipe, region: Region) -> list[Key]:
    views = enumerate(recipe.views)
    return [("views", v, "regions", r) for v, view in views for r, each in enumerate(view.regions) if each == region]


def _load(file: RecipeFile, text: bytes) -> LoadedRecipe:
    """Load a text from a hidden file beside the target, where it finds the same models as the target would."""
    trial = file.target.with_name(f".{secrets.token_hex(8)}.draft")
    trial.parent.mkdir(exist_ok=True)
    try:
        trial.write_bytes(text)
        return load_recipe(trial, file.home, name=file.name)
    except InputError as error:
        problems = (problem.replace(str(trial), file.path.name) for problem in error.problems)
        raise OperationError("recipe_invalid", *problems) from None
    finally:
        trial.unlink(missing_ok=True)
