"""Writing a consistent backup of a station whose line may be running.

The audit database and the records are copied as they were at one moment. The audit database comes first, so that
nothing in it, such as a feed cursor, is ahead of the records. The files that records refer to are copied after them.
"""

import os
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from station.config import StationContext
from station.domain import InputError
from station.store.audit.audit_database import audit_database_file
from station.store.backup import contents, images, snapshots, temporary_folders
from station.store.backup.contents import DATA_FOLDER, FILE_LIST, STATION_FOLDER, BackupHeader
from station.store.backup.copying import MARGIN_BYTES, BackupWriter, TargetDisk
from station.store.backup.sources import BackupSource, differing_recipes, station_sources, walk_source
from station.store.database.connections import open_immutable
from station.store.free_space import MB, existing_parent
from station.store.images.captures import captures_folder
from station.store.images.index import image_index_file, image_store_folder
from station.store.images.stored_images import image_usage
from station.store.station_lock import is_station_running
from station.system import ProgressListener, flush_folder, flush_folders, rename_into_place

_TRIES = 3
_PYLON_CACHE = "genicam_xml_cache"


class _RecipeChangedError(InputError):
    """A recipe, a model or a calibration changed between its copy and the copy of the databases."""


class BackupPlan:
    """What a backup copies, and the new folder that it goes to. It refuses a target that cannot be used."""

    def __init__(self, context: StationContext, station_file: Path, target: Path, *, with_images: bool) -> None:
        self.context, self.with_images, self.data = context, with_images, context.database.parent
        self.databases = audit_database_file(context), context.database
        self.settings = station_sources(context, station_file.resolve())
        self.data_files = [BackupSource(self.data / name, Path(name)) for name in ("archive", "opcua")]
        self.captures = BackupSource(captures_folder(context), captures_folder(context).relative_to(context.folder))
        self.sources = [*self.settings, *self.data_files, self.captures]
        self.target = self._new_folder(target.resolve())

    def size(self) -> int:
        databases = [BackupSource(path, Path()) for path in (*self.databases, image_index_file(self.context))]
        size = image_usage(self.context).bytes if self.with_images else 0
        for file in (file for source in [*dict.fromkeys(self.sources), *databases] for file in walk_source(source)):
            with suppress(FileNotFoundError):
                size += file.path.stat().st_size
        return size

    def left_out(self) -> tuple[str, ...]:
        """The names of other things that people keep in the station's folder."""
        taken = [self.data, self.context.folder / _PYLON_CACHE, *(source.path for source in self.sources)]
        others = (path for path in self.context.folder.iterdir() if not any(t.is_relative_to(path) for t in taken))
        names = sorted(path.name for path in others if not path.name.startswith("."))
        return tuple(name.encode(errors="backslashreplace").decode() for name in names[:100])

    def _new_folder(self, target: Path) -> Path:
        if target.is_dir() and not (target / FILE_LIST).exists():
            target /= f"{self.context.name}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        if target.exists():
            remedy = "For a series of dated backups, make a folder first and name that folder"
            raise InputError(f"{target} exists already, and a backup never replaces anything. {remedy}")
        temporary_folders.require_parent(target)
        for path in [*(source.path for source in self.sources), image_store_folder(self.context)]:
            if target.is_relative_to(path.resolve()):
                raise InputError(f"{target} lies in {path}, which belongs to the station. Name another place")
        return target


def write_backup(plan: BackupPlan, progress: ProgressListener, *, rebuild_index: bool) -> BackupHeader:
    """With `rebuild_index`, the backup's image index is made from the image files, and not copied."""
    for _ in range(_TRIES - 1):
        with suppress(_RecipeChangedError):
            return _write(plan, progress, rebuild_index)
    return _write(plan, progress, rebuild_index)


