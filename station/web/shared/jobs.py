"""Work that outlasts a request. It runs on a thread, and the screen that started it shows how far it is."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, current_app, render_template

from station.domain.errors import CheckFailed, Fault, InputError, OperationError
from station.system.progress import ProgressListener
from station.web.shared.access import EVERYONE, needs

log = logging.getLogger(__name__)
screen = Blueprint("jobs", __name__, url_prefix="/jobs")


@dataclass
class BackgroundJob:
    name: str
    running: bool = True
    stage: str = ""
    total: int = 0
    done: int = 0
    note: str = ""
    result: Any = None
    error: Exception | None = None

    def __post_init__(self) -> None:
        self.ended = threading.Event()

    def begin(self, stage: str, total: int, done: int = 0) -> None:
        self.stage, self.total, self.done = stage, total, done

    def advance(self, count: int = 1) -> None:
        self.done += count

    def tell(self, note: str) -> None:
        self.note = note

    def carry_out(self, work: Callable[[ProgressListener], object]) -> None:
        try:
            self.result = work(self)
        except Exception as error:
            if not isinstance(error, InputError | CheckFailed | Fault):
                log.exception("the job %s failed", self.name)
            self.error = error
        self.running = False
        self.ended.set()


@screen.record_once
def _prepare(state: Any) -> None:
    state.app.extensions["jobs"] = {}, threading.Lock()


def last_job(name: str) -> BackgroundJob | None:
    """The last one started under this name."""
    jobs: dict[str, BackgroundJob] = current_app.extensions["jobs"][0]
    return jobs.get(name)


def start_job(name: str, work: Callable[[ProgressListener], object]) -> BackgroundJob:
    jobs, lock = current_app.extensions["jobs"]
    with lock:
        if name in jobs and jobs[name].running:
            raise OperationError("job_running", f"{name} is still running")
        jobs[name] = started = BackgroundJob(name)
    threading.Thread(target=started.carry_out, args=(work,), name=name, daemon=True).start()
    return started


@screen.get("/<path:name>")
@needs(*EVERYONE)
def progress(name: str) -> str:
    return render_template("job.html", job=last_job(name))
