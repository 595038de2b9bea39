"""Putting an appearance check into a model's folder."""

from pathlib import Path

from station.core.appearance import APPEARANCE_FILE, AppearanceFile, picture_of
from station.core.manifest import MANIFEST_FILE
from station.core.recipe import Region
from station.core.rewriting import rewritten


def save_with_model(data: bytes, region: Region, folder: Path) -> None:
    """`region` has the steps that cut the good images."""
    file, manifest = AppearanceFile.new(folder / APPEARANCE_FILE, data), folder / MANIFEST_FILE
    file.path.write_bytes(data)
    entry = {"sha256": file.sha256, "picture": picture_of(region)}
    manifest.write_bytes(rewritten(manifest.read_bytes(), [((), {}, {"appearance": entry})]))
