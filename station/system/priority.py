"""Lowering the priority of other work, so that the line gets the CPU first."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

LOWEST = 19
_BELOW_NORMAL_PRIORITY_CLASS = 0x4000


def lower_process_priority(niceness: int = LOWEST) -> None:
    """Call it before heavy imports: on Linux, threads that already run keep their priority."""
    if sys.platform == "win32":
        from ctypes import c_void_p, windll

        windll.kernel32.SetPriorityClass(c_void_p(-1), _BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(niceness)


def run_only_when_idle() -> None:
    """On Linux, lets this process run only on idle cores. A low priority alone still takes whole time slices."""
    if sys.platform == "linux":
        for thread in Path("/proc/self/task").glob("*"):
            with suppress(OSError):
                os.sched_setscheduler(int(thread.name), os.SCHED_IDLE, os.sched_param(0))


def move_to_core(index: int) -> None:
    """On Linux, moves the calling thread to one of its allowed cores. It stays free to move again."""
    if sys.platform == "linux":
        with suppress(OSError):
            allowed = os.sched_getaffinity(0)
            os.sched_setaffinity(0, {sorted(allowed)[index]})
            os.sched_setaffinity(0, allowed)


def lower_thread_priority(niceness: int) -> None:
    """Works only on Linux. Avoid the lowest in the line's process: a starved thread holds the interpreter lock."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), niceness)
