"""One event in the log, and its two forms: a line of JSON, and text."""

import json
import logging
import traceback
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.system.timestamps import stored_time

MAX_MESSAGE = 4000
MAX_TRACEBACK = 32_000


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
