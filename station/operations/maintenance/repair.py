"""Checking every file in the data folder that cannot be made again, and repairing what is damaged."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.status import Actor
from station.line.recipes.loading import read_recipe, station_recipe_files
from station.operations.maintenance.archive_check import LOST, damaged_archive_files
from station.operations.production import line
from station.store import archive
from station.store.damage import DamagedFile, is_lock
from station.store.image_index import check_index, rebuild_index_if_damaged
from station.store.integrity import check_ledger, check_records
from station.store.ledger import audit, ledger_file
from station.store.presence import is_present, present
from station.store.repair import REPAIRED, Repair, repair_ledger, repair_records
from station.store.replacing import set_aside
from station.system.progress import ProgressListener


def repair(context: StationContext, actor: Actor, progress: ProgressListener) -> list[Repair]:
    """Refused while a station runs. A sound file is not touched, and a damaged one is kept under `data/damaged`."""
    # The lock file alone would not do, because it may be among the files that were deleted.
    if line.read_line_status(context):
        raise InputError(f"{context.database.parent}: a station runs on this already; stop that first")
    with present(context):
        try:
            return list(_repairs(context, actor, progress))
        except sqlite3.Error as error:
            reason = Reason.STORE_LOCKED if is_lock(error) else Reason.STORE_FAILED
            raise InputError(f"{context.database.parent}: the repair stopped: {error}. {reason.remedy}") from error


def _repairs(context: StationContext, actor: Actor, progress: ProgressListener) -> Iterator[Repair]:
    # The ledger comes first, because it notes the other repairs. But only the old one knows that the line has run.
    records_damage = _damage(check_records, context)
    if damage := _damage(check_ledger, context):
        yield repair_ledger(context, actor, damage, progress)
    if damage := records_damage or _damage(check_records, context):
        yield _audited(context, actor, REPAIRED, repair_records(context, damage, progress))
    yield from _repair_archive(context, actor)
    if rebuilt := rebuild_index_if_damaged(context):
        yield _audited(context, actor, REPAIRED, rebuilt)


def mend_index(context: StationContext) -> Repair | None:
    """The index of the images holds nothing that needs a person's decision, so any command may rebuild it.

    Beside a running station, it raises DamagedFile instead.
    """
    if damage := _damage(check_index, context):
        if is_present(context):
            raise damage
        with present(context):
            return rebuild_index_if_damaged(context)
    return None


def _damage(check: Callable[[StationContext], object], context: StationContext) -> DamagedFile | None:
    try:
        check(context)
    except DamagedFile as damage:
        return damage
    return None


def _repair_archive(context: StationContext, actor: Actor) -> Iterator[Repair]:
    """A version that the station's own files still hold is archived again. Any other file is noted as lost."""
    done: set[Path] = set()
    # A product's entry names its models, so those can be checked only once the entry is whole.
    while found := [damage for damage in damaged_archive_files(context) if damage.path not in done]:
        kept = {damage.path: set_aside(context.database.parent, damage.path) for damage in found}
        for file in station_recipe_files(context):
            with suppress(InputError):
                loaded_recipe = read_recipe(context, file)
                if kept.keys() & set(archive.files_of(context, loaded_recipe)):
                    archive.keep(context, loaded_recipe)
        for damage in found:
            action, result = REPAIRED, "it was archived again from the station's files"
            if not damage.path.is_file():
                action, result = LOST, "it is lost. If a backup has it, copy it back to this place"
            yield _audited(context, actor, action, Repair(damage.path, damage.why, result, kept[damage.path]))
            done.add(damage.path)


def _audited(context: StationContext, actor: Actor, action: str, repair: Repair) -> Repair:
    subject = repair.file.relative_to(ledger_file(context).parent).as_posix()
    audit(context, actor, action, subject, {"damage": repair.damage}, {"result": repair.result})
    return repair
