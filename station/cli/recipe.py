"""`station recipe`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from station.cli.common import JsonOption, console, print_json
from station.cli.labelled import printable
from station.core.errors import InputError

app = typer.Typer(help="The recipes of this station, and the shipped ones.", no_args_is_help=True)


@app.command("list")
def list_recipes(
    folder: Annotated[Path, typer.Argument(help="The station's folder.")] = Path(), json: JsonOption = False
) -> None:
    """List the recipes that --recipe takes by name, with what their models were trained on."""
    from station.core.library import Library

    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    library = Library(folder, folder)
    own = library.recipes()
    entries = [{"name": path.stem, "shipped": path not in own, **_describe(path)} for path in library.named_recipes()]
    if json:
        print_json({"recipes": entries})
        return
    for entry in entries:
        console().print(printable(entry["name"] + (" (shipped)" if entry["shipped"] else "")), style="bold")
        for line in _lines(entry):
            console().print(f"  {printable(line)}")


def _describe(path: Path) -> dict[str, Any]:
    from station.core.product import load_product

    try:
        product = load_product(path)
    except InputError as error:
        return {"file": str(path), "problems": error.problems}
    manifests = {name: files.manifest for name, files in product.models.items()}
    return {
        "file": str(path),
        "problems": [],
        "number": product.recipe.number,
        "description": product.recipe.description,
        "rendered_only": product.rendered_only,
        "models": [
            {"name": name, **manifest.model_dump(include={"task", "trained_on", "example"})}
            for name, manifest in manifests.items()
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
