"""How far the broker has taken the records: now and then in the ledger, and more often in a note for others to read."""

import logging
import math
import time
from pathlib import Path

from pydantic import BaseModel

from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.plant.state_files import read_state_file, write_state_file
from station.store.audit.feed_cursors import MQTT_CONSUMER, load_cursor, save_cursor
from station.store.records.feed import FeedCursor, cursor_at_end, feed_backlog

log = logging.getLogger(__name__)

KEEP_S = 10.0
_NOTE_S = 1.0


class DeliveryProgress(BaseModel):
    cursor: FeedCursor
    delivering: bool = False
    name_shared: bool = False


def read_progress(context: StationContext) -> DeliveryProgress:
    return read_state_file(_note_file(context), DeliveryProgress) or DeliveryProgress(
        cursor=load_cursor(context, MQTT_CONSUMER)
    )


def mqtt_backlog(context: StationContext) -> int:
    return feed_backlog(context, read_progress(context).cursor)


def first_cursor(context: StationContext) -> FeedCursor:
    """Without `history`, a first start begins with the running line's first part, which may be older than this call."""
    assert context.config.mqtt
    cursor = load_cursor(context, MQTT_CONSUMER)
    if not (cursor.trail or context.config.mqtt.history):
        # The first step names no session. It keeps a store with only one from looking new at the next start too.
        cursor = FeedCursor((("", 0), *cursor_at_end(context).trail[:-1]))
        save_cursor(context, MQTT_CONSUMER, cursor)
    return cursor


class ProgressSaver:
    """A kill repeats what was sent in the last `KEEP_S`. So a ledger that cannot be written need not stop anything."""

    def __init__(self, context: StationContext, cursor: FeedCursor) -> None:
        self._context = context
        self._kept, self._kept_s = cursor, time.monotonic()
        self._noted: DeliveryProgress | None = None
        self._noted_s = -math.inf
        self._is_failing = False

    def move(self, progress: DeliveryProgress, *, at_once: bool = False) -> None:
        now_s = time.monotonic()
        if (at_once or now_s - self._noted_s >= _NOTE_S) and progress != self._noted:
            write_state_file(_note_file(self._context), progress)
            self._noted, self._noted_s = progress, now_s
        if (at_once or now_s - self._kept_s >= KEEP_S) and progress.cursor != self._kept:
            self._keep(progress.cursor)
            self._kept_s = time.monotonic()

    def _keep(self, cursor: FeedCursor) -> None:
        try:
            save_cursor(self._context, MQTT_CONSUMER, cursor)
            self._kept, self._is_failing = cursor, False
        except InputError as error:
            if not self._is_failing:
                log.error("MQTT cannot keep its place, so a restart will repeat results: %s", error)
            self._is_failing = True


def _note_file(context: StationContext) -> Path:
    return context.database.with_name("mqtt.json")
