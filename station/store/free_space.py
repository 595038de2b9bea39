"""The free space of the data disk, and its limits. When it gets short, images are deleted and then the line stops."""

import shutil
from pathlib import Path

from station.config import ImageStoreConfig

MB = 10**6
DISK_RESERVE_BYTES = 80 * MB
"""Below this the line stops, or overwrites records. The rest is for the audit database and the logs."""
MIN_FREE_BYTES = 256 * 1024


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def existing_parent(folder: Path) -> Path:
    """The folder, or the nearest one above it that exists. It tells which disk the folder will be on."""
    return next(path for path in (folder, *folder.parents) if path.exists())


def is_disk_full(free: int) -> bool:
    """Whether the disk is too full to write a record."""
    return free < MIN_FREE_BYTES


def missing_free_bytes(free: int, limits: ImageStoreConfig) -> int:
    """The bytes to free before another image can be stored. It is negative if there is room."""
    return limits.min_free_mb * MB - free
