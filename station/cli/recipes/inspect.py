"""The command `station inspect`."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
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
from station.cli.shared.result_lines import value_lines
from station.domain import Array, InputError, InspectionResult

if TYPE_CHECKING:
    from station.recipe import LoadedRecipe

_FILES_CHECKED_FOR_COLOUR = 4

ViewOption = Annotated[str | None, Option(help="The view that the images show, if the recipe has several.")]


def inspect(
    paths: Annotated[list[str], Argument(help="Image files, folders, or patterns in quotes.")],
    recipe: RecipeOption,
    view: ViewOption = None,
    serial: Annotated[
        str | None,
        Option(
            help="The serial that the PLC would send. A code reader with equals_plc_serial compares its text to it."
        ),
    ] = None,
    save_steps: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", help="Save a picture of each step and of the tools' work in this new or empty folder."
        ),
    ] = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Inspect image files with a recipe, in the same way as the line does.

    The recipe needs no model. To try a locator, it needs no tools either.
    """
    from station.config import InferenceConfig
    from station.inspection import OfflineRecipe, PartImages, reinspect
    from station.system import find_images

    loaded_recipe, view = load_view(recipe, view, unfinished=True)
    files = find_images(paths)
    opened = OfflineRecipe(loaded_recipe, InferenceConfig(device=device))
    folders = _picture_folders(save_steps, files) if save_steps else {}
    if notes := list(_notes_on(loaded_recipe, has_serial=serial is not None)):
        print_lines(*notes, stderr=True)
    print_unused_colour(loaded_recipe, files)
    counts = Counter[str]()
    for each in reinspect((PartImages({view: file}, plc_serial=serial) for file in files), opened):
        file, result = each.part.files[view], each.result
        counts.update([result.verdict.slug, "fault"] if result.reason.is_fault else [result.verdict.slug])
        if save_steps:
            _save(opened.pictures_of(each, view), folders[file])
        if json:
            located = _located(loaded_recipe, result)
            print_json({"file": str(file), **result.as_json(), "located": located, **loaded_recipe.as_json()})
        else:
            _print_result(loaded_recipe, result, str(file))
    if not json:
        totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICT_STYLES)
        print_lines(f"Recipe {loaded_recipe.title}: {totals} ({counts['fault']} could not be inspected)")


def _notes_on(loaded_recipe: "LoadedRecipe", *, has_serial: bool) -> Iterator[str]:
    """What this trial leaves out, compared with the line."""
    from station.vision.tools import CodeTool

    regions = {f"{view.name}/{region.name}": region for view, region in loaded_recipe.recipe.regions}
    if bare := [name for name, region in regions.items() if not (region.model or region.tools)]:
        yield (
            f"{', '.join(bare)}: there is no model and no tool, so accept means only that the steps and the image "
            "checks passed. The line does not run this recipe"
        )
    if unchecked := [name for name in loaded_recipe.regions_without_appearance if name not in bare]:
        yield (
            f"{', '.join(unchecked)}: there is no appearance check yet, so only the other tools inspect. "
            "The release will add it"
        )
    tools = (tool for region in regions.values() for tool in region.tools)
    if not has_serial and any(isinstance(tool, CodeTool) and tool.equals_plc_serial for tool in tools):
        yield "No code is compared with the serial from the PLC. To try that, give --serial"


def _print_result(loaded_recipe: "LoadedRecipe", result: InspectionResult, title: str, position: str = "") -> None:
    indent, verdict = "  " if position else "", result.verdict.slug
    score = f"score {result.score:.3f}" if loaded_recipe.models and result.score is not None else ""
    cause = f"{result.detail} [{result.reason.slug}]" if result.reason else score
    console().print(
        Text.assemble(indent, (verdict, VERDICT_STYLES[verdict]), printable(f"  {title}  {cause}".rstrip()))
    )
    places = (
        "region {region}: found at x {centre[0]:.1f}, y {centre[1]:.1f}, turned by {angle:z.1f} degrees".format_map(
            each
        )
        for each in _located(loaded_recipe, result)
        if each["position"] == position
    )
    if lines := [*places, *value_lines(result)]:
        print_lines(*(f"{indent}  {line}" for line in lines))
    for each in result.positions:
        _print_result(loaded_recipe, each.result, f"position {each.name}", each.name)


def _located(loaded_recipe: "LoadedRecipe", result: InspectionResult) -> list[dict[str, object]]:
    """Where each region that has a locator lay in the frame."""
    from station.vision.geometry import pose_in_frame

    following = {region.name for _, region in loaded_recipe.recipe.regions if region.follows_part}
    located: list[dict[str, object]] = []
    for each in result.image_metrics:
        if each.region in following and each.to_frame is not None:
            x, y, angle = (round(value, 3) for value in pose_in_frame(each.to_frame, each.size))
            located.append({"region": each.region, "position": each.position, "centre": (x, y), "angle": angle})
    return located


def _picture_folders(root: Path, files: Sequence[Path]) -> dict[Path, Path]:
    """A folder for each image. Images of the same name in different folders keep those folders."""
    from station.system import require_empty

    require_empty(root)
    _save((), root)
    whole = {file: file.parent.resolve() / file.name for file in files}
    common = os.path.commonpath([path.parent for path in whole.values()])
    uses = Counter(path.with_suffix("") for path in whole.values())
    return {
        file: root / (path.with_suffix("") if uses[path.with_suffix("")] == 1 else path).relative_to(common)
        for file, path in whole.items()
    }


def _save(pictures: Iterable[tuple[str, Array]], folder: Path) -> None:
    from station.system import write_image

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, picture in pictures:
            write_image(folder / name, picture)
    except OSError as error:
        raise InputError(f"--save-steps: {folder} cannot be written ({error.strerror})") from error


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


def load_view(recipe: str, view: str | None, *, unfinished: bool = False) -> tuple["LoadedRecipe", str]:
    """Load a recipe with only the view that the images show, and give that view's name too."""
    from station.recipe import find_recipe, load_recipe, views_share_correction

    loaded_recipe = load_recipe(find_recipe(recipe), unfinished=unfinished)
    views = loaded_recipe.recipe.views
    names = [each.name for each in views]
    alike = all(
        (each.regions, each.nests) == (views[0].regions, views[0].nests) for each in views
    ) and views_share_correction(loaded_recipe.calibrations, views)
    view = view or (names[0] if alike else None)
    if view not in names:
        raise InputError(f"use --view to say which view the images show. The recipe's views are: {', '.join(names)}")
    return loaded_recipe.only_view(view), view
