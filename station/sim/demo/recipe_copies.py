"""Makes the demo's own copies of recipes, which may be edited, released and calibrated."""

from pathlib import Path
from typing import Any

from station.config import write_yaml
from station.recipe import (
    SHIPPED_FOLDER,
    LoadedRecipe,
    MasterCheckSettings,
    RecipeLibrary,
    copy_step_files,
    load_recipe,
    released_appearance_path,
)
from station.sim.parts.rendered_set import RenderedSet, masters_for
from station.system import write_atomically
from station.vision.calibration import calibration_name, measured_calibration_path


def copy_with_examples(folder: Path, first: LoadedRecipe, masters: MasterCheckSettings | None) -> list[Path]:
    """Copies one recipe, and each shipped recipe that has another name and another number."""
    files = [copy_recipe(folder, first, masters)]
    for file in RecipeLibrary(SHIPPED_FOLDER, SHIPPED_FOLDER).recipes():
        other = load_recipe(file)
        if other.name.casefold() != first.name.casefold() and other.recipe.number != first.recipe.number:
            files.append(copy_recipe(folder, other, masters_for(other.recipe, RenderedSet.of(file).renderer)))
    return files


def copy_recipe(folder: Path, loaded_recipe: LoadedRecipe, masters: MasterCheckSettings | None) -> Path:
    """Copies a recipe and its files, so that no change reaches the original. The models are not copied."""
    recipe = copy_step_files(loaded_recipe.recipe, RecipeLibrary(folder, folder / "recipes"))
    data = recipe.model_copy(update={"masters": masters}).model_dump(mode="json", exclude_defaults=True)
    for view, written in zip(loaded_recipe.recipe.views, data["views"], strict=True):
        # Another recipe may have an area camera of the same name.
        written["camera"] += "-scan" if view.line_scan else ""
        if calibration := loaded_recipe.calibration_of(view):
            file = measured_calibration_path(folder, Path(calibration_name(view)).name.removesuffix(".yaml"))
            written["calibration"] = file.stem
            if not file.exists():
                write_yaml(file, calibration.model_dump(mode="json", exclude_defaults=True))
        for region in written["regions"]:
            _point_at_models(region, loaded_recipe)
        for region in view.regions:
            if check := loaded_recipe.appearances.get((view.name, region.name)):
                write_atomically(released_appearance_path(folder, loaded_recipe.name, view, region), check.read())
    path = folder / "recipes" / f"{loaded_recipe.name}.yaml"
    write_yaml(path, data)
    return path


def _point_at_models(region: dict[str, Any], loaded_recipe: LoadedRecipe) -> None:
    for section in (each for each in (region, region.get("anomaly")) if each and each.get("model")):
        home = loaded_recipe.models[section["model"]].onnx.parent.resolve()
        if home != SHIPPED_FOLDER / "models" / section["model"]:
            section["model"] = str(home)
