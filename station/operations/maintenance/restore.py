"""Checking a backup, and making a station of it. Nothing is migrated, so an older release can run what is restored."""

from collections.abc import Sequence
from contextlib import closing
from copy import deepcopy
from pathlib import Path

from station.config.station_file import STATION_FILE, StationContext
from station.config.validation_messages import Key
from station.config.yaml_editing import edit_yaml
from station.domain.errors import InputError
from station.domain.status import Actor
from station.operations.maintenance.backup import MARGIN_BYTES, reporting_database_errors
from station.recipe.library import RESTORED_FOLDER
from station.store.backup.contents import (
    BACKUP_DATA_FOLDER,
    BACKUP_STATION_FOLDER,
    BackupHeader,
    BackupItem,
    DamagedBackup,
    backup_items,
    read_backup_header,
    stays_inside,
    verify_backup_item,
)
from station.store.backup.images import IMAGE_INDEX_PATH, image_outside_folder
from station.store.backup.snapshots import audit_without_migration, open_without_migration
from station.store.backup.target_disk import TargetDisk
from station.store.backup.temporary_folders import fill_folders_atomically, require_empty_target
from station.store.database.connections import has_table, open_immutable
from station.store.database.damage import FILE_MISSING, DamagedFile, check_pages, require_complete_pages
from station.store.records.interruptions import add_gap_in_own_session, stop_line_at_next_start
from station.store.records.record_store import RecordStore
from station.store.schemas import has_outdated_tables
from station.system.atomic_write import write_flushed
from station.system.progress import ProgressListener
from station.system.timestamps import display_time, stored_time


def verify_backup(backup: Path, progress: ProgressListener) -> BackupHeader:
    """Reads all of it. Raises Damaged, or InputError if it is no backup or a newer release's."""
    header = read_backup_header(backup)
    progress.begin("Verifying", header.bytes)
    for item in backup_items(backup):
        verify_backup_item(backup, item)
        progress.advance(item.bytes)
        if (path := Path(item.path)).parts[0] == BACKUP_DATA_FOLDER and path.suffix == ".sqlite":
            _verify_database(backup, path)
    return header


def _verify_database(backup: Path, path: Path) -> None:
    """An earlier release copied a damaged database as it was, with a checksum that fits."""
    try:
        require_complete_pages(backup / path)
        with reporting_database_errors(backup / BACKUP_DATA_FOLDER), closing(open_immutable(backup / path)) as database:
            check_pages(database, backup / path)
            has_outdated_tables(database, backup / path)  # refuses a newer release's
            if path == BACKUP_DATA_FOLDER / IMAGE_INDEX_PATH and (name := image_outside_folder(database)):
                raise DamagedBackup(backup, f"the path {name!r} leaves the folder")
            has_run = has_table(database, "first_run") and database.execute("SELECT 1 FROM first_run").fetchall()
        if has_run and not (records := backup / BACKUP_DATA_FOLDER / "records.sqlite").is_file():
            raise DamagedFile(records, f"{FILE_MISSING}, although the line had run")
    except DamagedFile as damage:
        remedy = "Use an earlier backup, or see 'A backup of damaged data' in the manual's page on backups"
        raise DamagedBackup(backup, f"{damage.path.relative_to(backup).as_posix()}: {damage.why}. {remedy}") from damage


def restore_backup(
    backup: Path, actor: Actor, folder: Path, progress: ProgressListener, data: Path | None = None
) -> BackupHeader:
    """Into a new or empty `folder`. The data folder is put inside it, unless `data` names a new or empty one."""
    folder, data = folder.resolve(), data and data.resolve()
    if data and (data.is_relative_to(folder) or folder.is_relative_to(data)):
        raise InputError(f"{data}: a data folder of its own must lie apart from {folder}")
    places = [folder, data] if data else [folder]
    for place in places:
        _require_vacant(place)
    try:
        header = verify_backup(backup, progress)
        with (
            fill_folders_atomically(places, last=STATION_FILE) as made,
            reporting_database_errors(backup / BACKUP_DATA_FOLDER),
        ):
            context = _unpack(backup, header, made[0], made[-1] if data else None, progress)
            _note(context, actor, backup, header)
            _point(made[0] / STATION_FILE, [*header.moved, (("data",), str(data or _own_data(backup)))])
    except DamagedBackup as damage:
        raise InputError(str(damage)) from None
    return header


