"""What the line starts with: the files after a deliberate stop, and after a crash the very version that ran."""

import logging
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace

from station.config.station_file import StationContext
from station.domain.errors import Fault, InputError
from station.domain.reasons import Reason
from station.line.recipes.loading import (
    RunnableRecipe,
    load_pipeline,
    read_recipe,
    read_release_status,
    startup_recipe_file,
)
from station.line.tracking.readiness import ReleaseStatus
from station.line.workers.inference_pool import InferencePool
from station.recipe.loading import LoadedRecipe
from station.store.audit.audit_database import audit_database_file
from station.store.audit.line_starts import has_line_run
from station.store.database.damage import DamagedFile, database_fault, is_lock_error
from station.store.database.expected_contents import expect_last_record
from station.store.recipe_archive import archive_recipe, load_archived_recipe
from station.store.records.entries import RetainedState
from station.store.records.record_store import RecordStore
from station.store.repair.integrity import check_audit_database, check_records

log = logging.getLogger(__name__)

_RECORDS_LOST = "the records are new, so any hold, stop or switch of recipe from before this start is forgotten"


@dataclass(frozen=True)
class StartupState:
    loaded: RunnableRecipe
    memory: RetainedState
    records_lost: bool


def open_checked_store(context: StationContext, open_store: Callable[[], RecordStore]) -> RecordStore:
    """Raises a Fault for damaged records. With records that are gone, the line begins new ones and stops."""
    try:
        check_audit_database(context, quickly=True)
    except (DamagedFile, sqlite3.Error, OSError) as error:
        # A lock passes. With any other trouble the line starts, so that it can be asked for the cause.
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
    pipeline = _resumed(context, memory) if was_running else None
    pipeline = pipeline or load_pipeline(context, read_recipe(context, startup_recipe_file(context, memory)))
    loaded_recipe = pipeline.loaded_recipe
    if was_running and loaded_recipe.version != memory.version and not memory.stop:
        detail = f"version {memory.version} could not be resumed, and the files hold {loaded_recipe.version}"
        memory = replace(memory, stop=int(Reason.RECIPE_DIFFERS), stop_detail=detail)
    if records_lost := not memory.recipe and _may_have_run(context):
        log.warning("stopped: fault %d, %s", Reason.RECIPE_DIFFERS, _RECORDS_LOST)
        memory = replace(memory, stop=int(Reason.RECIPE_DIFFERS), stop_detail=_RECORDS_LOST)
    memory = replace(memory, configured_recipe=context.config.recipe)
    return StartupState(RunnableRecipe(pipeline.open(), _standing(context, loaded_recipe)), memory, records_lost)


def archive_startup_recipe(context: StationContext, start: StartupState) -> StartupState:
    """No part may be judged by a version that could not be retrieved afterwards."""
    try:
        archive_recipe(context, start.loaded.loaded_recipe)
    except OSError as error:
        raise Fault(
            Reason.STORE_FAILED, f"recipe {start.loaded.loaded_recipe.name} cannot be archived: {error}"
        ) from error
    return start


def _may_have_run(context: StationContext) -> bool:
    try:
        return has_line_run(context)
    except InputError:
        return True


def _resumed(context: StationContext, memory: RetainedState) -> InferencePool | None:
    log.info("the line did not stop in order, so version %s is resumed, whatever the files hold", memory.version)
    try:
        return load_pipeline(context, replace(load_archived_recipe(context, memory.version), name=memory.recipe))
    except InputError as error:
        log.error("the recipe that was running cannot be resumed: %s", error)
        return None


def _standing(context: StationContext, loaded_recipe: LoadedRecipe) -> ReleaseStatus:
    """Without the ledger, neither a release nor its drift limits are known."""
    try:
        return read_release_status(context, loaded_recipe)
    except InputError as error:
        return ReleaseStatus(blocking_fault=database_fault(error, audit_database_file(context), Reason.LEDGER_DAMAGED))
