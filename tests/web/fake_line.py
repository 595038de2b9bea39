"""A fake line for the page's tests. Its records are real, and the test sets its status and its frames."""

import socket
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

from station.config.servers import WebConfig
from station.domain.plc_interface import StationState
from station.domain.reasons import Reason
from station.domain.result import Defect, InspectionResult, Verdict
from station.domain.status import LineStatus, PartKey, RecipeStatus, ViewStatus
from station.line.commands.status import GetLastPart, GetStatus, SubsampledPart
from station.operations.production import line
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store.records.entries import PartRecord
from station.store.records.record_store import RecordStore
from station.system.clock import now_ms
from station.web.server import serve_page
from station.web.shared.jobs import last_job
from tests.kit import plate

PIT = Defect("pit", 0.9, (40, 30, 10, 10), 100, 14, view="top", region="face")
GOOD = InspectionResult(Verdict.ACCEPT, Reason.OK, score=0.1)
BAD = InspectionResult(Verdict.REJECT, Reason.DEFECT, "pit scores 0.900 in face (rule 1)", 0.9, (PIT,))
DARK = InspectionResult(Verdict.REJECT, Reason.DARK, "the mean is 3")


class FakeLine:
    def __init__(self, context, patch):
        self.store = RecordStore(context.database)
        self.loaded_recipe = load_recipe(RecipeLibrary.of(context).recipe("plate"))
        self.store.write([])
        self.status = LineStatus(
            StationState.READY, True, RecipeStatus("plate", 7, "v", views=(ViewStatus("top", "main"),))
        )
        self.reads, self.commands, self.number, self.frames = Counter(), [], 0, {}
        self.on_command = lambda request: None
        patch.setattr(line, "send_request", self._answer)

    def set(self, **changes):
        self.status = replace(self.status, **changes)

    def inspect(self, result, frames=None, *, written=True, **changes):
        self.number += 1
        self.frames = {"top": plate()} if frames is None else frames
        self.set(last_part=PartKey(self.store.session, self.number))
        part = (self.number, 1, self.number, 100 + self.number, "", now_ms(), self.loaded_recipe)
        record = replace(PartRecord(*part, result, result.verdict, result.reason, {}), **changes)
        self.store.write([record] if written else [])
        return record

    def _answer(self, context, actor, request, *timeout):
        if isinstance(request, GetStatus):
            self.reads["status"] += 1
        elif isinstance(request, GetLastPart):
            self.reads["last_part"] += 1
            return SubsampledPart(self.status.last_part, self.frames, dict.fromkeys(self.frames, 1))
        else:
            self.commands.append((actor, request))
            self.on_command(request)
        return self.status


def job_named(app, name):
    with app.app_context():
        return last_job(name)


def with_web(context, **settings):
    with socket.create_server(("127.0.0.1", 0)) as free:
        web = WebConfig(**{"port": free.getsockname()[1], **settings})
    return replace(context, config=context.config.model_copy(update={"web": web}))


@contextmanager
def served(context):
    stop, started = threading.Event(), threading.Event()
    thread = threading.Thread(target=serve_page, args=(context, stop, started.set))
    thread.start()
    try:
        assert started.wait(30)
        yield context.config.web.port
    finally:
        stop.set()
        thread.join()
