"""The thread that keeps the store within its limits, and runs SQLite's checkpoints so that no commit has to."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from station.config import StationContext
from station.line.workers.image_writer import BACKGROUND_NICENESS, STORAGE_ERRORS
from station.line.workers.record_writer import RecordWriter
from station.line.workers.worker import Worker
from station.store.database import WAL_LIMIT_BYTES, run_checkpoint, wal_bytes
from station.store.images import DeletionLog, ImageStore
from station.store.records import DeletionBatch, FeedCursor, RecordStore
from station.store.retention import (
    AgeCutoff,
    age_cutoff,
    batch_over_age_limit,
    batch_over_size_limit,
    cursors_to_wait_for,
)
from station.system import lower_thread_priority

log = logging.getLogger(__name__)

COMMITS_PER_CHECKPOINT = 200
BATCHES_PER_CHECKPOINT = 4
_BUSY_PAUSE_S = 0.03
_PLAN_LASTS_S = 60
_NOTICES = {
    "age": (logging.INFO, "records older than records.max_days are being deleted"),
    "size": (logging.INFO, "the records have reached records.max_mb, so the oldest are being deleted"),
    "disk": (logging.WARNING, "the data disk is nearly full, so new records replace the oldest. Free some space"),
}


@dataclass(frozen=True)
class _RetentionPlan:
    made_at: float
    images: AgeCutoff | None
    records: AgeCutoff | None
    cursors: list[FeedCursor]


class RetentionWorker(Worker):
    """Chooses which old records and images must go. `RecordWriter` deletes the records, as it is their only writer."""

    def __init__(
        self, context: StationContext, store: RecordStore, record_writer: RecordWriter, time_of_day: Callable[[], float]
    ) -> None:
        super().__init__("retention")
        self._context, self._store, self._record_writer, self._time_of_day = context, store, record_writer, time_of_day
        self._plan: _RetentionPlan | None = None
        self._dropping = threading.Lock()
        self._commits_at_checkpoint = self._batches_since_checkpoint = 0
        self._is_busy = False
        self._errors: dict[str, str] = {}
        self._logged_causes: set[str] = set()
        self._deletions = DeletionLog()
        self.submit(partial(lower_thread_priority, BACKGROUND_NICENESS))

    def pause_s(self) -> float:
        return _BUSY_PAUSE_S if self._is_busy else 1

    def idle(self) -> None:
        """Do one small step of each duty. An error in one duty does not stop the others."""
        self._is_busy = False
        for duty in (self._checkpoint, self._drop_for_room, self._drop_old_images, self._drop_old_records):
            try:
                duty()
                self._errors.pop(duty.__name__, None)
            except Exception as error:  # even a bug must not end retention
                if self._errors.get(duty.__name__) != str(error):
                    log.warning(
                        "old records and images cannot be deleted now: %s",
                        error,
                        exc_info=not isinstance(error, STORAGE_ERRORS),
                    )
                self._errors[duty.__name__] = str(error)
        self._deletions.write_if_due()

    def finish(self) -> None:
        self._deletions.write()

    def _checkpoint(self) -> None:
        commits = self._store.commits
        is_due = (
            commits - self._commits_at_checkpoint >= COMMITS_PER_CHECKPOINT
            or self._batches_since_checkpoint >= BATCHES_PER_CHECKPOINT
        )
        if is_due and run_checkpoint(self._context.database):
            self._commits_at_checkpoint, self._batches_since_checkpoint = commits, 0
            if wal_bytes(self._context.database) > WAL_LIMIT_BYTES:
                self._record_writer.submit(self._store.finish_checkpoint)

    def _drop_for_room(self) -> None:
        self._drop(batch_over_size_limit(self._context))

    def _drop_old_images(self) -> None:
        if self._context.config.evidence.max_days and (age_limit := self._current_plan().images):
            with closing(ImageStore(self._context, self._deletions)) as image_store:
                self._is_busy |= image_store.delete_older_than(age_limit.cutoff, age_limit.horizon)

    def _drop_old_records(self) -> None:
        if self._context.config.records.max_days and (plan := self._current_plan()).records:
            self._drop(batch_over_age_limit(self._context, plan.records, plan.cursors))

    def _current_plan(self) -> _RetentionPlan:
        now, config = self._time_of_day(), self._context.config
        if self._plan is None or abs(now - self._plan.made_at) >= _PLAN_LASTS_S:
            images, records = (
                age_cutoff(self._context, days, datetime.fromtimestamp(now, UTC)) if days else None
                for days in (config.evidence.max_days, config.records.max_days)
            )
            self._plan = _RetentionPlan(now, images, records, cursors_to_wait_for(self._context) if records else [])
        return self._plan

    def _drop(self, batch: DeletionBatch | None) -> None:
        """Nothing is deleted while a slow reader blocks checkpoints, as each batch would enlarge SQLite's log."""
        if batch is None or self._batches_since_checkpoint >= BATCHES_PER_CHECKPOINT:
            return
        self._is_busy = True
        if not self._dropping.acquire(blocking=False):
            return
        if batch.why not in self._logged_causes:
            self._logged_causes.add(batch.why)
            log.log(*_NOTICES[batch.why])
        try:
            with suppress(*STORAGE_ERRORS), closing(ImageStore(self._context, self._deletions)) as image_store:
                image_store.delete_parts(batch.keys)
        finally:
            self._record_writer.drop(batch, self._dropping.release)
        self._batches_since_checkpoint += 1
