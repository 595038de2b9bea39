"""Writing large amounts of data beside a running line, whose commits need the same disk."""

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
