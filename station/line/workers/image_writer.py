"""The thread that stores the parts' images. It may fall behind and lose some, but it never delays a verdict."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import NamedTuple

from station.config import StationContext
from station.domain import Array, InputError, Verdict
from station.inspection import compress_frame
from station.line.workers.worker import Worker
from station.store import DISK_RESERVE_BYTES, archive_recipe_if_missing, free_bytes
from station.store.database import is_damage_error
from station.store.images import (
    FULL_DISK_WAIT_S,
    DiskShortage,
    ImageStore,
    image_index_file,
    image_usage,
    keys_with_frames_due,
    unwritten_accepts,
)
from station.store.records import PartRecord, record_key
from station.store.repair import rebuild_index_if_damaged
from station.system import lower_thread_priority
from station.vision.defects import defect_outlines

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 256 * 2**20
MAX_WAITING_PARTS = 200
_MOST_NAMED_LOSSES = 10_000
_CHOICES_REMEMBERED = 1000
BACKGROUND_NICENESS = 10
_PLC_FIRST_S = 0.01
"""Just after a verdict, the PLC is reading it. Work on the images would slow that answer."""
STORAGE_ERRORS = (OSError, sqlite3.Error, InputError)


class _WaitingImages(NamedTuple):
    record: PartRecord
    frames: Mapping[str, Array]
    lossless: bool


class ImageWriter(Worker):
    """Saves each part's compressed images, and the lossless frames of every reject and of some accepts.

    `stamp` is how the keys of this start's records begin. `lost` counts the parts whose images could not be kept.
    """

    def __init__(self, context: StationContext, stamp: str) -> None:
        super().__init__("evidence")
        self.lost = 0
        self._context = context
        self._stamp = stamp
        self._image_store: ImageStore | None = None
        self._full_disk = DiskShortage(FULL_DISK_WAIT_S)
        self._lock = threading.Lock()
        self._waiting: dict[str, _WaitingImages] = {}
        self._losses: dict[str, str] = {}
        self._unnamed_losses = 0
        self._accepts = 0
        self._choices: dict[int, bool] = {}
        self._has_checked_last_run = self._is_index_suspect = False
        self._last_errors: dict[bool, str] = {}
        self.submit(partial(lower_thread_priority, BACKGROUND_NICENESS))

    def expects(self, record: PartRecord) -> bool:
        """Whether the part's lossless frames are to be kept. Its record says so, in case of a crash."""
        return self._needs_lossless(record) if record.provisional else self._choices.get(record.number, False)

    def offer(self, record: PartRecord, frames: Mapping[str, Array]) -> None:
        """Queue a finished part's images. Nobody may write to the frames afterwards."""
        if not frames or record.purpose == "capture":
            return
        if not (lossless := self._needs_lossless(record)) and not self._context.config.evidence.jpeg_quality:
            return
        key = record_key(self._stamp, record.number)
        with self._lock:
            is_new = key not in self._waiting
            has_room = not is_new or self._has_room(frames, lossless=lossless)
            if has_room:
                self._waiting[key] = _WaitingImages(record, frames, lossless)
        if not has_room:
            self._count_loss(key, "the frames came faster than the disk could write them")
        elif is_new:
            self.submit(partial(self._save, key, time.monotonic() + _PLC_FIRST_S))

    def pause_s(self) -> float:
        return 2

    def idle(self) -> None:
        """Delete old images if records or other programs need the space."""
        try:
            self._open_store().enforce_limits()
            # The open index may still work from its cache, while nobody else can read it.
            self._is_index_suspect = bool(image_usage(self._context).trouble)
        except STORAGE_ERRORS as error:
            self._is_index_suspect |= is_damage_error(error)
        if self._image_store is None:
            make_room(self._context, self._full_disk)
        self._save_losses()

    def finish(self) -> None:
        self._save_losses()
        if self._image_store:
            self._image_store.close()

    def _needs_lossless(self, record: PartRecord) -> bool:
        if record.purpose != "production" or record.sent != Verdict.ACCEPT:
            self._choices[record.number] = record.purpose != "capture"
        elif record.number not in self._choices:
            self._choices[record.number] = self._accepts % self._context.config.evidence.accepts_one_in == 0
            self._accepts += 1
        if len(self._choices) > _CHOICES_REMEMBERED:
            del self._choices[next(iter(self._choices))]
        return self._choices[record.number]

    def _has_room(self, frames: Mapping[str, Array], *, lossless: bool) -> bool:
        """Ordinary accepts may fill only half of the queue, so that they never cost a reject its frames."""
        waiting, share = [frames, *(other.frames for other in self._waiting.values())], 1 if lossless else 0.5
        size = sum(frame.nbytes for each in waiting for frame in each.values())
        return len(waiting) == 1 or (len(waiting) <= share * MAX_WAITING_PARTS and size <= share * MAX_WAITING_BYTES)

    def _save(self, key: str, earliest: float) -> None:
        time.sleep(max(0, earliest - time.monotonic()))
        with self._lock:
            record, frames, lossless = self._waiting.pop(key)
        # In the recipe's order, so that a file's number says which view it shows.
        views = [view for view in record.loaded_recipe.recipe.views if view.name in frames]
        if lossless:
            with self._noting_errors(key, is_loss=True):
                ordered = {view.name: frames[view.name] for view in views}
                self._open_store().save_frames(key, ordered, defect_outlines(record.result.defects))
        if quality := self._context.config.evidence.jpeg_quality:
            with self._noting_errors(key, is_loss=not lossless):
                metrics = record.result.image_metrics
                images = {view.name: compress_frame(frames[view.name], view, metrics, quality) for view in views}
                self._open_store().save_compressed(key, images, defect_outlines(record.result.defects))
        with suppress(*STORAGE_ERRORS):
            archive_recipe_if_missing(self._context, record.loaded_recipe)
        self._save_losses()

    @contextmanager
    def _noting_errors(self, key: str, *, is_loss: bool) -> Iterator[None]:
        """Even a bug costs only this image. An error that repeats for every part is logged once."""
        try:
            yield
            self._last_errors.pop(is_loss, None)
        except Exception as error:
            if str(error) != self._last_errors.get(is_loss):
                log.warning("an image was not kept: %s", error, exc_info=not isinstance(error, STORAGE_ERRORS))
            self._last_errors[is_loss] = str(error)
            self._is_index_suspect |= is_damage_error(error)
            if is_loss:
                self._count_loss(key, str(error))

    def _count_loss(self, key: str, why: str) -> None:
        with self._lock:
            self.lost += key not in self._losses
            if len(self._losses) < _MOST_NAMED_LOSSES:
                self._losses[key] = why
            else:
                self._unnamed_losses += 1

    def _save_losses(self) -> None:
        """Write the lost images into the index. They wait in memory while the index cannot be written."""
        if not self._has_checked_last_run:
            with suppress(*STORAGE_ERRORS):
                keys = keys_with_frames_due(self._context, self._stamp)
                if self._context.config.evidence.jpeg_quality:
                    keys += unwritten_accepts(self._context, self._stamp, MAX_WAITING_PARTS)
                if keys:
                    self._open_store().record_unwritten(keys)
                self._has_checked_last_run = True
        with self._lock:
            losses, unnamed = dict(self._losses), self._unnamed_losses
        if not losses and not unnamed:
            return
        with suppress(*STORAGE_ERRORS):
            self._open_store().record_lost(losses, unnamed)
            with self._lock:
                self._losses = {key: why for key, why in self._losses.items() if key not in losses}
                self._unnamed_losses -= unnamed

    def _open_store(self) -> ImageStore:
        """The image store. It is opened again if someone has emptied its folder, or if its index may be damaged."""
        if self._image_store and (self._is_index_suspect or not self._image_store.is_in_place):
            self._image_store.close()
            self._image_store = None
        if self._image_store is None:
            if rebuilt := rebuild_index_if_damaged(self._context, quickly=not self._is_index_suspect):
                log.warning("%s was damaged (%s), so %s", rebuilt.file, rebuilt.damage, rebuilt.result)
            self._image_store, self._is_index_suspect = ImageStore(self._context), False
        return self._image_store


def make_room(context: StationContext, shortage: DiskShortage) -> None:
    """Delete old images to make room for records, even if the disk is too full to open the index normally."""
    with suppress(*STORAGE_ERRORS):
        if wanted := shortage.lasting(DISK_RESERVE_BYTES - free_bytes(image_index_file(context))):
            with closing(ImageStore(context, exclusive=True)) as image_store:
                image_store.free_for_records(wanted)
