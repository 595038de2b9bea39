"""The log's files. They are never renamed, because Windows cannot rename a file while someone is reading it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from station.app.logs.entry import LogEntry

_NAME = "station-{:08}.jsonl"
_PATTERN = f"station-{'[0-9]' * 8}.jsonl"


@dataclass(frozen=True)
class LogFiles:
    """Appends entries to the newest file. The files have numbers, not dates, so a wrong clock keeps their order."""

    folder: Path
    max_files: int = 20
    max_bytes: int = 5_000_000

    def write(self, entry: LogEntry) -> None:
        line = entry.as_json()
        with self._file_with_room(len(line)).open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a full disk or a power cut tore the last line
                    line = b"\n" + line
            file.write(line)

    def _file_with_room(self, size: int) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        files = sorted(self.folder.glob(_PATTERN))
        if files and files[-1].stat().st_size + size < self.max_bytes:
            return files[-1]
        for old in files[: max(0, len(files) - self.max_files + 1)]:
            with suppress(OSError):
                old.unlink()
        return self.folder / _NAME.format(int(files[-1].stem.partition("-")[2]) + 1 if files else 1)
