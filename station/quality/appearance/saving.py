"""Saves an appearance check in a model's folder."""

from pathlib import Path

from station.config import edit_yaml
from station.recipe import Region, picture_hash
from station.vision.appearance import APPEARANCE_FILE, AppearanceCheck, AppearanceFile
from station.vision.models import MANIFEST_FILE


def save_appearance_check(data: bytes, region: Region, folder: Path) -> None:
    """`region` has the steps that cut the good images."""
    file, manifest = AppearanceFile.new(folder / APPEARANCE_FILE, data), folder / MANIFEST_FILE
    file.path.write_bytes(data)
    entry = {"sha256": file.sha256, "picture": picture_hash(region, colour=AppearanceCheck.load(file).has_colour)}
    manifest.write_bytes(edit_yaml(manifest.read_bytes(), [((), {}, {"appearance": entry})]))
