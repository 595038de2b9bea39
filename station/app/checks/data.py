"""The checks of the data folder: its disk, the databases, the recipe archive and the image index."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from station.app.checks.result import StationCheckResult, run_check
from station.config import StationContext
from station.domain import InputError, Reason
from station.operations.maintenance import damaged_archive_files, rebuild_index_if_stopped
from station.store import DISK_RESERVE_BYTES, MB, free_bytes, is_disk_full, is_station_running, missing_free_bytes
from station.store.audit import audit_database_file
from station.store.database import database_fault, open_writable
from station.store.images import image_index_file, image_usage
from station.store.records import RecordStore
from station.store.repair import check_audit_database, check_records
from station.store.retention import forecast_disk_space

_LOCK_WAIT_S = 2


def check_data(context: StationContext) -> Iterator[StationCheckResult]:
    """Checks the data of a stopped station. It also upgrades the records, and rebuilds a damaged image index."""
    yield run_check("records", _check_records, context)
    yield run_check("ledger", _check_audit_database, context)
    yield run_check("archive", _check_archive, context)
    yield _check_image_index(context)


def check_data_in_use(context: StationContext) -> Iterator[StationCheckResult]:
    """Checks the data of a running station, and only reads it."""
    yield run_check("records file", _check_database, context.database, partial(check_records, context))
    yield run_check("ledger", _check_database, audit_database_file(context), partial(check_audit_database, context))
    yield run_check("archive", _check_archive, context)
    yield _check_image_index(context)


def _check_records(context: StationContext) -> str:
    """The file is checked first, because opening it for writing would create a missing one or upgrade a damaged one."""
    _check_database(context.database, partial(check_records, context))
    RecordStore(context.database).close()
    return _check_database(context.database, partial(_try_lock, context.database))


def _check_audit_database(context: StationContext) -> str:
    _check_database(audit_database_file(context), partial(check_audit_database, context))
    return _check_database(audit_database_file(context), partial(_try_lock, audit_database_file(context)))


def _check_database(path: Path, test: Callable[[], object]) -> str:
    try:
        test()
    except sqlite3.Error as error:
        raise database_fault(error, path, Reason.RECORDS_DAMAGED) from error
    return str(path)


def _try_lock(database: Path) -> None:
    if database.is_file():
        with closing(open_writable(database, _LOCK_WAIT_S)) as connection:
            connection.execute("BEGIN IMMEDIATE")


def _check_archive(context: StationContext) -> str:
    if damaged := damaged_archive_files(context):
        raise InputError(*map(str, damaged))
    return "no file is damaged or missing"


def _check_image_index(context: StationContext) -> StationCheckResult:
    warnings = []

    def test() -> None:
        if rebuilt := rebuild_index_if_stopped(context):
            warnings.append(f"{rebuilt.file} was damaged ({rebuilt.damage}), so {rebuilt.result}")
        if not is_station_running(context):
            _try_lock(image_index_file(context))

    check = run_check("image index", _check_database, image_index_file(context), test)
    return replace(check, warnings=tuple(warnings))


def check_disk(context: StationContext) -> StationCheckResult:
    check = run_check("disk", _check_free_space, context)
    with suppress(InputError, OSError):  # the records' own check says why
        if not check.problems and (space := forecast_disk_space(context)).is_low:
            return replace(check, warnings=(f"{space}. Free space on that disk",))
    return check


def _check_free_space(context: StationContext) -> str:
    """Old images are deleted to make room for new ones, so their space counts as free."""
    data, limits = context.database.parent, context.config.evidence
    folder = next(place for place in (data, *data.parents) if place.exists())
    free = free_bytes(folder)
    state, remedy = f"{data} has {free // MB:,} MB free", "Free space on that disk, or set data to a folder on another"
    if is_disk_full(free):
        raise InputError(f"{state}, so no record can be written and every part is rejected. {remedy}")
    images = image_usage(context)
    if (without_images := free + images.bytes - images.marked_bytes) < DISK_RESERVE_BYTES:
        stops = context.config.records.when_disk_full == "stop"
        then = "the line stops" if stops else "the oldest records are overwritten"
        raise InputError(f"{state}, so no image can be kept, and {then}. {remedy}")
    if missing_free_bytes(without_images, limits) >= 0:
        raise InputError(
            f"{state}, so no image can be kept: evidence.min_free_mb is {limits.min_free_mb:,}. "
            f"{remedy}, or lower that limit"
        )
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Check as the user who runs the station, who must own it"
        ) from error
    return state
