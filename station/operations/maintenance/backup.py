"""Backing up a station, also while its line runs."""

import sqlite3
from pathlib import Path

from station.config import STATION_FILE, StationContext
from station.domain import Actor, CheckFailed, InputError
from station.operations.maintenance.archive_check import damaged_archive_files
from station.operations.maintenance.repair import rebuild_index_if_stopped
from station.store.audit import audit_without_migration
from station.store.backup import BackupHeader, BackupPlan, write_backup
from station.store.database import DamagedFile, reporting_database_errors
from station.store.repair import check_audit_database, check_records
from station.system import ProgressListener


def create_backup(
    folder: Path, actor: Actor, target: Path, progress: ProgressListener, *, frames: bool = True
) -> tuple[Path, BackupHeader]:
    """Writes a backup to a new folder, or to a dated one inside an existing folder. Returns its path and header."""
    context, station_file = StationContext.load(folder), folder if folder.is_file() else folder / STATION_FILE
    if not context.database.is_file() and not context.database.resolve().is_relative_to(context.folder):
        raise InputError(f"{context.database} is missing, so the backup would hold no records. Is its disk mounted?")
    plan = BackupPlan(context, station_file, target, with_images=frames)
    try:
        with reporting_database_errors(context.database.parent, "The backup"):
            check_audit_database(context, quickly=True)
            check_records(context, quickly=True)
            header = write_backup(plan, progress, rebuild_index=not _has_usable_index(context, progress))
    except DamagedFile as damage:
        raise CheckFailed(f"{damage}. No backup was made") from damage
    try:
        summary = header.model_dump(include={"last_record", "frames", "frames_left_out", "bytes"})
        audit_without_migration(context, actor, "backup_made", str(plan.target), summary)
    except (sqlite3.Error, InputError) as error:
        raise CheckFailed(f"{plan.target} is a complete backup, but the audit trail cannot note it: {error}") from error
    if damaged := damaged_archive_files(context):
        heading = f"{plan.target} is written, but the archive in it is not complete:"
        raise CheckFailed("\n".join([heading, *map(str, damaged)]))
    return plan.target, header


def _has_usable_index(context: StationContext, progress: ProgressListener) -> bool:
    """A damaged image index must not cost the backup of the records, because it can be rebuilt from the images."""
    try:
        if rebuilt := rebuild_index_if_stopped(context):
            progress.tell(f"{rebuilt.file} was damaged ({rebuilt.damage}), so {rebuilt.result}")
    except DamagedFile as damage:
        progress.tell(f"{damage}. The backup gets an index that is rebuilt from the images")
        return False
    return True
