"""Where the files of appearance checks lie, and which regions each of them is for."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from station.config.yaml_file import fingerprint
from station.domain.errors import InputError
from station.recipe.schema import Region, View
from station.recipe.steps import FrameSizeStep, GrooveLocator, IgnoreStep, OutlineLocator

APPEARANCE = "appearance"
"""The class of the defect that shows where a region differs, and the folder for the checks that releases fit."""
APPEARANCE_FILE = "appearance.npz"
MAX_BYTES = 16 * 2**20

_OF_LOCATING = {"step", "margin_px", "direction", "feed_angle"}
"""The other keys of these steps only decide whether the part is found."""


@dataclass(frozen=True)
class AppearanceFile:
    """The file of a check. A release holds a new one as `unwritten`, and writes it only when it is approved."""

    path: Path
    sha256: str
    unwritten: bytes | None = field(default=None, repr=False, compare=False)

    @classmethod
    def found_at(cls, path: Path) -> Self:
        return cls(path, hashlib.sha256(_read(path)).hexdigest())

    @classmethod
    def new(cls, path: Path, data: bytes) -> Self:
        return cls(path, hashlib.sha256(data).hexdigest(), data)

    def read(self) -> bytes:
        data = self.unwritten or _read(self.path)
        if hashlib.sha256(data).hexdigest() != self.sha256.lower():
            raise InputError(f"{self.path}: the appearance check has been changed or damaged; copy it from a backup")
        return data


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


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB for an appearance check")
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path}: the appearance check cannot be read ({error.strerror}); copy it from a backup"
        ) from error
