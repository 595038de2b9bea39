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
from station.operations.maintenance.repair import mend_index
from station.store.backup import drafts, snapshots
from station.store.backup.contents import DATA, LIST, STATION, Header, seal
from station.store.backup.frames import INDEX, add_frames, wait_for_frames
from station.store.backup.packing import Pack
from station.store.backup.sources import Source, differing_recipes, settings_of, walk
from station.store.backup.writing import Disk, flush_folder, flush_folders
from station.store.captures import captures_folder
from station.store.damage import DamagedFile, is_lock
from station.store.evidence import usage
from station.store.integrity import check_ledger, check_records
from station.store.ledger import ledger_file
from station.store.opening import immutable
from station.store.presence import is_present
from station.store.room import MB
from station.system.progress import ProgressListener

MARGIN_BYTES = 100 * MB
_TRIES = 3
_PYLONS_CACHE = "genicam_xml_cache"


class _Unsettled(InputError):
    """A recipe, a model or a calibration changed between its copy and the databases' moment."""


@dataclass(frozen=True)
class _Plan:
    context: StationContext
    settings: list[Source]
    frames: bool

    @property
    def data(self) -> Path:
        return self.context.database.parent

    @property
    def data_files(self) -> list[Source]:
        return [Source(self.data / name, Path(name)) for name in ("archive", "opcua")]

    @property
    def captures(self) -> Source:
        return Source(captures_folder(self.context), captures_folder(self.context).relative_to(self.context.folder))

    @property
    def sources(self) -> list[Source]:
        return [*self.settings, *self.data_files, self.captures]


def back_up(
    folder: Path, actor: Actor, target: Path, progress: ProgressListener, *, frames: bool = True
) -> tuple[Path, Header]:
    """To a new folder, or to a dated one inside an existing folder. Gives the backup's path."""
    context, station_file = StationContext.load(folder), folder if folder.is_file() else folder / STATION_FILE
    if not context.database.is_file() and not context.database.resolve().is_relative_to(context.folder):
        raise InputError(f"{context.database}: no such file, so the backup would hold no records; is its disk mounted?")
    plan = _Plan(context, settings_of(context, station_file.resolve()), frames)
    target = _new_place(plan, target)
    try:
        with naming_the_database(plan.data):
            check_ledger(context, quickly=True)
            check_records(context, quickly=True)
            if rebuilt := mend_index(context):
                progress.tell(f"{rebuilt.file}: {rebuilt.damage}; {rebuilt.result}")
            header = _write_settled(plan, target, progress)
    except DamagedFile as damage:
        raise CheckFailed(f"{damage}. No backup was made") from damage
    try:
        told = header.model_dump(include={"last_record", "frames", "frames_left_out", "bytes"})
        snapshots.audit_as_it_is(context, actor, "backup_made", str(target), told)
    except (sqlite3.Error, InputError) as error:
        raise CheckFailed(f"{target} is a whole backup, but the audit trail did not take it: {error}") from error
    if damaged := damaged_archive_files(context):
        raise CheckFailed("\n".join([f"{target} is written, but the archive in it is not whole:", *map(str, damaged)]))
    return target, header


