"""The commands of `station recipe`. Those that concern releases are in release.py."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from station.cli.recipes.improve import changed_values
from station.cli.recipes.release import release, remove_bad_part, withdraw
from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import console, print_json, print_lines
from station.domain import InputError

if TYPE_CHECKING:
    from station.operations.recipes import RecipeEntry

app = typer.Typer(name="recipe", no_args_is_help=True, help="List, switch, release, withdraw and restore recipes.")
app.command()(release)
app.command()(withdraw)
app.command()(remove_bad_part)


@app.command("list")
def show_recipes(
    folder: Annotated[Path, Argument(help="The station's folder, or another folder that holds recipes/.")] = Path(),
    json: JsonOption = False,
) -> None:
    """List the recipes, and show which one is active and which are released."""
    from station.config import STATION_FILE
    from station.operations.recipes import list_library_recipes, list_recipes
    from station.recipe import RecipeLibrary

    if folder.is_file() or (folder / STATION_FILE).is_file():
        found = list_recipes(load_station(folder))
    elif folder.is_dir():
        found = list_library_recipes(RecipeLibrary(folder, folder))
    else:
        raise InputError(f"{folder}: no such folder")
    entries = [_as_json(entry) for entry in found]
    if json:
        print_json({"recipes": entries})
        return
    for entry in entries:
        marks = ", ".join(mark for mark in ("shipped", "active", "released") if entry[mark])
        print_lines(entry["name"] + (f" ({marks})" if marks else ""), style="bold")
        for line in _lines(entry):
            print_lines(f"  {line}")
        if entry["changed"]:
            console().print("  The line runs an earlier version. Switch to this one with 'station recipe use'.")


@app.command()
def use(
    name: Annotated[str, Argument(help="The name of the recipe, from 'station recipe list'.")],
    folder: FolderArgument = Path(),
    json: JsonOption = False,
) -> None:
    """Switch the running line to another recipe, or to the saved version of the active one."""
    from station.operations.production import use_recipe

    status = use_recipe(load_station(folder), current_actor(), name)
    recipe, state = status.recipe, status.state.name.lower()
    if json:
        facts = {"number": recipe.number, "version": recipe.version, "rendered_only": recipe.rendered_only}
        print_json({"recipe": recipe.name, **facts, "released": recipe.released, "state": state, "ready": status.ready})
        return
    training = " (its model was trained only on rendered parts)" if recipe.rendered_only else ""
    print_lines(f"The line runs {recipe.name}{training}, number {recipe.number}, version {recipe.version}.")
    if not status.ready:
        print_lines(f"It is not ready: {status.fault_detail or state.replace('_', ' ')}")


@app.command()
def restore(
    name: Annotated[str, Argument(help="The name of the recipe, from 'station recipe list'.")],
    folder: FolderArgument = Path(),
    version: Annotated[
        str | None, Option(help="The first digits of the version to restore.", show_default="the previous version")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Bring back a recipe's file as it was before 'station improve' or the page's editor changed it."""
    from station.operations.recipes import open_recipe, restore_recipe
    from station.store.audit import earlier_recipe_files

    context = load_station(folder)
    file, earlier = open_recipe(context, name), earlier_recipe_files(context, name)
    if not (chosen := next((each for each in earlier if each.version.startswith(version or "")), None)):
        known = ", ".join(f"{each.version} (replaced on {each.time.astimezone():%Y-%m-%d %H:%M})" for each in earlier)
        raise InputError(f"recipe {name} has no such earlier version. Its earlier versions are: {known or 'none'}")
    draft = restore_recipe(context, current_actor(), file, chosen.id)
    if json:
        print_json({"recipe": name, "version": draft.after.version})
        return
    print_lines(
        f"Recipe {name} has version {draft.after.version} again.",
        *changed_values(draft),
        f"The running line is not changed. To switch to this version, run: station recipe use {name}",
    )


def _as_json(entry: "RecipeEntry") -> dict[str, Any]:
    facts = {name: getattr(entry, name) for name in ("name", "shipped", "active", "changed", "released", "problems")}
    if (loaded_recipe := entry.loaded_recipe) is None:
        return {**facts, "file": str(entry.file)}
    return {
        **facts,
        "file": str(entry.file),
        "number": loaded_recipe.recipe.number,
        "version": loaded_recipe.version,
        "description": loaded_recipe.recipe.description,
        "rendered_only": loaded_recipe.rendered_only,
        "models": [
            {"name": name, **files.manifest.model_dump(include={"task", "trained_on", "example"})}
            for name, files in loaded_recipe.models.items()
        ],
    }


def _lines(entry: dict[str, Any]) -> list[str]:
    if entry["problems"]:
        return [f"does not load: {problem}" for problem in entry["problems"]]
    lines = [f"Number {entry['number']}. {' '.join(entry['description'].split())}".rstrip()]
    for model in entry["models"]:
        training = (
            "trained only on rendered parts" if model["trained_on"] == "rendered parts" else "trained on photographs"
        )
        lines.append(
            f"Model {model['name']}: {model['task']}, {training}" + (", an example" if model["example"] else "")
        )
    return lines
