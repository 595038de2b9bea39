"""The command `station inspect`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import Argument, Option

from station.cli.shared.options import DeviceOption, JsonOption, RecipeOption
from station.cli.shared.output import (
    VERDICT_STYLES,
    console,
    print_json,
    print_lines,
    printable,
)
from station.domain import InputError

if TYPE_CHECKING:
    from station.recipe import LoadedRecipe

_FILES_CHECKED_FOR_COLOUR = 4

ViewOption = Annotated[str | None, Option(help="The view that the images show, if the recipe has several.")]


def inspect(
    paths: Annotated[list[str], Argument(help="Image files, folders, or patterns in quotes.")],
    recipe: RecipeOption,
    view: ViewOption = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Inspect image files with a recipe, in the same way as the line does."""
    from station.config import InferenceConfig
    from station.inspection import OfflineRecipe, PartImages, reinspect
    from station.system import find_images

    loaded_recipe, view = load_view(recipe, view)
    files = find_images(paths)
    opened = OfflineRecipe(loaded_recipe, InferenceConfig(device=device))
    if unchecked := loaded_recipe.regions_without_appearance:
        print_lines(
            f"{', '.join(unchecked)}: no appearance check yet, so only the other tools inspect. A release adds it",
            stderr=True,
        )
    print_unused_colour(loaded_recipe, files)
    out, counts = console(), Counter[str]()
    for each in reinspect((PartImages({view: file}) for file in files), opened):
        file, result = each.part.files[view], each.result
        verdict, reason = result.verdict.slug, result.reason
        counts.update([verdict, "fault"] if reason.is_fault else [verdict])
        if json:
            print_json({"file": str(file), **result.as_json(), **loaded_recipe.as_json()})
        else:
            values = [f"{each.name} {each.value:g} {each.unit}" for each in result.measurements if each.ok]
            score = [f"score {result.score:.3f}"] if loaded_recipe.models and not reason else []
            cause = f"{result.detail} [{reason.slug}]" if reason else ", ".join(score + values)
            out.print(Text.assemble((verdict, VERDICT_STYLES[verdict]), printable(f"  {file}  {cause}")))
    if not json:
        totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICT_STYLES)
        out.print(f"Recipe {loaded_recipe.title}: {totals} ({counts['fault']} could not be inspected)")


def print_unused_colour(loaded_recipe: "LoadedRecipe", files: Sequence[Path]) -> None:
    """Say if the recipe's only view throws away the colour of these files. Only a few of them are looked at."""
    from station.domain import ALL_PIXEL_DATA, Fault, shows_colour
    from station.system import read_frame

    view = loaded_recipe.recipe.views[0]
    for file in () if view.colour else files[:: 1 + len(files) // _FILES_CHECKED_FOR_COLOUR]:
        with suppress(Fault):
            if shows_colour(read_frame(file, ALL_PIXEL_DATA)):
                print_lines(view.unused_colour_note("The images have colour"), stderr=True)
                return


def load_view(recipe: str, view: str | None) -> tuple["LoadedRecipe", str]:
    """Load a recipe with only the view that the images show, and give that view's name too."""
    from station.recipe import find_recipe, load_recipe, views_share_correction

    loaded_recipe = load_recipe(find_recipe(recipe))
    views = loaded_recipe.recipe.views
    names = [each.name for each in views]
    alike = all(each.regions == views[0].regions for each in views) and views_share_correction(
        loaded_recipe.calibrations, views
    )
    view = view or (names[0] if alike else None)
    if view not in names:
        raise InputError(f"use --view to say which view the images show. The recipe's views are: {', '.join(names)}")
    return loaded_recipe.only_view(view), view
