"""Which appearance check belongs to which region."""

from pathlib import Path

from station.config import fingerprint
from station.recipe.schema import Region, View
from station.vision.appearance import APPEARANCE


def picture_hash(region: Region) -> str:
    """A hash of the settings that shape the region image. An appearance check is valid only for the same hash."""
    return fingerprint(*filter(None, (step.picture_settings for step in region.steps)))


def released_appearance_path(folder: Path, recipe: str, view: View, region: Region) -> Path:
    """The file in a station's folder to which a release writes the appearance check that it fitted."""
    return folder / APPEARANCE / recipe / f"{fingerprint(view.name, region.name, picture_hash(region))}.npz"
