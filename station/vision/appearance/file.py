"""The file that holds an appearance check."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from station.domain import InputError

APPEARANCE = "appearance"
"""The class of the defect that shows where a region differs. It also names the folder of the released checks."""
APPEARANCE_FILE = "appearance.npz"
_MAX_BYTES = 16 * 2**20


@dataclass(frozen=True)
class AppearanceFile:
    """The file of an appearance check, with the hash that its content must have.

    A release keeps a new check in `unwritten`, and writes the file only when the release is approved.
    """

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
            raise InputError(f"{self.path}: the appearance check has been changed or damaged. Copy it from a backup.")
        return data


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: the file is larger than {_MAX_BYTES // 2**20} MiB, the limit for such a check.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path}: the appearance check cannot be read ({error.strerror}). Copy it from a backup."
        ) from error
