"""Checking a backup, and making a station of it. Nothing is migrated, so an older release can run what is restored."""

import secrets
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path

from station.config.station_file import STATION_FILE, StationContext
from station.config.yaml_editing import rewritten
from station.config.yaml_file import Key
from station.domain.errors import InputError
from station.domain.status import Actor
from station.operations.maintenance.backup import MARGIN_BYTES, naming_the_database
from station.recipe.library import RESTORED_FOLDER
from station.store.backup import drafts, snapshots
from station.store.backup.contents import DATA, STATION, Damaged, Header, Item, check, items, read_header, stays_inside
from station.store.backup.frames import INDEX, stray_name
from station.store.backup.writing import Disk
from station.store.damage import DamagedFile, check_pages, require_whole_pages
from station.store.database import Store, stop_line
from station.store.opening import has_table, immutable
from station.store.times import shown, stored
from station.store.topics import topics_behind
from station.system.atomic_write import write_flushed
from station.system.progress import ProgressListener


def verify(backup: Path, progress: ProgressListener) -> Header:
    """Reads all of it. Raises Damaged, or InputError if it is no backup or a newer release's."""
    header = read_header(backup)
    progress.begin("Verifying", header.bytes)
    for item in items(backup):
        check(backup, item)
        progress.advance(item.bytes)
        if (path := Path(item.path)).parts[0] == DATA and path.suffix == ".sqlite":
            _verify_database(backup, path)
    return header


def _verify_database(backup: Path, path: Path) -> None:
    """An earlier release copied a damaged database as it was, with a checksum that fits."""
    try:
        require_whole_pages(backup / path)
        with naming_the_database(backup / DATA), closing(immutable(backup / path)) as database:
            check_pages(database, backup / path)
            topics_behind(database, backup / path)  # refuses a newer release's
            if path == DATA / INDEX and (name := stray_name(database)):
                raise Damaged(backup, f"the path {name!r} leaves the folder")
            has_run = has_table(database, "first_run") and database.execute("SELECT 1 FROM first_run").fetchall()
        if has_run and not (records := backup / DATA / "records.sqlite").is_file():
            raise DamagedFile(records, "the file is missing, although the line had run")
    except DamagedFile as damage:
        remedy = "Use an earlier backup, or see 'A backup of damaged data' in the manual's page on backups"
        raise Damaged(backup, f"{damage.path.relative_to(backup).as_posix()}: {damage.why}. {remedy}") from damage


def restore(backup: Path, actor: Actor, folder: Path, progress: ProgressListener, data: Path | None = None) -> Header:
    """Into a new or empty `folder`. The data folder is put inside it, unless `data` names a new or empty one."""
    folder, data = folder.resolve(), data and data.resolve()
    if data and (data.is_relative_to(folder) or folder.is_relative_to(data)):
        raise InputError(f"{data}: a data folder of its own must lie apart from {folder}")
    places = [folder, data] if data else [folder]
    for place in places:
        _require_vacant(place)
    try:
        header = verify(backup, progress)
        with drafts.filling(places, last=STATION_FILE) as made, naming_the_database(backup / DATA):
            context = _unpack(backup, header, made[0], made[-1] if data else None, progress)
            _note(context, actor, backup, header)
            _point(made[0] / STATION_FILE, [*header.moved, (("data",), str(data or _own_data(backup)))])
    except Damaged as damage:
        raise InputError(str(damage)) from None
    return header


def _require_vacant(place: Path) -> None:
    """That also rules out a station that runs."""
    if (place / STATION_FILE).exists():
        raise InputError(f"{place}: holds a station, which is never overwritten; name a new folder")
    drafts.require_empty(place)


def _own_data(backup: Path) -> str:
    data = StationContext.load(backup / STATION).config.data
    return data if stays_inside(data) else DATA


def _unpack(
    backup: Path, header: Header, folder: Path, data: Path | None, progress: ProgressListener
) -> StationContext:
    """Gives the station as it lies in the drafts."""
    tops = {STATION: folder, DATA: data or folder / _own_data(backup)}
    disks = {top: Disk(data if data and top == DATA else folder, MARGIN_BYTES, False, progress.advance) for top in tops}
    disks[DATA].require(header.bytes)
    progress.begin("Restoring", header.bytes)
    for item in items(backup):
        top, *rest = Path(item.path).parts
        if item.sha256 is None:
            tops[top].joinpath(*rest).mkdir(parents=True, exist_ok=True)
            continue
        with (backup / item.path).open("rb") as source:
            if disks[top].copy(source, tops[top].joinpath(*rest), _mode(item)) != (item.bytes, item.sha256):
                raise Damaged(backup, f"{item.path!r} has changed since it was verified")
    return StationContext(folder, StationContext.load(folder).config.model_copy(update={"data": str(tops[DATA])}))


def _mode(item: Item) -> int:
    """A key from outside the folder may have been guarded only by the folder that it lay in."""
    return item.mode & (0o700 if RESTORED_FOLDER in Path(item.path).parts else 0o777) | 0o600


def _note(context: StationContext, actor: Actor, backup: Path, header: Header) -> None:
    """The gap gets a session of its own, so that the next start does not take the one that was copied for a crash."""
    cause = f"restored from a backup of {stored(header.time)}; parts after record {header.last_record or 0} are missing"
    if not context.database.is_file():
        Store(context.database).close()  # the line may have run, and stopped, after this backup of a new station
    with snapshots.existing(context.database) as records, records:
        session = {"started": stored(), "stopped": stored(), "software": version("station"), "simulated": 0}
        number = _insert(records, "sessions", session | {"stamp": secrets.token_hex(8)})
        _insert(records, "gaps", {"session": number, "time": stored(), "cause": cause})
        forgotten = "so any later stop, failed master check or withdrawn release is forgotten"
        stop_line(records, f"restored from a backup of {shown(header.time)}, {forgotten}")
        if recipe := dict(header.moved).get(("recipe",)):
            statement = "UPDATE memory SET value = ? WHERE name = 'configured_recipe' AND value = ?"
            records.execute(statement, (recipe, context.config.recipe))
    told = header.model_dump(mode="json", include={"station", "time", "last_record", "frames_left_out"})
    snapshots.audit_as_it_is(context, actor, "backup_restored", str(backup.resolve()), told)


def _insert(records: sqlite3.Connection, table: str, row: Mapping[str, object]) -> int | None:
    """Only the columns that the store's own release gave the table."""
    names = [column[1] for column in records.execute(f"PRAGMA table_info({table})") if column[1] in row]
    statement = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    return records.execute(statement, [row[name] for name in names]).lastrowid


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
        write_flushed(station_file, rewritten(station_file.read_bytes(), [((), old, new)]))
        StationContext.load(station_file)
