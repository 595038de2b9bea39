"""Backing a station up while it runs.

The ledger and the records are taken at one moment, the ledger first, so that nothing in it, such as a consumer's
cursor, is ahead of the records. What records refer to is taken after them, and so is there.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from station.config.station_file import STATION_FILE, StationContext
from station.domain.errors import CheckFailed, InputError
from station.domain.reasons import Reason
from station.domain.status import Actor
from station.operations.maintenance.archive_check import damaged_archive_files
from station.operations.maintenance.repair import rebuild_index_if_stopped
from station.store.audit.audit_database import audit_database_file
from station.store.backup.backup_writer import BackupWriter
from station.store.backup.contents import (
    BACKUP_DATA_FOLDER,
    BACKUP_FILE_LIST,
    BACKUP_STATION_FOLDER,
    BackupHeader,
    write_backup_header,
)
from station.store.backup.images import IMAGE_INDEX_PATH, add_images, wait_for_frames
from station.store.backup.snapshots import (
    audit_without_migration,
    check_database_copy,
    copy_database,
    database_snapshot,
)
from station.store.backup.sources import BackupSource, differing_recipes, station_sources, walk_source
from station.store.backup.target_disk import TargetDisk
from station.store.backup.temporary_folders import remove_abandoned_folders, temporary_folder_in
from station.store.database.connections import open_immutable
from station.store.database.damage import DamagedFile, is_lock_error
from station.store.free_space import MB
from station.store.images.captures import captures_folder
from station.store.images.stored_images import image_usage
from station.store.repair.integrity import check_audit_database, check_records
from station.store.station_lock import is_station_running
from station.system.atomic_write import flush_folder, flush_folders
from station.system.progress import ProgressListener

MARGIN_BYTES = 100 * MB
_TRIES = 3
_PYLONS_CACHE = "genicam_xml_cache"


class _RecipeChangedMeanwhile(InputError):
    """A recipe, a model or a calibration changed between its copy and the databases' moment."""


@dataclass(frozen=True)
class _BackupPlan:
    context: StationContext
    settings: list[BackupSource]
    frames: bool

    @property
    def data(self) -> Path:
        return self.context.database.parent

    @property
    def data_files(self) -> list[BackupSource]:
        return [BackupSource(self.data / name, Path(name)) for name in ("archive", "opcua")]

    @property
    def captures(self) -> BackupSource:
        return BackupSource(
            captures_folder(self.context), captures_folder(self.context).relative_to(self.context.folder)
        )

    @property
    def sources(self) -> list[BackupSource]:
        return [*self.settings, *self.data_files, self.captures]


def create_backup(
    folder: Path, actor: Actor, target: Path, progress: ProgressListener, *, frames: bool = True
) -> tuple[Path, BackupHeader]:
    """To a new folder, or to a dated one inside an existing folder. Gives the backup's path."""
    context, station_file = StationContext.load(folder), folder if folder.is_file() else folder / STATION_FILE
    if not context.database.is_file() and not context.database.resolve().is_relative_to(context.folder):
        raise InputError(f"{context.database}: no such file, so the backup would hold no records; is its disk mounted?")
    plan = _BackupPlan(context, station_sources(context, station_file.resolve()), frames)
    target = _new_place(plan, target)
    try:
        with reporting_database_errors(plan.data):
            check_audit_database(context, quickly=True)
            check_records(context, quickly=True)
            if rebuilt := rebuild_index_if_stopped(context):
                progress.tell(f"{rebuilt.file}: {rebuilt.damage}; {rebuilt.result}")
            header = _write_settled(plan, target, progress)
    except DamagedFile as damage:
        raise CheckFailed(f"{damage}. No backup was made") from damage
    try:
        told = header.model_dump(include={"last_record", "frames", "frames_left_out", "bytes"})
        audit_without_migration(context, actor, "backup_made", str(target), told)
    except (sqlite3.Error, InputError) as error:
        raise CheckFailed(f"{target} is a whole backup, but the audit trail did not take it: {error}") from error
    if damaged := damaged_archive_files(context):
        raise CheckFailed("\n".join([f"{target} is written, but the archive in it is not whole:", *map(str, damaged)]))
    return target, header