def _require_vacant(place: Path) -> None:
    """That also rules out a station that runs."""
    if (place / STATION_FILE).exists():
        raise InputError(f"{place}: holds a station, which is never overwritten; name a new folder")
    require_empty_target(place)


def _own_data(backup: Path) -> str:
    data = StationContext.load(backup / BACKUP_STATION_FOLDER).config.data
    return data if stays_inside(data) else BACKUP_DATA_FOLDER


def _unpack(
    backup: Path, header: BackupHeader, folder: Path, data: Path | None, progress: ProgressListener
) -> StationContext:
    """Gives the station as it lies in the drafts."""
    tops = {BACKUP_STATION_FOLDER: folder, BACKUP_DATA_FOLDER: data or folder / _own_data(backup)}
    disks = {
        top: TargetDisk(data if data and top == BACKUP_DATA_FOLDER else folder, MARGIN_BYTES, False, progress.advance)
        for top in tops
    }
    disks[BACKUP_DATA_FOLDER].require(header.bytes)
    progress.begin("Restoring", header.bytes)
    for item in backup_items(backup):
        top, *rest = Path(item.path).parts
        if item.sha256 is None:
            tops[top].joinpath(*rest).mkdir(parents=True, exist_ok=True)
            continue
        with (backup / item.path).open("rb") as source:
            if disks[top].copy(source, tops[top].joinpath(*rest), _mode(item)) != (item.bytes, item.sha256):
                raise DamagedBackup(backup, f"{item.path!r} has changed since it was verified")
    return StationContext(
        folder, StationContext.load(folder).config.model_copy(update={"data": str(tops[BACKUP_DATA_FOLDER])})
    )


def _mode(item: BackupItem) -> int:
    """A key from outside the folder may have been guarded only by the folder that it lay in."""
    return item.mode & (0o700 if RESTORED_FOLDER in Path(item.path).parts else 0o777) | 0o600


def _note(context: StationContext, actor: Actor, backup: Path, header: BackupHeader) -> None:
    """The gap gets a session of its own, so that the next start does not take the one that was copied for a crash."""
    cause = f"restored from a backup of {stored_time(header.time)}; parts after record {header.last_record or 0} are missing"
    if not context.database.is_file():
        RecordStore(context.database).close()  # the line may have run, and stopped, after this backup of a new station
    with open_without_migration(context.database) as records, records:
        add_gap_in_own_session(records, cause)
        forgotten = "so any later stop, failed master check or withdrawn release is forgotten"
        stop_line_at_next_start(records, f"restored from a backup of {display_time(header.time)}, {forgotten}")
        if recipe := dict(header.moved).get(("recipe",)):
            statement = "UPDATE memory SET value = ? WHERE name = 'configured_recipe' AND value = ?"
            records.execute(statement, (recipe, context.config.recipe))
    told = header.model_dump(mode="json", include={"station", "time", "last_record", "frames_left_out"})
    audit_without_migration(context, actor, "backup_restored", str(backup.resolve()), told)


def _point(station_file: Path, paths: Sequence[tuple[Key, str]]) -> None:
    """The file stays as it is, unless one of its paths has to change."""
    old = StationContext.load(station_file).config.model_dump(mode="json")
    new = deepcopy(old)
    for (*sections, key), path in paths:
        section = new
        for name in sections:
            section = section[str(name)]
        section[str(key)] = path
    if new != old:
        write_flushed(station_file, edit_yaml(station_file.read_bytes(), [((), old, new)]))
        StationContext.load(station_file)
