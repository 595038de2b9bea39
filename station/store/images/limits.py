"""How much space the images may take, when a full disk must be relieved, and the log of deleted images."""

import logging
import math
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from station.config import ImageStoreConfig
from station.store.free_space import MB, existing_parent

log = logging.getLogger(__name__)

DEFAULT_SHARE_OF_DISK = 0.5
LOSSLESS_SHARE = 0.25
"""Lossless frames are deleted first, but only down to this share of all images, so that replay has some."""
SHORTAGE_WAIT_S = 300
FULL_DISK_WAIT_S = 20
"""The wait is shorter when the records have no room either, because the line then stops."""
_SUMMARY_EVERY_S = 60

ImageDeletionCause = Literal["size", "disk", "age", "record"]
_CAUSES: dict[ImageDeletionCause, str] = {
    "size": "to stay within evidence.max_mb",
    "disk": "to keep evidence.min_free_mb free on the disk",
    "age": "because they are older than evidence.max_days",
    "record": "together with their records",
}


def max_image_bytes(limits: ImageStoreConfig, folder: Path) -> int:
    """The most space that the images in this folder may take. The folder need not exist yet."""
    if limits.max_mb is not None:
        return limits.max_mb * MB
    return int(DEFAULT_SHARE_OF_DISK * shutil.disk_usage(existing_parent(folder)).total)


class DiskShortage:
    """Tells a lasting lack of free space from a short one, such as that from another program's temporary file."""

    def __init__(self, wait_s: float) -> None:
        self._wait_s = wait_s
        self._since: float | None = None
        self._least = 0

    def lasting(self, lacking: int) -> int:
        """The bytes that were lacking during the whole of the last wait, or 0. After that, a new wait begins.

        So a program that takes all the space that is freed can cause only a limited deletion in each wait.
        """
        now = time.monotonic()
        if lacking <= 0:
            self._since = None
        elif self._since is None:
            self._since, self._least = now, lacking
        else:
            self._least = min(self._least, lacking)
            if now - self._since >= self._wait_s:
                self._since = None
                return self._least
        return 0


@dataclass
class _DeletedImages:
    parts: int = 0
    bytes: int = 0
    hours: set[str] = field(default_factory=set)


class DeletionLog:
    """Logs deleted images in one summary a minute, because on a full store every new part deletes some."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, ImageDeletionCause], _DeletedImages] = {}
        self._written = -math.inf

    def add(self, kind: str, cause: ImageDeletionCause, size: int, hour: str) -> None:
        deleted = self._waiting.setdefault((kind, cause), _DeletedImages())
        deleted.parts += 1
        deleted.bytes += size
        deleted.hours.add(hour)

    def write_if_due(self) -> None:
        if self._waiting and time.monotonic() - self._written >= _SUMMARY_EVERY_S:
            self.write()

    def write(self) -> None:
        for (kind, cause), deleted in self._waiting.items():
            log.log(
                logging.WARNING if cause == "disk" else logging.INFO,
                "deleted the %s of %d parts (%.1f MB, from the folders %s to %s) %s",
                *(kind, deleted.parts, deleted.bytes / MB, min(deleted.hours), max(deleted.hours), _CAUSES[cause]),
            )
        self._waiting, self._written = {}, time.monotonic()