@contextmanager
def naming_the_database(data: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        remedy = f". {Reason.STORE_LOCKED.remedy}" if is_lock(error) else ""
        raise InputError(f"{data}: a database cannot be read or copied: {error}{remedy}") from error


def _new_place(plan: _Plan, target: Path) -> Path:
    target = target.resolve()
    if target.is_dir() and not (target / LIST).exists():
        target /= f"{plan.context.name}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    if target.exists():
        remedy = "for a series of dated backups, make a folder first and name that"
        raise InputError(f"{target}: exists already, and a backup replaces nothing; {remedy}")
    if not target.parent.is_dir():
        raise InputError(f"{target.parent}: no such folder; is its disk mounted?")
    for path in [*(source.path for source in plan.sources), plan.data / INDEX.parent]:
        if target.is_relative_to(path.resolve()):
            raise InputError(f"{target}: lies in {path}, which is part of the station; name another place")
    return target


def _write_settled(plan: _Plan, target: Path, progress: ProgressListener) -> Header:
    for _ in range(_TRIES - 1):
        with suppress(_Unsettled):
            return _write(plan, target, progress)
    return _write(plan, target, progress)


def _write(plan: _Plan, target: Path, progress: ProgressListener) -> Header:
    drafts.sweep(target.parent)
    disk, size = _disk_for(plan, target.parent, progress), _size(plan)
    disk.require(size)
    progress.begin("Backing up", size)
    with drafts.draft_in(target.parent) as draft:
        if os.name != "nt" and draft.stat().st_mode & 0o077:
            raise InputError(f"{target.parent}: lets other users read passwords and keys; mount it with umask=077")
        with (draft / LIST).open("w", encoding="ascii", newline="\n") as listing:
            header = _fill(plan, Pack(draft, disk, listing))
            listing.flush()
            os.fsync(listing.fileno())
        seal(draft, header)
        flush_folders(draft)
        draft.rename(target)
    flush_folder(target.parent)
    return header


def _disk_for(plan: _Plan, folder: Path, progress: ProgressListener) -> Disk:
    """On the line's disk, a backup takes none of the room that would make the line drop frames."""
    existing = next(path for path in (plan.data, *plan.data.parents) if path.exists())
    is_shared = existing.stat().st_dev == folder.stat().st_dev
    lines_share = plan.context.config.evidence.min_free_mb * MB if is_shared else 0
    return Disk(folder, lines_share + MARGIN_BYTES, is_shared, progress.advance)


def _size(plan: _Plan) -> int:
    databases = [Source(path, Path()) for path in (plan.context.database, ledger_file(plan.context), plan.data / INDEX)]
    size = usage(plan.context).bytes if plan.frames else 0
    for file in (file for source in [*dict.fromkeys(plan.sources), *databases] for file in walk(source)):
        with suppress(FileNotFoundError):
            size += file.path.stat().st_size
    return size


def _fill(plan: _Plan, pack: Pack) -> Header:
    pack.add(STATION, plan.settings)
    time = _add_databases(plan, pack)
    pack.add(DATA, plan.data_files)
    copy = pack.folder / DATA / plan.context.database.name
    with ExitStack() as stack:
        records = stack.enter_context(closing(immutable(copy))) if copy.is_file() else None
        last_record = records.execute("SELECT max(id) FROM parts").fetchone()[0] if records else None
        if records and plan.frames and is_present(plan.context):
            wait_for_frames(plan.context, records)
        fates = add_frames(pack, plan.data, records, wanted=plan.frames)
    _add_captures(plan.captures, pack)
    for original in (ledger_file(plan.context), plan.context.database):
        if (pack.folder / DATA / original.name).is_file():
            pack.list_database(original, Path(DATA, original.name))
    return Header(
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


def _add_databases(plan: _Plan, pack: Pack) -> datetime:
    """Nobody can write the ledger while it is being read, so that is done first."""
    context = plan.context
    with ExitStack() as long, ExitStack() as short:
        ledger = short.enter_context(snapshots.frozen(ledger_file(context)))
        time = datetime.now(UTC)
        records = long.enter_context(snapshots.frozen(context.database))
        if ledger:
            snapshots.copy(ledger, ledger_file(context), pack.folder / DATA / ledger_file(context).name, pack.disk)
        short.close()
        if names := differing_recipes(context, pack.folder / STATION):
            raise _Unsettled(f"recipe {names[0]} keeps changing, or is a link whose models share names with others")
        if records:
            snapshots.copy(records, context.database, pack.folder / DATA / context.database.name, pack.disk)
    for original in (ledger_file(context), context.database):
        snapshots.check_copy(original, pack.folder / DATA / original.name)
    return time


def _add_captures(captures: Source, pack: Pack) -> None:
    """A frame that someone sorts meanwhile may move to a folder that has been passed, so each is searched again."""
    pack.add(STATION, [captures])
    for folder in captures.path.glob("*/"):
        place = captures.place / folder.name
        taken = {path.name for path in (pack.folder / STATION / place).rglob("*")}
        files = (each for each in walk(Source(folder, place)) if each.path.is_file())
        pack.add(STATION, (file for file in files if file.path.name not in taken))


def _left_out(plan: _Plan) -> tuple[str, ...]:
    """What else people keep in the station's folder."""
    taken = [plan.data, plan.context.folder / _PYLONS_CACHE, *(source.path for source in plan.sources)]
    others = (path for path in plan.context.folder.iterdir() if not any(each.is_relative_to(path) for each in taken))
    names = sorted(path.name for path in others if not path.name.startswith("."))
    return tuple(name.encode(errors="backslashreplace").decode() for name in names[:100])
