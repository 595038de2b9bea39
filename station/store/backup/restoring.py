"""Making a station from a backup. Nothing is migrated, so older software can also run the restored station."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

from station.config import STATION_FILE, Key, StationContext, edit_yaml
from station.domain import Actor, InputError
from station.recipe import RESTORED_FOLDER
from station.store.audit.audit_database import audit_without_migration
from station.store.backup.contents import (
    DATA_FOLDER,
    STATION_FOLDER,
    BackupHeader,
    BackupItem,
    DamagedBackup,
    backup_items,
    stays_inside,
)
from station.store.backup.copying import MARGIN_BYTES, TargetDisk
from station.store.backup.snapshots import open_without_migration
from station.store.backup.temporary_folders import fill_folders_atomically, require_empty_target
from station.store.backup.verifying import verify_backup
from station.store.database.damage import reporting_database_errors
from station.store.records.interruptions import add_gap_in_own_session, stop_line_at_next_start
from station.store.records.record_store import RecordStore
from station.system import ProgressListener, display_time, stored_time, write_flushed


def restore_backup(
    backup: Path, actor: Actor, folder: Path, progress: ProgressListener, data: Path | None = None
) -> BackupHeader:
    """Restores into a new or empty `folder`. The data goes inside it, unless `data` names a new or empty folder."""
    folder, data = folder.resolve(), data and data.resolve()
    if data and (data.is_relative_to(folder) or folder.is_relative_to(data)):
        raise InputError(f"The data folder {data} must lie apart from {folder}. Name a folder outside it")
    places = [folder, data] if data else [folder]
    for place in places:
        _require_vacant(place)
    try:
        header = verify_backup(backup, progress)
        with (
            fill_folders_atomically(places, last=STATION_FILE) as made,
            reporting_database_errors(backup / DATA_FOLDER, "The restore"),
        ):
            context = _unpack(backup, header, made[0], made[-1] if data else None, progress)
            _record_restore(context, actor, backup, header)
            _update_paths(made[0] / STATION_FILE, [*header.moved, (("data",), str(data or _own_data(backup)))])
    except DamagedBackup as damage:
        raise InputError(str(damage)) from None
    return header


def _require_vacant(place: Path) -> None:
    """This also refuses the folder of a station that is running."""
    if (place / STATION_FILE).exists():
        raise InputError(f"{place} holds a station, which is never overwritten. Name a new folder")
    require_empty_target(place)


def _own_data(backup: Path) -> str:
    data = StationContext.load(backup / STATION_FOLDER).config.data
    return data if stays_inside(data) else DATA_FOLDER


def _unpack(
    backup: Path, header: BackupHeader, folder: Path, data: Path | None, progress: ProgressListener
) -> StationContext:
    """Copies the files into the temporary folders, and returns the station as it is there."""
    tops = {STATION_FOLDER: folder, DATA_FOLDER: data or folder / _own_data(backup)}
    places = {STATION_FOLDER: folder, DATA_FOLDER: data or folder}
    disks = {top: TargetDisk(place, MARGIN_BYTES, False, progress.advance) for top, place in places.items()}
    disks[DATA_FOLDER].require_space(header.bytes)
    progress.begin("Restoring", header.bytes)
    for item in backup_items(backup):
        top, *rest = Path(item.path).parts
        if item.sha256 is None:
            tops[top].joinpath(*rest).mkdir(parents=True, exist_ok=True)
            continue
        with (backup / item.path).open("rb") as source:
            if disks[top].copy(source, tops[top].joinpath(*rest), _mode(item)) != (item.bytes, item.sha256):
                raise DamagedBackup(backup, f"{item.path!r} has changed since it was verified")
    config = StationContext.load(folder).config
    return StationContext(folder, config.model_copy(update={"data": str(tops[DATA_FOLDER])}))


def _mode(item: BackupItem) -> int:
    """A key from outside the station's folder may have been protected only by the folder that it was in."""
    return item.mode & (0o700 if RESTORED_FOLDER in Path(item.path).parts else 0o777) | 0o600


def _record_restore(context: StationContext, actor: Actor, backup: Path, header: BackupHeader) -> None:
    """Adds a gap to the records, stops the line at its next start, and writes the audit entry."""
    missing = f"parts after record {header.last_record or 0} are missing"
    cause = f"restored from a backup of {stored_time(header.time)}; {missing}"
    if not context.database.is_file():
        RecordStore(context.database).close()  # the line may have run, and stopped, after this backup of a new station
    with open_without_migration(context.database) as records, records:
        add_gap_in_own_session(records, cause)
        forgotten = "so any later stop, failed master check or withdrawn release is forgotten"
        stop_line_at_next_start(records, f"restored from a backup of {display_time(header.time)}, {forgotten}")
        if recipe := dict(header.moved).get(("recipe",)):
            statement = "UPDATE memory SET value = ? WHERE name = 'configured_recipe' AND value = ?"
            records.execute(statement, (recipe, context.config.recipe))
    summary = header.model_dump(mode="json", include={"station", "time", "last_record", "frames_left_out"})
    audit_without_migration(context, actor, "backup_restored", str(backup.resolve()), summary)


def _update_paths(station_file: Path, paths: Sequence[tuple[Key, str]]) -> None:
    """Rewrites the station file only if one of its paths has to change."""
    old = StationContext.load(station_file).config.model_dump(mode="json")
    new = deepcopy(old)
    for (*sections, key), path in paths:
        section = new
        for name in sections:
            section = section[str(name)]
        section[str(key)] = path
    if new != old:
        write_flushed(station_file, edit_yaml(station_file.read_bytes(), [((), old, new)]))
        StationContext.load(station_file)  # raises if the edit has broken the file
