"""The hashes that say which recipe, models and cameras a release or a failed review applies to."""

from station.config.station_file import StationContext
from station.config.yaml_file import fingerprint
from station.recipe.loading import LoadedRecipe

_CAMERA_KEYS = {"transport", "serial", "width", "height", "offset_x", "offset_y", "encoder"}


def equipment_hash(context: StationContext, loaded_recipe: LoadedRecipe) -> str:
    """A hash of the cameras that the recipe uses, as the station file sets them up.

    With an int8 or float16 model it includes the inference device, because each device rounds in its own way.
    """
    cameras = (context.config.cameras.get(name) for name in loaded_recipe.recipe.cameras)
    settings = (c.model_dump_json(include=_CAMERA_KEYS, exclude_defaults=True) if c else "" for c in cameras)
    rounded = any(files.manifest.precision != "float32" for files in loaded_recipe.models.values())
    return fingerprint(*settings, *([context.config.inference.device] if rounded else []))


def setup_hash(context: StationContext, loaded_recipe: LoadedRecipe) -> str:
    """A hash of everything that a release is bound to, except the calibrations."""
    manifests = (files.manifest.version for files in loaded_recipe.models.values())
    return fingerprint(
        loaded_recipe.recipe.version,
        *manifests,
        *loaded_recipe.appearance_versions,
        equipment_hash(context, loaded_recipe),
    )


def recipe_and_models_hash(loaded_recipe: LoadedRecipe) -> str:
    """A hash of the recipe and its models, without the recipe's name, number, calibration and camera."""
    manifests = (files.manifest.version for files in loaded_recipe.models.values())
    return fingerprint(loaded_recipe.recipe.model_dump_json(exclude={"number"}, exclude_defaults=True), *manifests)
