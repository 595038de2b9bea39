"""The header and the list of files with which a backup describes itself."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from pydantic import AwareDatetime, BaseModel

from station.config import Key
from station.domain import CheckFailed, InputError
from station.system import write_flushed

STATION_FOLDER, DATA_FOLDER = "station", "data"
FILE_LIST = "files.jsonl"
_HEADER, _CHECKSUMS = "backup.json", "backup.sha256"
_FORMAT = 1
_MOST_HEADER_BYTES = 2**20
_MOST_LINE_BYTES = 2**16


class BackupHeader(BaseModel, frozen=True):
    """The summary of a backup. `time` is when the records were copied. `moved` has the paths that a restore changes."""

    format: int = _FORMAT
    software: str
    station: str
    time: AwareDatetime
    last_record: int | None
    frames: int
    frames_left_out: int
    files: int
    bytes: int
    moved: tuple[tuple[Key, str], ...]
    left_out: tuple[str, ...]


@dataclass(frozen=True)
class BackupItem:
    """One entry in a backup's list of files. A folder has no `sha256`."""

    path: str
    mode: int
    bytes: int = 0
    sha256: str | None = None


class DamagedBackup(CheckFailed):
    """A backup does not match its own checksums or cannot be read."""

    def __init__(self, backup: Path, why: str) -> None:
        super().__init__(f"{backup}: the backup is damaged: {why}")


def file_checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_backup_header(backup: Path, header: BackupHeader) -> None:
    write_flushed(backup / _HEADER, json.dumps(header.model_dump(mode="json"), indent=1).encode())
    write_flushed(backup / _CHECKSUMS, _checksums_of(backup))


def read_backup_header(backup: Path) -> BackupHeader:
    """Reads the header, and checks that it and the list of files are the ones that were written."""
    if not any((backup / name).exists() for name in (_HEADER, _CHECKSUMS, FILE_LIST)):
        raise InputError(f"{backup} is not a backup. A backup is a folder that contains a file {_HEADER}")
    for name in (_HEADER, _CHECKSUMS, FILE_LIST):
        if not (backup / name).is_file() or (name != FILE_LIST and (backup / name).stat().st_size > _MOST_HEADER_BYTES):
            raise DamagedBackup(backup, f"{name} is missing or has been replaced")
    if (backup / _CHECKSUMS).read_bytes() != _checksums_of(backup):
        raise DamagedBackup(backup, f"{_HEADER} or {FILE_LIST} does not match {_CHECKSUMS}")
    try:
        values = json.loads((backup / _HEADER).read_bytes())
        if values["format"] > _FORMAT or _numbers(values["software"]) > _numbers(version("station")):
            raise InputError(f"{backup} was made by a newer release of Station. Install {values['software']!r}")
        return BackupHeader.model_validate(values)
    except (ValueError, LookupError, TypeError):
        raise DamagedBackup(backup, f"{_HEADER} cannot be read") from None


def backup_items(backup: Path) -> Iterator[BackupItem]:
    """Reads the list of files. It refuses a path that would leave the folder that the backup is restored to."""
    with (backup / FILE_LIST).open("rb") as lines:
        while line := lines.readline(_MOST_LINE_BYTES):
            try:
                item = BackupItem(**json.loads(line))
                is_valid = (
                    stays_inside(item.path)
                    and Path(item.path).parts[0] in (STATION_FOLDER, DATA_FOLDER)
                    and item.mode >= 0
                )
            except (ValueError, TypeError):
                raise DamagedBackup(backup, f"{FILE_LIST} cannot be read") from None
            if not is_valid:
                raise DamagedBackup(backup, f"the path {item.path!r} leaves the folder")
            yield item


def stays_inside(name: str) -> bool:
    path = Path(name)
    is_odd = "\0" in name or (os.name == "nt" and ":" in name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and not is_odd


def _checksums_of(backup: Path) -> bytes:
    """The checksums of the header and the list, in the format of `sha256sum`."""
    return "".join(f"{file_checksum(backup / name)}  {name}\n" for name in (_HEADER, FILE_LIST)).encode()


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", release)[:3]]
