"""How far the records have been delivered. The audit database keeps this safely, and mqtt.json shows it sooner."""

import logging
import math
import time
from pathlib import Path

from pydantic import BaseModel

from station.config import StationContext
from station.domain import InputError
from station.plant.state_files import read_state_file, write_state_file
from station.store.audit import MQTT_CONSUMER, load_cursor, save_cursor
from station.store.records import FeedCursor, cursor_at_end, feed_backlog

log = logging.getLogger(__name__)

DATABASE_INTERVAL_S = 10.0
FILE_INTERVAL_S = 1.0


class DeliveryProgress(BaseModel):
    """The state of the delivery. `name_shared` says that another station publishes under the same name."""

    cursor: FeedCursor
    delivering: bool = False
    name_shared: bool = False


def read_progress(context: StationContext) -> DeliveryProgress:
    progress = read_state_file(_state_file(context), DeliveryProgress)
    return progress or DeliveryProgress(cursor=load_cursor(context, MQTT_CONSUMER))


def mqtt_backlog(context: StationContext) -> int:
    return feed_backlog(context, read_progress(context).cursor)


def first_cursor(context: StationContext) -> FeedCursor:
    """Without `history`, a first start begins with the running line's first part, which may be older than this call."""
    assert context.config.mqtt
    cursor = load_cursor(context, MQTT_CONSUMER)
    if not (cursor.trail or context.config.mqtt.history):
        # The empty first step keeps records with only one session from looking new at the next start too.
        cursor = FeedCursor((("", 0), *cursor_at_end(context).trail[:-1]))
        save_cursor(context, MQTT_CONSUMER, cursor)
    return cursor


class ProgressSaver:
    """Saves the progress from time to time. If saving fails, delivery goes on: a restart then only repeats results."""

    def __init__(self, context: StationContext, cursor: FeedCursor) -> None:
        self._context = context
        self._in_database, self._database_time_s = cursor, time.monotonic()
        self._in_file: DeliveryProgress | None = None
        self._file_time_s = -math.inf
        self._is_failing = False

    def save(self, progress: DeliveryProgress, *, at_once: bool = False) -> None:
        now_s = time.monotonic()
        if (at_once or now_s - self._file_time_s >= FILE_INTERVAL_S) and progress != self._in_file:
            write_state_file(_state_file(self._context), progress)
            self._in_file, self._file_time_s = progress, now_s
        if (at_once or now_s - self._database_time_s >= DATABASE_INTERVAL_S) and progress.cursor != self._in_database:
            self._save_in_database(progress.cursor)
            self._database_time_s = time.monotonic()

    def _save_in_database(self, cursor: FeedCursor) -> None:
        try:
            save_cursor(self._context, MQTT_CONSUMER, cursor)
            self._in_database, self._is_failing = cursor, False
        except InputError as error:
            if not self._is_failing:
                log.error("MQTT cannot save its progress, so a restart will repeat results: %s", error)
            self._is_failing = True


def _state_file(context: StationContext) -> Path:
    return context.database.with_name("mqtt.json")
