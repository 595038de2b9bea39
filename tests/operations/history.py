"""Records and master checks, stored as the line stores them."""

import time
from dataclasses import replace

from station.core.clock import now_ms
from station.core.control import Actor, MasterResult
from station.core.judgement import Judgement, Verdict
from station.core.product import load_product
from station.core.reasons import Reason
from station.core.records import PartRecord
from station.store import checks
from station.store.database import Store

GOOD = Judgement(Verdict.ACCEPT, Reason.OK)
MISSED = MasterResult("pitted", "reject", "accept", "ok", False, "it must get reject, and got accept")


class History:
    def __init__(self, site):
        self.site, self.product = site, load_product(site.library.recipe("plate"))
        self.restart()

    def restart(self, clock=None):
        self.store, self.number = Store(self.site.database, time_of_day=lambda: clock or time.time()), 0

    def accept(self, *part_ids, recipe="plate", **changes):
        for part_id in part_ids:
            self.number += 1
            part = (self.number, 1, self.number, part_id, "", now_ms(), replace(self.product, name=recipe))
            self.store.write([replace(PartRecord(*part, GOOD, Verdict.ACCEPT, Reason.OK, {}), **changes)])

    def reject(self, part_id):
        self.accept(part_id, offered=Verdict.REJECT, offered_reason=Reason.DEFECT)

    def check(self, outcome, recipe="plate"):
        began = checks.newest_part(self.site)
        self.accept(999, recipe=recipe, purpose="master", offered=Verdict.REJECT, offered_reason=Reason.MASTER)
        product, results = replace(self.product, name=recipe), (MISSED,) if outcome == "failed" else ()
        checks.add(self.site, checks.Entry(Actor("operator1", "page"), product, outcome, results, began))
