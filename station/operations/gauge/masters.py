"""A gauge study on the master checks, which already are repeated presentations of known parts."""

from collections.abc import Iterator
from datetime import datetime

from station.config import StationContext
from station.domain import OperationError, Reason
from station.operations.gauge.recorded import trial_of
from station.quality.gauge import GaugeTrial, PresentedParts, ReferencePart
from station.quality.reports import Phrase, ReportPeriod
from station.store.audit import StoredMasterCheck, last_part_before, stored_master_checks
from station.store.records import SELECT_PARTS, StoredPart, open_records, stored_part_from_row, was_simulated

# A check's master parts are the next records, except for the few parts that were being inspected when it began.
_WITHIN = 100


def master_parts(context: StationContext, period: ReportPeriod, recipe: str) -> PresentedParts:
    """The verdicts come from the audit database, so they are still there after the records are deleted."""
    trials: dict[tuple[str, str], list[GaugeTrial]] = {}
    by_chance = 0
    for check in reversed(stored_master_checks(context, limit=None)):
        if recipe in ("", check.recipe) and period.since <= datetime.fromisoformat(check.time) < period.until:
            for result, trial in zip(check.results, _trials(context, check), strict=True):
                trials.setdefault((result.name, result.expected), []).append(trial)
                by_chance += not result.passed and trial.verdict == result.expected
    if not trials:
        detail = "No master part was checked in the period. To study other known parts, give a reference list."
        raise OperationError("nothing_presented", detail)
    parts = [ReferencePart(name, expected, tuple(each)) for (name, expected), each in trials.items()]
    notes = [Phrase("gauge.other_defect", {"count": by_chance})] if by_chance else []
    notes += [Phrase("gauge.simulated")] * was_simulated(context, period.since, period.until)
    return PresentedParts(parts, {"source": Phrase("gauge.masters")}, notes, is_list=False)


def _trials(context: StationContext, check: StoredMasterCheck) -> Iterator[GaugeTrial]:
    stored = [] if all(result.passed for result in check.results) else _records(context, check)
    time = datetime.fromisoformat(check.time)
    for index, result in enumerate(check.results):
        verdict = None if Reason[result.reason.upper()].is_fault else result.verdict
        plain = GaugeTrial(verdict, result.reason, time, check.recipe, check.recipe_version)
        yield trial_of(stored[index], result.expected) if stored else plain


def _records(context: StationContext, check: StoredMasterCheck) -> list[StoredPart]:
    """The record of each result, or none if the records no longer match the check."""
    if not context.database.is_file() or last_part_before(context, check) != check.after_part:
        return []
    statement = SELECT_PARTS + "parts.id BETWEEN ? AND ? AND purpose = 'master' ORDER BY session, number LIMIT ?"
    with open_records(context) as connection:
        rows = connection.execute(statement, (check.after_part + 1, check.after_part + _WITHIN, len(check.results)))
        found = [stored_part_from_row(row) for row in rows]
    recorded = [(part.recipe_version, part.reason.slug) for part in found]
    return found if recorded == [(check.recipe_version, result.reason) for result in check.results] else []
