"""Reads the memory and the CPU time of processes from Linux's /proc. Other systems give no figures."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def descendants(pid: int) -> list[int]:
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").glob("*") for child in _read(task / "children").split()
    ]
    return [*children, *(each for child in children for each in descendants(child))]


def memory_mb(pids: Iterable[int], *, peak: bool = False) -> float | None:
    """Add up the resident memory of the processes, or their peaks. Shared memory counts once for each."""
    field = re.compile(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)")
    kilobytes = sum(int(size) for pid in pids for size in field.findall(_read(Path(f"/proc/{pid}/status"))))
    return round(kilobytes * 1024 / 1e6, 1) or None


def cpu_ms(pids: Iterable[int]) -> float:
    if sys.platform != "linux":
        return 0
    stats = filter(None, (_read(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split() for pid in pids))
    return sum(1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK") for fields in stats)


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text("utf-8", "replace")
    return ""