@contextmanager
def reporting_database_errors(data: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        remedy = f". {Reason.STORE_LOCKED.remedy}" if is_lock_error(error) else ""
        raise InputError(f"{data}: a database cannot be read or copied: {error}{remedy}") from error


def _new_place(plan: _BackupPlan, target: Path) -> Path:
    target = target.resolve()
    if target.is_dir() and not (target / BACKUP_FILE_LIST).exists():
        target /= f"{plan.context.name}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    if target.exists():
        remedy = "for a series of dated backups, make a folder first and name that"
        raise InputError(f"{target}: exists already, and a backup replaces nothing; {remedy}")
    if not target.parent.is_dir():
        raise InputError(f"{target.parent}: no such folder; is its disk mounted?")
    for path in [*(source.path for source in plan.sources), plan.data / IMAGE_INDEX_PATH.parent]:
        if target.is_relative_to(path.resolve()):
            raise InputError(f"{target}: lies in {path}, which is part of the station; name another place")
    return target


def _write_settled(plan: _BackupPlan, target: Path, progress: ProgressListener) -> BackupHeader:
    for _ in range(_TRIES - 1):
        with suppress(_RecipeChangedMeanwhile):
            return _write(plan, target, progress)
    return _write(plan, target, progress)


def _write(plan: _BackupPlan, target: Path, progress: ProgressListener) -> BackupHeader:
    remove_abandoned_folders(target.parent)
    disk, size = _disk_for(plan, target.parent, progress), _size(plan)
    disk.require(size)
    progress.begin("Backing up", size)
    with temporary_folder_in(target.parent) as draft:
        if os.name != "nt" and draft.stat().st_mode & 0o077:
            raise InputError(f"{target.parent}: lets other users read passwords and keys; mount it with umask=077")
        with (draft / BACKUP_FILE_LIST).open("w", encoding="ascii", newline="\n") as listing:
            header = _fill(plan, BackupWriter(draft, disk, listing))
            listing.flush()
            os.fsync(listing.fileno())
        write_backup_header(draft, header)
        flush_folders(draft)
        draft.rename(target)
    flush_folder(target.parent)
    return header


def _disk_for(plan: _BackupPlan, folder: Path, progress: ProgressListener) -> TargetDisk:
    """On the line's disk, a backup takes none of the room that would make the line drop frames."""
    existing = next(path for path in (plan.data, *plan.data.parents) if path.exists())
    is_shared = existing.stat().st_dev == folder.stat().st_dev
    lines_share = plan.context.config.evidence.min_free_mb * MB if is_shared else 0
    return TargetDisk(folder, lines_share + MARGIN_BYTES, is_shared, progress.advance)


def _size(plan: _BackupPlan) -> int:
    databases = [
        BackupSource(path, Path())
        for path in (plan.context.database, audit_database_file(plan.context), plan.data / IMAGE_INDEX_PATH)
    ]
    size = image_usage(plan.context).bytes if plan.frames else 0
    for file in (file for source in [*dict.fromkeys(plan.sources), *databases] for file in walk_source(source)):
        with suppress(FileNotFoundError):
            size += file.path.stat().st_size
    return size


def _fill(plan: _BackupPlan, pack: BackupWriter) -> BackupHeader:
    pack.add(BACKUP_STATION_FOLDER, plan.settings)
    time = _add_databases(plan, pack)
    pack.add(BACKUP_DATA_FOLDER, plan.data_files)
    copy = pack.folder / BACKUP_DATA_FOLDER / plan.context.database.name
    with ExitStack() as stack:
        records = stack.enter_context(closing(open_immutable(copy))) if copy.is_file() else None
        last_record = records.execute("SELECT max(id) FROM parts").fetchone()[0] if records else None
        if records and plan.frames and is_station_running(plan.context):
            wait_for_frames(plan.context, records)
        fates = add_images(pack, plan.data, records, wanted=plan.frames)
    _add_captures(plan.captures, pack)
    for original in (audit_database_file(plan.context), plan.context.database):
        if (pack.folder / BACKUP_DATA_FOLDER / original.name).is_file():
            pack.list_database(original, Path(BACKUP_DATA_FOLDER, original.name))
    return BackupHeader(
        software=version("station"),
        station=plan.context.name,
        time=time,
        last_record=last_record,
        frames=fates["kept"],
        frames_left_out=fates["left out"],
        files=pack.files,
        bytes=pack.bytes,
        moved=tuple((source.key, source.place.as_posix()) for source in plan.settings if source.key),
        left_out=_left_out(plan),
    )


def _add_databases(plan: _BackupPlan, pack: BackupWriter) -> datetime:
    """Nobody can write the ledger while it is being read, so that is done first."""
    context = plan.context
    with ExitStack() as long, ExitStack() as short:
        ledger = short.enter_context(database_snapshot(audit_database_file(context)))
        time = datetime.now(UTC)
        records = long.enter_context(database_snapshot(context.database))
        if ledger:
            copy_database(
                ledger,
                audit_database_file(context),
                pack.folder / BACKUP_DATA_FOLDER / audit_database_file(context).name,
                pack.disk,
            )
        short.close()
        if names := differing_recipes(context, pack.folder / BACKUP_STATION_FOLDER):
            raise _RecipeChangedMeanwhile(
                f"recipe {names[0]} keeps changing, or is a link whose models share names with others"
            )
        if records:
            copy_database(
                records, context.database, pack.folder / BACKUP_DATA_FOLDER / context.database.name, pack.disk
            )
    for original in (audit_database_file(context), context.database):
        check_database_copy(original, pack.folder / BACKUP_DATA_FOLDER / original.name)
    return time


def _add_captures(captures: BackupSource, pack: BackupWriter) -> None:
    """A frame that someone sorts meanwhile may move to a folder that has been passed, so each is searched again."""
    pack.add(BACKUP_STATION_FOLDER, [captures])
    for folder in captures.path.glob("*/"):
        place = captures.place / folder.name
        taken = {path.name for path in (pack.folder / BACKUP_STATION_FOLDER / place).rglob("*")}
        files = (each for each in walk_source(BackupSource(folder, place)) if each.path.is_file())
        pack.add(BACKUP_STATION_FOLDER, (file for file in files if file.path.name not in taken))


def _left_out(plan: _BackupPlan) -> tuple[str, ...]:
    """What else people keep in the station's folder."""
    taken = [plan.data, plan.context.folder / _PYLONS_CACHE, *(source.path for source in plan.sources)]
    others = (path for path in plan.context.folder.iterdir() if not any(each.is_relative_to(path) for each in taken))
    names = sorted(path.name for path in others if not path.name.startswith("."))
    return tuple(name.encode(errors="backslashreplace").decode() for name in names[:100])
