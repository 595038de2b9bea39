"""Checking that a backup is complete and undamaged, and that this software can restore it."""

from contextlib import closing
from pathlib import Path

from station.store.backup.contents import (
    DATA_FOLDER,
    BackupHeader,
    BackupItem,
    DamagedBackup,
    backup_items,
    file_checksum,
    read_backup_header,
)
from station.store.backup.images import IMAGE_INDEX_PATH, image_outside_folder
from station.store.database.connections import has_table, open_immutable
from station.store.database.damage import (
    FILE_MISSING,
    DamagedFile,
    check_pages,
    reporting_database_errors,
    require_complete_pages,
)
from station.store.schemas import has_outdated_tables
from station.system import ProgressListener


def verify_backup(backup: Path, progress: ProgressListener) -> BackupHeader:
    """Reads the whole backup. Raises DamagedBackup, or InputError if it is no backup or is from newer software."""
    header = read_backup_header(backup)
    progress.begin("Verifying", header.bytes)
    for item in backup_items(backup):
        _verify_file(backup, item)
        progress.advance(item.bytes)
        if (path := Path(item.path)).parts[0] == DATA_FOLDER and path.suffix == ".sqlite":
            _verify_database(backup, path)
    return header


def _verify_database(backup: Path, path: Path) -> None:
    """Older software copied a damaged database without noticing, so a matching checksum is not enough."""
    try:
        require_complete_pages(backup / path)
        with (
            reporting_database_errors(backup / DATA_FOLDER, "Reading the backup"),
            closing(open_immutable(backup / path)) as database,
        ):
            check_pages(database, backup / path)
            has_outdated_tables(database, backup / path)  # refuses a newer release's
            if path == IMAGE_INDEX_PATH and (name := image_outside_folder(database)):
                raise DamagedBackup(backup, f"the path {name!r} leaves the folder")
            has_run = has_table(database, "first_run") and database.execute("SELECT 1 FROM first_run").fetchall()
        if has_run and not (records := backup / DATA_FOLDER / "records.sqlite").is_file():
            raise DamagedFile(records, f"{FILE_MISSING}, although the line had run")
    except DamagedFile as damage:
        remedy = (
            "Use an earlier backup, or see 'If the backup holds a damaged database' in the manual's guide to backups"
        )
        raise DamagedBackup(backup, f"{damage.path.relative_to(backup).as_posix()}: {damage.why}. {remedy}") from damage


def _verify_file(backup: Path, item: BackupItem) -> None:
    file = backup.resolve() / item.path
    if item.sha256 is None:
        return
    if not file.is_file() or file.resolve() != file:
        raise DamagedBackup(backup, f"{item.path!r} is missing, or is no plain file")
    if file.stat().st_size != item.bytes or file_checksum(file) != item.sha256:
        raise DamagedBackup(backup, f"{item.path!r} does not match its checksum")
