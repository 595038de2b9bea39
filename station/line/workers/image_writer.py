"""The thread that compresses and keeps parts' images. It may fall behind and lose some; it never holds up a verdict."""

import logging
import sqlite3
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from station.config.station_file import StationContext
from station.domain.arrays import Array
from station.domain.errors import InputError
from station.domain.result import Verdict
from station.inspection.compression import compress_frame
from station.line.workers.worker import Worker
from station.store.database.damage import is_damage_error
from station.store.free_space import DISK_RESERVE_BYTES, free_bytes
from station.store.images.image_store import ImageStore
from station.store.images.index import image_index_file
from station.store.images.limits import FULL_DISK_WAIT_S, DiskShortage
from station.store.images.stored_images import image_usage, keys_with_frames_due, unwritten_accepts
from station.store.recipe_archive import archive_recipe_if_missing
from station.store.records.entries import PartRecord
from station.store.records.stored_parts import record_key
from station.store.repair.image_index import rebuild_index_if_damaged
from station.system.priority import lower_thread_priority
from station.vision.defects.drawing import defect_outlines

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 256 * 2**20
MAX_WAITING_PARTS = 200
_MOST_NAMED_LOSSES = 10_000
_CHOICES_REMEMBERED = 1000
NICENESS = 10
_PLC_FIRST_S = 0.01
"""Just after a verdict, the PLC is reading it. Work on the images would slow that answer."""
TROUBLE = (OSError, sqlite3.Error, InputError)


class _WaitingImages(NamedTuple):
    record: PartRecord
    frames: Mapping[str, Array]
    lossless: bool


class ImageWriter(Worker):
    """`stamp` is the record store's. `lost` counts the parts since the start whose frames could not be kept."""

    def __init__(self, context: StationContext, stamp: str) -> None:
        super().__init__("evidence")
        self.lost = 0
        self._context = context
        self._stamp = stamp
        self._shelf: ImageStore | None = None
        self._full_disk = DiskShortage(FULL_DISK_WAIT_S)
        self._lock = threading.Lock()
        self._waiting: dict[str, _WaitingImages] = {}
        self._losses: dict[str, str] = {}
        self._unnamed_losses = 0
        self._accepts = 0
        self._choices: dict[int, bool] = {}
        self._has_looked_back = self._is_index_doubted = False
        self._trouble = ""
        self.submit(partial(lower_thread_priority, NICENESS))

    def expects(self, record: PartRecord) -> bool:
        """Whether the part's lossless frames are to be kept. Its record says so, in case the line dies first."""
        return self._is_wanted(record) if record.provisional else self._choices.get(record.number, False)

    def offer(self, record: PartRecord, frames: Mapping[str, Array]) -> None:
        """Once a part's verdict is out, and again if its record changes. Nobody may write to the frames afterwards."""
        if not frames or record.purpose == "capture":
            return
        if not (lossless := self._is_wanted(record)) and not self._context.config.evidence.jpeg_quality:
            return
        key = record_key(self._stamp, record.number)
        with self._lock:
            is_new = key not in self._waiting
            has_room = not is_new or self._has_room(frames, lossless=lossless)
            if has_room:
                self._waiting[key] = _WaitingImages(record, frames, lossless)
        if not has_room:
            self._lose(key, "frames came faster than the disk took them")
        elif is_new:
            self.submit(partial(self._keep, key, time.monotonic() + _PLC_FIRST_S))

    def pause_s(self) -> float:
        return 2

    def idle(self) -> None:
        """Records and other programs fill the disk too, and images give way to them."""
        try:
            self._opened().enforce_limits()
            # The open index may still work from its cache, while nobody else can read it.
            self._is_index_doubted = bool(image_usage(self._context).trouble)
        except TROUBLE as error:
            self._is_index_doubted |= is_damage_error(error)
        if self._shelf is None:
            make_room(self._context, self._full_disk)
        self._note_losses()

    def finish(self) -> None:
        self._note_losses()
        if self._shelf:
            self._shelf.close()

    def _is_wanted(self, record: PartRecord) -> bool:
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

    def _keep(self, key: str, earliest: float) -> None:
        time.sleep(max(0, earliest - time.monotonic()))
        with self._lock:
            record, frames, lossless = self._waiting.pop(key)
        try:
            shelf, outlines = self._opened(), defect_outlines(record.result.defects)
            # In the recipe's order, so that a file's number says which view it shows.
            views = [view for view in record.loaded_recipe.recipe.views if view.name in frames]
            if quality := self._context.config.evidence.jpeg_quality:
                images = {
                    view.name: compress_frame(frames[view.name], view, record.result.image_metrics, quality)
                    for view in views
                }
                shelf.save_compressed(key, images, outlines)
            if lossless:
                shelf.save_frames(key, {view.name: frames[view.name] for view in views}, outlines)
            self._trouble = ""
        except Exception as error:  # even a bug costs only this image
            if str(error) != self._trouble:
                log.warning("an image was not kept: %s", error, exc_info=not isinstance(error, TROUBLE))
            self._trouble = str(error)
            self._is_index_doubted |= is_damage_error(error)
            self._lose(key, self._trouble)
        with suppress(*TROUBLE):
            archive_recipe_if_missing(self._context, record.loaded_recipe)
        self._note_losses()

    def _lose(self, key: str, why: str) -> None:
        with self._lock:
            self.lost += key not in self._losses
            if len(self._losses) < _MOST_NAMED_LOSSES:
                self._losses[key] = why
            else:
                self._unnamed_losses += 1

    def _note_losses(self) -> None:
        """They wait in memory while the index cannot be written either."""
        if not self._has_looked_back:
            with suppress(*TROUBLE):
                keys = keys_with_frames_due(self._context, self._stamp)
                if self._context.config.evidence.jpeg_quality:
                    keys += unwritten_accepts(self._context, self._stamp, MAX_WAITING_PARTS)
                if keys:
                    self._opened().record_unwritten(keys)
                self._has_looked_back = True
        with self._lock:
            losses, unnamed = dict(self._losses), self._unnamed_losses
        if not losses and not unnamed:
            return
        with suppress(*TROUBLE):
            self._opened().record_lost(losses, unnamed)
            with self._lock:
                self._losses = {key: why for key, why in self._losses.items() if key not in losses}
                self._unnamed_losses -= unnamed

    def _opened(self) -> ImageStore:
        """Anew, if someone has cleared the folder to free the disk, or if the index may be damaged."""
        if self._shelf and (self._is_index_doubted or not self._shelf.is_in_place):
            self._shelf.close()
            self._shelf = None
        if self._shelf is None:
            if rebuilt := rebuild_index_if_damaged(self._context, quickly=not self._is_index_doubted):
                log.warning("%s was damaged (%s), so %s", rebuilt.file, rebuilt.damage, rebuilt.result)
            self._shelf, self._is_index_doubted = ImageStore(self._context), False
        return self._shelf


def make_room(context: StationContext, shortage: DiskShortage) -> None:
    """Old images make room for the records, also on a disk that is too full to open their index in the usual way."""
    with suppress(*TROUBLE):
        if wanted := shortage.lasting(DISK_RESERVE_BYTES - free_bytes(image_index_file(context))):
            with closing(ImageStore(context, exclusive=True)) as shelf:
                shelf.free_for_records(wanted)
