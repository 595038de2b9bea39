"""Runs long work on a thread, while the screen that started it shows its progress."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flask import Blueprint, render_template

from station.domain import CheckFailed, Fault, InputError, OperationError
from station.system import ProgressListener
from station.web.shared.access import EVERYONE, needs
from station.web.shared.cache import app_state

log = logging.getLogger(__name__)
screen = Blueprint("jobs", __name__, url_prefix="/jobs")


@dataclass
class BackgroundJob:
    """The progress and the result of one piece of long work. It is the work's progress listener."""

    name: str
    running: bool = True
    stage: str = ""
    total: int = 0
    done: int = 0
    note: str = ""
    result: Any = None
    error: Exception | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    def begin(self, stage: str, total: int, done: int = 0) -> None:
        self.stage, self.total, self.done = stage, total, done

    def advance(self, count: int = 1) -> None:
        self.done += count

    def tell(self, note: str) -> None:
        self.note = note

    def run(self, work: Callable[[ProgressListener], object]) -> None:
        try:
            self.result = work(self)
        except Exception as error:
            if not isinstance(error, InputError | CheckFailed | Fault):
                log.exception("the job %s failed", self.name)
            self.error = error
        self.running = False
        self.ended.set()


@dataclass
class _JobTable:
    by_name: dict[str, BackgroundJob] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


def last_job(name: str) -> BackgroundJob | None:
    return app_state("jobs", _JobTable).by_name.get(name)


def start_job(name: str, work: Callable[[ProgressListener], object]) -> BackgroundJob:
    jobs = app_state("jobs", _JobTable)
    with jobs.lock:
        if name in jobs.by_name and jobs.by_name[name].running:
            raise OperationError("job_running", f"{name} is still running")
        jobs.by_name[name] = job = BackgroundJob(name)
    threading.Thread(target=job.run, args=(work,), name=name, daemon=True).start()
    return job


@screen.get("/<path:name>")
@needs(*EVERYONE)
def progress(name: str) -> str:
    return render_template("job.html", job=last_job(name))
