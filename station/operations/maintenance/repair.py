"""Checking every file in the data folder that cannot be made again, and repairing what is damaged."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from station.config import StationContext
from station.domain import Actor, InputError
from station.line.recipes import read_recipe, station_recipe_files
from station.operations.maintenance.archive_check import ACTION_LOST, damaged_archive_files
from station.operations.production import line
from station.store import StationRunningError, archive_recipe, archived_files, hold_station_lock, is_station_running
from station.store.audit import write_audit_entry
from station.store.database import DamagedFile, move_to_damaged_folder, reporting_database_errors
from station.store.repair import (
    ACTION_REPAIRED,
    RepairResult,
    check_audit_database,
    check_image_index,
    check_records,
    rebuild_index,
    rebuild_index_if_damaged,
    repair_audit_database,
    repair_records,
)
from station.system import ProgressListener


def repair_station(context: StationContext, actor: Actor, progress: ProgressListener) -> list[RepairResult]:
    """Repairs a stopped station. An undamaged file is not touched, and a damaged one is kept under `data/damaged`."""
    # The lock file alone is not enough, because it may be among the files that were deleted.
    if line.read_line_status(context):
        raise StationRunningError(context)
    with hold_station_lock(context), reporting_database_errors(context.database.parent, "The repair"):
        return list(_repairs(context, actor, progress))


def _repairs(context: StationContext, actor: Actor, progress: ProgressListener) -> Iterator[RepairResult]:
    # The audit database is repaired first, because it gets an entry for each other repair. It also tells whether the
    # line has run, which may be readable only before its repair or only after it.
    records_damage = _damage(check_records, context)
    if damage := _damage(check_audit_database, context):
        yield repair_audit_database(context, actor, damage, progress)
        records_damage = records_damage or _damage(check_records, context)
    if records_damage:
        yield _audited(context, actor, ACTION_REPAIRED, repair_records(context, records_damage, progress))
    yield from _repair_archive(context, actor)
    if rebuilt := rebuild_index_if_damaged(context):
        yield _audited(context, actor, ACTION_REPAIRED, rebuilt)


def rebuild_index_if_stopped(context: StationContext) -> RepairResult | None:
    """Rebuilds a damaged image index, which needs nobody's decision. If a station runs, it raises DamagedFile."""
    if damage := _damage(check_image_index, context):
        if is_station_running(context):
            raise damage
        with hold_station_lock(context):
            return rebuild_index(context, damage)
    return None


def _damage(check: Callable[[StationContext], object], context: StationContext) -> DamagedFile | None:
    try:
        check(context)
    except DamagedFile as damage:
        return damage
    return None


def _repair_archive(context: StationContext, actor: Actor) -> Iterator[RepairResult]:
    """Archives a version again if the station's own files still hold it. Any other file is audited as lost."""
    done: set[Path] = set()
    # An archived recipe names its models, so those can be checked only after the recipe is repaired.
    while found := [damage for damage in damaged_archive_files(context) if damage.path not in done]:
        kept = {damage.path: move_to_damaged_folder(context.database.parent, damage.path) for damage in found}
        for file in station_recipe_files(context):
            with suppress(InputError):
                loaded_recipe = read_recipe(context, file)
                if kept.keys() & set(archived_files(context, loaded_recipe)):
                    archive_recipe(context, loaded_recipe)
        for damage in found:
            action, result = ACTION_REPAIRED, "it was archived again from the station's files"
            if not damage.path.is_file():
                action, result = ACTION_LOST, "it is lost. If a backup has it, copy it back to this place"
            yield _audited(context, actor, action, RepairResult(damage.path, damage.why, result, kept[damage.path]))
            done.add(damage.path)


def _audited(context: StationContext, actor: Actor, action: str, repair: RepairResult) -> RepairResult:
    subject = repair.file.relative_to(context.database.parent).as_posix()
    write_audit_entry(context, actor, action, subject, {"damage": repair.damage}, {"result": repair.result})
    return repair
