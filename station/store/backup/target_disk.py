"""Writing gigabytes beside a line, whose commits wait for the same disk and need room on it."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from station.domain.errors import InputError
from station.store.free_space import MB, free_bytes
from station.system.atomic_write import flush_file

CHUNK_BYTES = 2**20
MARGIN_BYTES = 100 * MB


@dataclass(frozen=True)
class TargetDisk:
    """The one that holds `folder`. Where it `is_shared` with a line, it is left idle for half of the time."""

    folder: Path
    reserve_bytes: int
    is_shared: bool
    written: Callable[[int], None]

    def require_space(self, size: int = 0) -> None:
        if (free := free_bytes(self.folder)) - size < self.reserve_bytes:
            raise InputError(
                f"{self.folder}: its disk has {free / 1e6:,.0f} MB free, but {size / 1e6:,.0f} MB more are to be "
                f"written and {self.reserve_bytes / 1e6:,.0f} MB must stay free; make room, or use another disk"
            )

    def flush(self, file: BinaryIO, size: int) -> None:
        """After every chunk: left to the system, a heap of them would go out together, ahead of some part's record."""
        started = time.monotonic()
        flush_file(file)
        if self.is_shared:
            time.sleep(time.monotonic() - started)
        self.require_space()
        self.written(size)

    def copy(self, source: BinaryIO, target: Path, mode: int = 0o600) -> tuple[int, str]:
        """To a new file. Gives its size and checksum."""
        digest = hashlib.sha256()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch(mode, exist_ok=False)
        with target.open("wb") as file:
            while chunk := source.read(CHUNK_BYTES):
                digest.update(chunk)
                file.write(chunk)
                self.flush(file, len(chunk))
            return file.tell(), digest.hexdigest()
