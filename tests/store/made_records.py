"""Records written straight to a store, at any time of day."""

from dataclasses import replace
from datetime import UTC, datetime

from station.config.station_file import StationConfig, StationContext
from station.domain.code import Code
from station.domain.measurement import Measurement
from station.domain.reasons import Reason
from station.domain.result import Defect, InspectionResult, Position, Verdict
from station.line.workers.record_writer import RecordWriter
from station.line.workers.retention import RetentionWorker
from station.store.records.entries import PartRecord
from station.store.records.reading import query_records
from station.store.records.record_store import RecordStore
from station.store.records.timeline import RUNNING_TIME_INTERVAL_S
from station.system.clock import now_ms
from tests.line.tracking.bench import GOOD, loaded_recipe_of
from tests.line.workers.event_list import EventList

DAY = 86_400
NOON = datetime(2025, 3, 31, 12, tzinfo=UTC).timestamp()
PRODUCT = loaded_recipe_of()
PITTED = InspectionResult(
    Verdict.REJECT, Reason.DEFECT, "pit scores 0.9", 0.9, (Defect("pit", 0.9, (1, 2, 3, 4), 12, 4),)
)

EMPTY_NEST = InspectionResult(Verdict.REJECT, Reason.EMPTY_NEST, "Nest is empty")


def measured(length, serial=None, result=GOOD):
    """A result with a measurement whose limits are 9.9 and 10.1 mm, and perhaps with a serial from a code."""
    measurement = Measurement("length", length, "mm", 9.9, 10.1, if_over="rework", view="top", region="face")
    codes = (Code("id", serial, "datamatrix", ok=True, is_serial=True, view="top", region="face"),) if serial else ()
    return replace(result, measurements=(measurement,), codes=codes)


def tray(*results):
    """The result of a frame with these parts, in nests of 60 x 80 pixels from left to right."""
    boxes = {n: (60 * n - 60, 40, 60, 80) for n in range(1, len(results) + 1)}
    positions = tuple(Position(n, f"A{n}", box, results[n - 1], boxes={"top": box}) for n, box in boxes.items())
    worst = max(results, key=lambda each: each.severity)
    defects = tuple(defect for each in results for defect in each.defects)
    return replace(worst, defects=defects, measurements=(), codes=(), positions=positions)


def station_at(folder, **sections):
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000"}}
    settings = {"recipe": "plate", "cameras": cameras, "evidence": {"min_free_mb": 100}} | sections
    return StationContext(folder, StationConfig.model_validate(settings))


def record(number, result=GOOD, **changes):
    part = PartRecord(number, 1, number, number, "", now_ms(), PRODUCT, result, result.verdict, result.reason, {})
    return replace(part, **changes)


class Session:
    """One start of the line, whose threads' work is done by the caller."""

    def __init__(self, context, now=NOON):
        self.context, self.now, self.number = context, now, 0
        self.clock_error = 0
        self.store = RecordStore(context.database, time_of_day=self.time_of_day, monotonic=lambda: self.now)
        self.store.write([])
        self.recorder = recorder = RecordWriter(self.store, EventList())
        recorder.submit = lambda job: job()
        self.retention = RetentionWorker(context, self.store, recorder, self.time_of_day)

    def time_of_day(self):
        """`now` is the true time. Moving it lets time pass while the line runs."""
        return self.now + self.clock_error

    def wait(self, seconds):
        """As the running line does, the store notes once an hour how long it has run."""
        first = min(seconds, RUNNING_TIME_INTERVAL_S)
        for step in (first, seconds - first):
            self.now += step
            self.recorder.idle()

    def add(self, count=1, result=GOOD, **changes):
        records = [record(self.number + n, result, **changes) for n in range(1, count + 1)]
        self.number += count
        self.store.write(records)
        return records[-1]

    def tidy(self):
        self.retention.idle()
        while self.retention.pause_s() < 1:
            self.retention.idle()
        assert not self.retention._errors
        return self.ids

    @property
    def ids(self):
        return [row["id"] for row in query_records(self.context.database, "SELECT id FROM parts ORDER BY id")]
