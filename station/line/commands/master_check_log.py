"""Saving the results of master checks in the audit database."""

import asyncio
import logging
from functools import partial

from station.config import StationContext
from station.domain import STATION_ACTOR, MasterCheckOutcome
from station.line.tracking.master_check import MasterCheckProgress
from station.line.workers.audit_writer import AuditWriter
from station.recipe import LoadedRecipe
from station.store.audit import (
    NewMasterCheck,
    RecordPosition,
    add_master_check,
    add_missing_failed_check,
    confirm_by_masters,
    newest_record_position,
    update_newest_master_check,
)

log = logging.getLogger(__name__)


class MasterCheckLog:
    """Gives each master check to the audit writer, with the place in the records where the check began."""

    def __init__(self, context: StationContext, writer: AuditWriter) -> None:
        self._context, self._writer = context, writer
        self._began_after = RecordPosition()

    async def note_start(self) -> None:
        self._began_after = await asyncio.to_thread(newest_record_position, self._context)

    def add(self, check: MasterCheckProgress, outcome: MasterCheckOutcome) -> None:
        """A failed check is saved at its first failure. Later reports update that entry."""
        if check.reports > 1:
            self._writer.enter(partial(update_newest_master_check, self._context, check.ordered_results))
            return
        log.log(logging.INFO if outcome == "passed" else logging.WARNING, "master check: %s", outcome)
        began_after = None if outcome == "overdue" else self._began_after
        entry = NewMasterCheck(check.actor, check.loaded_recipe, outcome, check.ordered_results, began_after)
        self._writer.enter(partial(add_master_check, self._context, entry))
        if outcome == "passed":
            self._writer.enter(partial(confirm_by_masters, self._context, check.loaded_recipe, check.actor))

    def add_failure_if_missing(self, loaded_recipe: LoadedRecipe) -> None:
        """A crash can come after the line has saved a failure in its own state, but before the entry is written."""
        entry = NewMasterCheck(STATION_ACTOR, loaded_recipe, "failed")
        self._writer.enter(partial(add_missing_failed_check, self._context, entry))
