"""One event in the log, its two forms (a line of JSON, and text), and the files that keep it."""

import json
import logging
import os
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from station.domain import Fault, Reason
from station.system import stored_time

MAX_MESSAGE = 4000
MAX_TRACEBACK = 32_000
_FILE_NAME = "station-{:08}.jsonl"
_FILE_PATTERN = f"station-{'[0-9]' * 8}.jsonl"


@dataclass(frozen=True)
class LogEntry:
    """One event in the log. `left_out` counts the events that it stands for beside itself."""

    time: float
    level: str
    process: str
    pid: int
    source: str
    message: str
    fault: Reason | None = None
    traceback: str = ""
    left_out: int = 0

    @classmethod
    def of(cls, record: logging.LogRecord) -> "LogEntry":
        """A record from a child process carries its entry already."""
        left_out = getattr(record, "left_out", 0)
        if isinstance(entry := getattr(record, "entry", None), LogEntry):
            return replace(entry, left_out=entry.left_out + left_out)
        error = record.exc_info[1] if record.exc_info else None
        return cls(
            time=record.created,
            level=record.levelname.lower(),
            process="supervisor" if record.processName == "MainProcess" else str(record.processName),
            pid=record.process or 0,
            source=record.name,
            message=record.getMessage()[:MAX_MESSAGE],
            fault=fault_of(record),
            traceback="".join(traceback.format_exception(error))[-MAX_TRACEBACK:] if error else "",
            left_out=left_out,
        )

    def as_json(self) -> bytes:
        fields = asdict(self) | {
            "time": stored_time(datetime.fromtimestamp(self.time, UTC)),
            "fault": self.fault.slug if self.fault else None,
            "fault_code": int(self.fault) if self.fault else None,
        }
        # Chinese stays readable. Characters that could end a line or control a terminal are escaped.
        text = json.dumps({name: value for name, value in fields.items() if value}, ensure_ascii=False)
        return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text).encode() + b"\n"

    def as_text(self) -> str:
        """Only an entry's first line starts at the margin."""
        when = datetime.fromtimestamp(self.time).isoformat(" ", "milliseconds").replace(".", ",")
        more = f" ({self.left_out} more were left out)" if self.left_out else ""
        lines = [f"{when} {self.level.upper()} {self.message}{more}"]
        lines += [f"    {line}" for line in self.traceback.splitlines()]
        return "\n".join("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line) for line in lines)


def fault_of(record: logging.LogRecord) -> Reason | None:
    """Finds the fault that a record is about, in `extra={"fault": ...}` or among the message's arguments."""
    for value in (getattr(record, "fault", None), *(record.args or ())):
        reason = value.reason if isinstance(value, Fault) else value
        if isinstance(reason, Reason):
            return reason
    return None


@dataclass(frozen=True)
class LogFiles:
    """Appends entries to the newest file. The files have numbers, not dates, so a wrong clock keeps their order.

    They are never renamed, because Windows cannot rename a file while someone is reading it.
    """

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
        files = sorted(self.folder.glob(_FILE_PATTERN))
        if files and files[-1].stat().st_size + size < self.max_bytes:
            return files[-1]
        for old in files[: max(0, len(files) - self.max_files + 1)]:
            with suppress(OSError):
                old.unlink()
        return self.folder / _FILE_NAME.format(int(files[-1].stem.partition("-")[2]) + 1 if files else 1)
