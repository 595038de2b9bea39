import os
import subprocess
import sys

import pytest

from station.system.priority import move_to_core

PROGRAM = """
import os
from concurrent.futures import ThreadPoolExecutor
from station.system.priority import run_only_when_idle

with ThreadPoolExecutor(1) as earlier:
    assert earlier.submit(os.sched_getscheduler, 0).result() != os.SCHED_IDLE
    run_only_when_idle()
    assert earlier.submit(os.sched_getscheduler, 0).result() == os.sched_getscheduler(0) == os.SCHED_IDLE
    os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this policy")
def test_threads_that_already_run_give_way_too():
    assert subprocess.run([sys.executable, "-c", PROGRAM], check=False).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can move a thread")
def test_a_thread_moved_to_the_first_core_is_not_tied_to_it(monkeypatch):
    allowed, asked, really = os.sched_getaffinity(0), [], os.sched_setaffinity
    monkeypatch.setattr(os, "sched_setaffinity", lambda pid, cores: (asked.append(cores), really(pid, cores)))

    move_to_core(0)

    assert asked[0] == {min(allowed)} and os.sched_getaffinity(0) == allowed
