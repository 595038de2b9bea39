"""Which appearance check belongs to which region."""

from dataclasses import replace
from pathlib import Path

from station.config import fingerprint
from station.recipe.library import SHIPPED_FOLDER
from station.recipe.schema import Region, View
from station.recipe.step_files import with_step_files
from station.vision.appearance import APPEARANCE, AppearanceFile


def picture_hash(region: Region, *, colour: bool = False) -> str:
    """A hash of the settings that shape the region image. An appearance check is valid only for the same hash."""
    # A file counts by its content, so that a copy of the recipe may give it another name.
    steps = (with_step_files(step, lambda file: replace(file, name=file.sha256)) for step in region.steps)
    return fingerprint(*filter(None, (step.picture_settings for step in steps)), *["colour"] * colour)


def released_appearance_path(folder: Path, recipe: str, view: View, region: Region) -> Path:
    """The file in a station's folder to which a release writes the appearance check that it fitted."""
    picture = picture_hash(region, colour=view.colour)
    return folder / APPEARANCE / recipe / f"{fingerprint(view.name, region.name, picture)}.npz"


def example_appearance_path(view: View, region: Region) -> Path:
    """The check of a shipped example that has no model. It goes with the example's pattern, also into a copy."""
    return SHIPPED_FOLDER / APPEARANCE / f"{picture_hash(region, colour=view.colour)}.npz"


def example_appearance(view: View, region: Region) -> AppearanceFile | None:
    """A region that has a model takes the model's check instead."""
    path = example_appearance_path(view, region)
    return AppearanceFile.found_at(path) if not region.model and path.is_file() else None
