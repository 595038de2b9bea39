"""Saves an appearance check in a model's folder."""

from pathlib import Path

from station.config.yaml_editing import edit_yaml
from station.recipe.appearance_files import picture_hash
from station.recipe.schema import Region
from station.vision.appearance.file import APPEARANCE_FILE, AppearanceFile
from station.vision.models.manifest import MANIFEST_FILE


def save_appearance_check(data: bytes, region: Region, folder: Path) -> None:
    """`region` has the steps that cut the good images."""
    file, manifest = AppearanceFile.new(folder / APPEARANCE_FILE, data), folder / MANIFEST_FILE
    file.path.write_bytes(data)
    entry = {"sha256": file.sha256, "picture": picture_hash(region)}
    manifest.write_bytes(edit_yaml(manifest.read_bytes(), [((), {}, {"appearance": entry})]))
