"""Choosing the recipe at the line's start: from the files after a normal stop, and from the archive after a crash."""

import logging
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace

from station.config import StationContext
from station.domain import Fault, InputError, Reason
from station.line.recipes.loading import (
    RunnableRecipe,
    load_pipeline,
    read_recipe,
    read_release_status,
    startup_recipe_file,
)
from station.line.tracking.readiness import ReleaseStatus
from station.line.workers.inference_pool import InferencePool
from station.recipe import LoadedRecipe
from station.store import archive_recipe, load_archived_recipe
from station.store.audit import audit_database_file, has_line_run
from station.store.database import DamagedFile, database_fault, expect_last_record, is_lock_error
from station.store.records import RecordStore, RetainedState
from station.store.repair import check_audit_database, check_records

log = logging.getLogger(__name__)

_RECORDS_LOST = (
    "the records {}, so any hold, stop or switch of recipe from before this start is forgotten. "
    "Check that the right recipe is active, and reset the line"
)


@dataclass(frozen=True)
class StartupState:
    """What the line starts with. `records_lost` means that the station has run before, but its records are new."""

    loaded: RunnableRecipe
    memory: RetainedState
    records_lost: bool


def open_checked_store(context: StationContext, open_store: Callable[[], RecordStore]) -> RecordStore:
    """Opens the records, or raises a Fault if they are damaged. If they are missing, new ones are begun."""
    try:
        check_audit_database(context, quickly=True)
    except (DamagedFile, sqlite3.Error, OSError) as error:
        # A lock is worth waiting for. With any other error the line starts, so that its status can show the cause.
        if is_lock_error(error):
            raise database_fault(error, audit_database_file(context), Reason.LEDGER_DAMAGED) from error
    try:
        if context.database.is_file():
            check_records(context, quickly=True)
    except (DamagedFile, sqlite3.Error, OSError) as error:
        raise database_fault(error, context.database, Reason.RECORDS_DAMAGED) from error
    store = open_store()
    expect_last_record(context, store.last_record)
    return store


def load_startup_state(context: StationContext, memory: RetainedState) -> StartupState:
    was_running = bool(memory.version) and memory.configured_recipe == context.config.recipe
    pipeline = _load_from_archive(context, memory) if was_running else None
    pipeline = pipeline or load_pipeline(context, read_recipe(context, startup_recipe_file(context, memory)))
    loaded_recipe = pipeline.loaded_recipe
    if was_running and loaded_recipe.version != memory.version and not memory.stop:
        detail = f"version {memory.version} could not be resumed, and the files hold {loaded_recipe.version}"
        memory = replace(memory, stop=int(Reason.RECIPE_DIFFERS), stop_detail=detail)
    if records_lost := not memory.recipe and _may_have_run(context):
        detail = _RECORDS_LOST.format("were repaired or restored" if memory.restored else "are new")
        log.warning("stopped: fault %d, %s", Reason.RECIPE_DIFFERS, detail)
        memory = replace(memory, stop=int(Reason.RECIPE_DIFFERS), stop_detail=detail)
    memory = replace(memory, configured_recipe=context.config.recipe)
    runnable = RunnableRecipe(pipeline.open(), _release_status(context, loaded_recipe))
    return StartupState(runnable, memory, records_lost)


def archive_startup_recipe(context: StationContext, start: StartupState) -> StartupState:
    """No part may be inspected with a recipe version that could not be retrieved afterwards."""
    loaded_recipe = start.loaded.loaded_recipe
    try:
        archive_recipe(context, loaded_recipe)
    except OSError as error:
        raise Fault(Reason.STORE_FAILED, f"recipe {loaded_recipe.name} cannot be archived: {error}") from error
    return start


def _may_have_run(context: StationContext) -> bool:
    try:
        return has_line_run(context)
    except InputError:
        return True


def _load_from_archive(context: StationContext, memory: RetainedState) -> InferencePool | None:
    log.info(
        "the line did not stop normally, so it resumes version %s from the archive, not from the files", memory.version
    )
    try:
        return load_pipeline(context, replace(load_archived_recipe(context, memory.version), name=memory.recipe))
    except InputError as error:
        log.error("the recipe that was running cannot be resumed: %s", error)
        return None


def _release_status(context: StationContext, loaded_recipe: LoadedRecipe) -> ReleaseStatus:
    """If the audit database cannot be read, the release and its drift limits are unknown, so the line is blocked."""
    try:
        return read_release_status(context, loaded_recipe)
    except InputError as error:
        return ReleaseStatus(blocking_fault=database_fault(error, audit_database_file(context), Reason.LEDGER_DAMAGED))
