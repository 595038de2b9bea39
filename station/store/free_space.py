"""The data disk's free space, and its limits. As it shrinks, images are deleted first, and then the line stops."""

import shutil
from pathlib import Path

from station.config.image_store import ImageStoreConfig

MB = 10**6
DISK_RESERVE_BYTES = 80 * MB
"""Here the line stops, or overwrites if the user chose that. It leaves room for the ledger and the logs."""
MIN_FREE_BYTES = 256 * 1024


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def existing_parent(folder: Path) -> Path:
    """The folder, or the nearest one above it that exists. It tells which disk the folder will be on."""
    return next(path for path in (folder, *folder.parents) if path.exists())


def is_disk_full(free: int) -> bool:
    """No record can be written."""
    return free < MIN_FREE_BYTES


def missing_free_bytes(free: int, limits: ImageStoreConfig) -> int:
    """The bytes that images must give up before another can be kept. Negative where there is room."""
    return limits.min_free_mb * MB - free
