"""Where the files of appearance checks lie, and which regions each of them is for."""

from pathlib import Path

from station.config.yaml_file import fingerprint
from station.recipe.schema import Region, View
from station.recipe.steps import FrameSizeStep, GrooveLocator, IgnoreStep, OutlineLocator
from station.vision.appearance.file import APPEARANCE

_OF_LOCATING = {"step", "margin_px", "direction", "feed_angle"}
"""The other keys of these steps only decide whether the part is found."""


def picture_hash(region: Region) -> str:
    """A hash of the settings that shape the region's picture. A check holds only for pictures that are cut alike."""
    settings = (
        step.model_dump_json(
            include=_OF_LOCATING if isinstance(step, OutlineLocator | GrooveLocator) else None, exclude_none=True
        )
        for step in region.steps
        if not isinstance(step, FrameSizeStep | IgnoreStep)
    )
    return fingerprint(*settings)


def released_appearance_path(folder: Path, recipe: str, view: View, region: Region) -> Path:
    """Where a release in this station's folder puts the check that it fitted."""
    return folder / APPEARANCE / recipe / f"{fingerprint(view.name, region.name, picture_hash(region))}.npz"
