"""A gauge study on listed parts that were fed in production. Their records are found by part ID or serial."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from station.config import StationContext
from station.domain import InspectionResult, OperationError, Reason, Verdict
from station.quality.gauge import GaugeTrial, ListedPart, PresentedParts, ReferenceList, ReferencePart
from station.quality.reports import Phrase, ReportPeriod
from station.store.records import PRODUCTION_OUTCOMES, PartSearch, StoredPart, find_parts

MAX_PRESENTATIONS = 20_000

Found = dict[ListedPart, list[StoredPart]]


def production_parts(
    context: StationContext, reference: ReferenceList, period: ReportPeriod, recipe: str
) -> PresentedParts:
    search = PartSearch(since=period.since, until=period.until, outcomes=(*PRODUCTION_OUTCOMES, "empty"))
    found = {
        listed: [record for record in records if recipe in ("", record.recipe)]
        for listed, records in records_of(context, reference, search).items()
    }
    parts = [ReferencePart(listed.name, listed.verdict, tuple(_trials(listed, own))) for listed, own in found.items()]
    accepted = [
        listed.name
        for listed, records in found.items()
        if listed.verdict not in ("accept", "")
        and any(all(record.sent == Verdict.ACCEPT for record in frame) for frame in _by_frame(records))
    ]
    notes = [Phrase("gauge.freed", {"names": ", ".join(accepted)})] if accepted else []
    notes += [Phrase("gauge.in_yield"), *simulation_notes(found)]
    return PresentedParts(parts, {"source": Phrase("gauge.production")}, notes, reference.two_way)


def _trials(listed: ListedPart, records: Sequence[StoredPart]) -> Iterator[GaugeTrial]:
    """The ID of a whole tray finds a record for each position. Together they are one trial, with the worst verdict."""
    for frame in _by_frame(records):
        worst = max(frame, key=lambda record: (record.sent_reason.is_fault, record.result.severity))
        measurements = tuple(
            (record.position.name if record.position and record.result.serial not in listed.ids else "", each)
            for record in frame
            if not record.reason.is_fault
            for each in record.result.measurements
        )
        yield replace(trial_of(worst, listed.verdict), measurements=measurements)


def _by_frame(records: Sequence[StoredPart]) -> list[list[StoredPart]]:
    return [list(frame) for _, frame in groupby(records, lambda record: record.frame_key)]


def records_of(context: StationContext, reference: ReferenceList, search: PartSearch) -> Found:
    """Each part's records, oldest first. A serial never matches a part ID that has the same digits."""
    owners: dict[int, ListedPart] = {}
    found: Found = {}
    for listed in reference.parts:
        records: dict[int, StoredPart] = {}
        for identity in listed.ids:
            named = find_parts(context, replace(search, text=str(identity)), MAX_PRESENTATIONS + 1)
            records |= {each.id: each for each in named if identity in (each.part_id, each.serial, each.plc_serial)}
            if max(len(named), len(owners) + len(records)) > MAX_PRESENTATIONS:
                raise OperationError(
                    "search_too_wide", f"Over {MAX_PRESENTATIONS:,} records match. Shorten the period."
                )
        for record in records:
            if (other := owners.setdefault(record, listed)) is not listed:
                raise OperationError("bad_reference", f"Record {record} is both {other.name!r} and {listed.name!r}.")
        found[listed] = [records[record] for record in sorted(records)]
    return found


def simulation_notes(found: Found) -> Sequence[Phrase]:
    return [Phrase("gauge.simulated")] * any(record.simulated for records in found.values() for record in records)


def trial_of(record: StoredPart, reference: str) -> GaugeTrial:
    """A correct verdict that was not sent in time counts as a fault. A wrong one counts as wrong all the same."""
    verdict, reason = verdict_of(record.result), record.result.reason
    if record.sent_reason.is_fault and verdict in (None, reference):
        verdict, reason = None, record.sent_reason
    return GaugeTrial(verdict, reason.slug, record.time, record.recipe, record.recipe_version, record.id)


def verdict_of(result: InspectionResult) -> str | None:
    """A study feeds a part repeatedly, so it reaches the rework limit. The inspection still said rework."""
    if result.reason.is_fault or result.reason == Reason.CAPTURED:
        return None
    return "rework" if result.reason == Reason.REWORK_LIMIT else result.verdict.slug