def _write(plan: BackupPlan, progress: ProgressListener, rebuild_index: bool) -> BackupHeader:
    parent, size = plan.target.parent, plan.size()
    temporary_folders.remove_abandoned_folders(parent)
    # On the line's disk, a backup must not take the space that would make the line delete images.
    is_shared = existing_parent(plan.data).stat().st_dev == parent.stat().st_dev
    reserve = MARGIN_BYTES + (plan.context.config.evidence.min_free_mb * MB if is_shared else 0)
    (disk := TargetDisk(parent, reserve, is_shared, progress.advance)).require_space(size)
    progress.begin("Backing up", size)
    with temporary_folders.temporary_folder_in(parent) as folder:
        if os.name != "nt" and folder.stat().st_mode & 0o077:
            raise InputError(f"{parent} would let other users read passwords and keys. Mount it with umask=077")
        with (folder / FILE_LIST).open("wb") as file_list:
            header = _fill(plan, BackupWriter(folder, disk, file_list), rebuild_index)
            disk.flush(file_list, 0)
        contents.write_backup_header(folder, header)
        flush_folders(folder)
        rename_into_place(folder, plan.target)
    flush_folder(parent)
    return header


def _fill(plan: BackupPlan, writer: BackupWriter, rebuild_index: bool) -> BackupHeader:
    writer.add(STATION_FOLDER, plan.settings)
    time = _add_databases(plan, writer)
    writer.add(DATA_FOLDER, plan.data_files)
    copy = writer.folder / DATA_FOLDER / plan.context.database.name
    with ExitStack() as stack:
        records = stack.enter_context(closing(open_immutable(copy))) if copy.is_file() else None
        last_record = records.execute("SELECT max(id) FROM parts").fetchone()[0] if records else None
        if records and plan.with_images and is_station_running(plan.context):
            images.wait_for_frames(plan.context, records)
        counts = images.add_images(writer, plan.context, records, wanted=plan.with_images, rebuild_index=rebuild_index)
    _add_captures(plan.captures, writer)
    for original in plan.databases:
        if (writer.folder / DATA_FOLDER / original.name).is_file():
            writer.list_database(Path(DATA_FOLDER, original.name), original.stat().st_mode)
    return BackupHeader(
        software=version("station"),
        station=plan.context.name,
        time=time,
        last_record=last_record,
        frames=counts["kept"],
        frames_left_out=counts["left out"],
        files=writer.files,
        bytes=writer.bytes,
        moved=tuple((source.key, source.place.as_posix()) for source in plan.settings if source.key),
        left_out=plan.left_out(),
    )


def _add_databases(plan: BackupPlan, writer: BackupWriter) -> datetime:
    """Nobody can write to the audit database while it is being read, so it is copied and released first."""
    (audit_file, records_file), copies = plan.databases, writer.folder / DATA_FOLDER
    with ExitStack() as reading_records:
        with snapshots.database_snapshot(audit_file) as audit:
            time = datetime.now(UTC)
            records = reading_records.enter_context(snapshots.database_snapshot(records_file))
            if audit:
                snapshots.copy_database(audit, audit_file, copies / audit_file.name, writer.disk)
        if names := differing_recipes(plan.context, writer.folder / STATION_FOLDER):
            cause = "Either it keeps changing, or it is a link whose models have the same names as others"
            raise _RecipeChangedError(f"The copy of recipe {names[0]} differs from the original. {cause}")
        if records:
            snapshots.copy_database(records, records_file, copies / records_file.name, writer.disk)
    for original in plan.databases:
        snapshots.check_database_copy(original, copies / original.name)
    return time


def _add_captures(captures: BackupSource, writer: BackupWriter) -> None:
    """Somebody may sort a frame into a folder that is already copied, so each capture is searched a second time."""
    writer.add(STATION_FOLDER, [captures])
    for folder in captures.path.glob("*/"):
        place = captures.place / folder.name
        copied = {path.name for path in (writer.folder / STATION_FOLDER / place).rglob("*")}
        files = (each for each in walk_source(BackupSource(folder, place)) if each.path.is_file())
        writer.add(STATION_FOLDER, (file for file in files if file.path.name not in copied))
