"""Records and master checks, stored as the line stores them."""

import time
from dataclasses import replace

from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.domain.status import Actor, MasterResult
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store.audit import master_checks
from station.store.records.entries import PartRecord
from station.store.records.record_store import RecordStore
from station.system.clock import now_ms

GOOD = InspectionResult(Verdict.ACCEPT, Reason.OK)
MISSED = MasterResult("pitted", "reject", "accept", "ok", False, "it must get reject, and got accept")


class History:
    def __init__(self, context):
        self.context, self.loaded_recipe = context, load_recipe(RecipeLibrary.of(context).recipe("plate"))
        self.restart()

    def restart(self, clock=None):
        self.store, self.number = RecordStore(self.context.database, time_of_day=lambda: clock or time.time()), 0

    def accept(self, *part_ids, recipe="plate", **changes):
        for part_id in part_ids:
            self.number += 1
            part = (self.number, 1, self.number, part_id, "", now_ms(), replace(self.loaded_recipe, name=recipe))
            self.store.write([replace(PartRecord(*part, GOOD, Verdict.ACCEPT, Reason.OK, {}), **changes)])

    def reject(self, part_id):
        self.accept(part_id, sent=Verdict.REJECT, sent_reason=Reason.DEFECT)

    def check(self, outcome, recipe="plate"):
        began = master_checks.newest_record_position(self.context)
        self.accept(999, recipe=recipe, purpose="master", sent=Verdict.REJECT, sent_reason=Reason.MASTER)
        loaded_recipe, results = replace(self.loaded_recipe, name=recipe), (MISSED,) if outcome == "failed" else ()
        master_checks.add_master_check(
            self.context,
            master_checks.NewMasterCheck(Actor("operator1", "page"), loaded_recipe, outcome, results, began),
        )
