"""Copying files into or out of a backup. A line may be running, and its commits need the same disk."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from station.domain import InputError
from station.store.backup.contents import BackupItem, file_checksum
from station.store.backup.sources import BackupSource, walk_source
from station.store.free_space import MB, free_bytes
from station.system import flush_file

CHUNK_BYTES = 2**20
MARGIN_BYTES = 100 * MB


@dataclass(frozen=True)
class TargetDisk:
    """The disk that holds `folder`. If it `is_shared` with a line, it is left idle for half of the time."""

    folder: Path
    reserve_bytes: int
    is_shared: bool
    written: Callable[[int], None]

    def require_space(self, size: int = 0) -> None:
        if (free := free_bytes(self.folder)) - size < self.reserve_bytes:
            raise InputError(
                f"{self.folder}: its disk has {free / 1e6:,.0f} MB free, but {size / 1e6:,.0f} MB more are to be "
                f"written and {self.reserve_bytes / 1e6:,.0f} MB must stay free. Make room, or use another disk"
            )

    def flush(self, file: BinaryIO, size: int) -> None:
        """Call it after every chunk. Otherwise the system would write many together, and delay a part's record."""
        started = time.monotonic()
        flush_file(file)
        if self.is_shared:
            time.sleep(time.monotonic() - started)
        self.require_space()
        self.written(size)

    def copy(self, source: BinaryIO, target: Path, mode: int = 0o600) -> tuple[int, str]:
        """Copies to a new file, and returns its size and its checksum."""
        digest = hashlib.sha256()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch(mode, exist_ok=False)
        with target.open("wb") as file:
            while chunk := source.read(CHUNK_BYTES):
                digest.update(chunk)
                file.write(chunk)
                self.flush(file, len(chunk))
            return file.tell(), digest.hexdigest()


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
