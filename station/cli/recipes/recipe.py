"""`station recipe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from station.cli.recipes.release import release, remove_bad_part, withdraw
from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import console, print_json, print_lines
from station.domain.errors import InputError

if TYPE_CHECKING:
    from station.operations.recipes.recipe_list import RecipeEntry

app = typer.Typer(name="recipe", help="The recipes of this station, and the shipped ones.", no_args_is_help=True)
app.command()(release)
app.command()(withdraw)
app.command()(remove_bad_part)


@app.command("list")
def list_recipes(
    folder: Annotated[Path, typer.Argument(help="The station's folder.")] = Path(), json: JsonOption = False
) -> None:
    """List the recipes by name: which is active and released, and what their models have seen."""
    from station.config.station_file import STATION_FILE, StationContext
    from station.operations.recipes import recipe_list
    from station.recipe.library import RecipeLibrary

    if folder.is_file() or (folder / STATION_FILE).is_file():
        found = recipe_list.list_recipes(StationContext.load(folder))
    elif folder.is_dir():
        found = recipe_list.list_library_recipes(RecipeLibrary(folder, folder))
    else:
        raise InputError(f"{folder}: no such folder")
    entries = [_describe(entry) for entry in found]
    if json:
        print_json({"recipes": entries})
        return
    for entry in entries:
        marks = ", ".join(mark for mark in ("shipped", "active", "released") if entry[mark])
        print_lines(entry["name"] + (f" ({marks})" if marks else ""), style="bold")
        for line in _lines(entry):
            print_lines(f"  {line}")
        if entry["changed"]:
            console().print("  The line runs an earlier version; 'station recipe use' takes this one up")


@app.command()
def use(
    name: Annotated[str, typer.Argument(help="A name from 'station recipe list'.")],
    folder: FolderArgument = Path(),
    json: JsonOption = False,
) -> None:
    """Switch the running line to a recipe, or to the saved version of the active one."""
    from station.config.station_file import StationContext
    from station.operations.production import line

    status = line.use_recipe(StationContext.load(folder), line.command_line_actor(), name)
    recipe, state = status.recipe, status.state.name.lower()
    if json:
        facts = {"number": recipe.number, "version": recipe.version, "rendered_only": recipe.rendered_only}
        print_json({"recipe": recipe.name, **facts, "released": recipe.released, "state": state, "ready": status.ready})
        return
    seen = " (its model has seen only rendered parts)" if recipe.rendered_only else ""
    print_lines(f"The line runs {recipe.name}{seen}, number {recipe.number}, version {recipe.version}.")
    if not status.ready:
        print_lines(f"It is not ready: {status.fault_detail or state.replace('_', ' ')}")


def _describe(entry: "RecipeEntry") -> dict[str, Any]:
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
        seen = "has seen only rendered parts" if model["trained_on"] == "rendered parts" else "trained on photographs"
        lines.append(f"Model {model['name']}: {model['task']}, {seen}" + (", an example" if model["example"] else ""))
    return lines
