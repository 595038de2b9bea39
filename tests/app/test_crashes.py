"""Whatever ends a child, the log says why."""

import json
import subprocess
import sys

PROGRAM = """
import ctypes, faulthandler, logging, resource, sys, threading, time
from pathlib import Path
from station.app.supervision.child_process import ChildProcess
from station.app.logs.setup import station_log

async def raises(*_):
    (thread := threading.Thread(target=lambda: 1 / 0)).start()
    thread.join()
    raise KeyError("a bug")

async def segfaults(*_):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)

async def hangs(*_):
    faulthandler.dump_traceback_later(0.1, exit=True, file=sys.__stderr__)
    time.sleep(60)

if __name__ == "__main__":
    with station_log(logging.INFO, Path("logs")):
        for body in (raises, segfaults, hangs):
            assert ChildProcess(body.__name__, logging.INFO, threading.Event()).run(body, print).exit_code
        raise RuntimeError("the supervisor's own")
"""


def test_every_kind_of_crash_reaches_the_files_and_stderr(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    entries = [json.loads(line) for line in (tmp_path / "logs/station-00000001.jsonl").read_text().splitlines()]
    for process, words in [
        ("raises", "ZeroDivisionError"),
        ("raises", "KeyError: 'a bug'"),
        ("segfaults", "in segfaults"),
        ("hangs", "in hangs"),
        ("supervisor", "RuntimeError: the supervisor's own"),
    ]:
        assert words in "".join(each["traceback"] for each in entries if each["process"] == process)
        assert done.stderr.count(words) == 1
