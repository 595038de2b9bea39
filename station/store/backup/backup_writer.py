"""Copying files into a backup's folder, and adding them to its list of files."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from station.store.backup.contents import BackupItem, file_checksum
from station.store.backup.sources import BackupSource, walk_source
from station.store.backup.target_disk import TargetDisk


class BackupWriter:
    """Copies files into a backup, lists them with their checksums, and counts them."""

    def __init__(self, folder: Path, disk: TargetDisk, listing: BinaryIO) -> None:
        self.folder, self.disk = folder, disk
        self.files = self.bytes = 0
        self._listing = listing

    def add(self, top: str, sources: Iterable[BackupSource]) -> None:
        """Copies files and folders. A file that is deleted meanwhile is skipped."""
        for source in chain.from_iterable(map(walk_source, sources)):
            place = top / source.place
            if (self.folder / place).exists():
                continue
            if source.path.is_dir():
                (self.folder / place).mkdir(parents=True)
                self._list(BackupItem(place.as_posix(), 0o777))
            else:
                self.add_together([(source.path, place)])

    def add_together(self, files: Sequence[tuple[Path, Path]]) -> bool:
        """Copies all of these files, or none of them if one has been deleted."""
        with ExitStack() as stack:
            try:
                streams = [(stack.enter_context(path.open("rb")), place) for path, place in files]
            except FileNotFoundError:
                return False
            for stream, place in streams:
                mode = os.fstat(stream.fileno()).st_mode & 0o777
                self._list(BackupItem(place.as_posix(), mode, *self.disk.copy(stream, self.folder / place)))
        return True

    def list_database(self, place: Path, mode: int) -> None:
        """Lists the copy of a database. Call it when that copy changes no more."""
        file = self.folder / place
        self._list(BackupItem(place.as_posix(), mode & 0o777, file.stat().st_size, file_checksum(file)))

    def _list(self, item: BackupItem) -> None:
        self._listing.write(json.dumps(asdict(item)).encode() + b"\n")
        self.files += item.sha256 is not None
        self.bytes += item.bytes
