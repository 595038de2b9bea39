"""The tables of yield by recipe and by shift. Faults and parts without a record are shown apart."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from station.config import ShiftSpan
from station.domain import Reason
from station.quality.reports.document import Cell, Percentage, Phrase, ReportTable
from station.quality.reports.periods import CountingInterval
from station.store.records import REWORK_RETURNS_WITHIN, ReturnedPart, StoredGap

Counted = Sequence[tuple[CountingInterval, Mapping[tuple[str, str], int]]]

FIGURES = ("judged", "accept", "reject", "rework", "yield", "returned", "first_pass_yield", "faults", "unconfirmed")


def outcomes_by_shift(
    counted: Counted, returns: Iterable[ReturnedPart], dropped_until: datetime | None
) -> dict[tuple[ShiftSpan, str], Counter[str]]:
    """Each shift's and recipe's outcomes, in the order of time, with those among them that came back from rework."""
    totals: defaultdict[tuple[ShiftSpan, str], Counter[str]] = defaultdict(Counter)
    for interval, counts in counted:
        for (recipe, outcome), count in counts.items():
            totals[interval.span, recipe][outcome] += count
            if dropped_until and interval.since - REWORK_RETURNS_WITHIN <= dropped_until:
                totals[interval.span, recipe]["returns_unknown"] = 1
    spans = [interval.span for interval, _ in counted]
    for back in returns:
        if (key := (_holding(spans, back), back.recipe)) in totals:
            totals[key].update(returned=1, returned_accept=int(back.outcome == "accept"))
    return dict(sorted(totals.items(), key=lambda item: (item[0][0].since, item[0][1])))


def yield_figures(outcomes: Counter[str]) -> dict[str, Cell]:
    accept, reject, rework, returned = (outcomes[name] for name in ("accept", "reject", "rework", "returned"))
    inspected = accept + reject + rework
    first_pass = Percentage.of(accept - outcomes["returned_accept"], inspected - returned)
    back = (None, None) if outcomes["returns_unknown"] else (returned, first_pass)
    verdicts = inspected, accept, reject, rework, Percentage.of(accept, inspected)
    return dict(zip(FIGURES, (*verdicts, *back, outcomes["fault"], outcomes["unconfirmed"]), strict=True))


def yield_tables(totals: Mapping[tuple[ShiftSpan, str], Counter[str]]) -> list[ReportTable]:
    recipes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (_, recipe), outcomes in totals.items():
        recipes[recipe].update(outcomes)
    of_recipes = [(recipe, *yield_figures(recipes[recipe]).values()) for recipe in sorted(recipes)]
    of_shifts = [
        (*_named(span), recipe, *yield_figures(outcomes).values()) for (span, recipe), outcomes in totals.items()
    ]
    return [
        ReportTable("by_recipe", ("recipe", *FIGURES), of_recipes, [Phrase("reports.about_yield")]),
        ReportTable("by_shift", ("day", "shift", "recipe", *FIGURES), of_shifts),
    ]


def fault_table(faults: Counter[str]) -> ReportTable:
    rows = [
        (int(Reason[slug.upper()]), Phrase(f"reason.{slug}"), count, Percentage.of(count, faults.total()))
        for slug, count in faults.most_common()
    ]
    return ReportTable("fault_reasons", ("code", "reason", "parts", "share"), rows)


def gap_table(spans: Sequence[ShiftSpan], gaps: Iterable[StoredGap]) -> ReportTable:
    noted: defaultdict[ShiftSpan, list[StoredGap]] = defaultdict(list)
    for gap in gaps:
        noted[_holding(spans, gap)].append(gap)
    rows = []
    for span, own in noted.items():
        counts = [gap.count for gap in own if gap.count is not None]
        rows.append((*_named(span), sum(counts), len(own) - len(counts), own[0].time, own[0].cause))
    columns = ("day", "shift", "unrecorded", "uncounted_gaps", "first_noted", "first_cause")
    return ReportTable("gaps", columns, rows, [Phrase("reports.about_gaps")] if rows else [])


def _holding(spans: Sequence[ShiftSpan], event: ReturnedPart | StoredGap) -> ShiftSpan:
    return spans[bisect_right(spans, event.time, key=lambda span: span.since) - 1]


def _named(span: ShiftSpan) -> tuple[Cell, Cell]:
    return span.day, span.shift or Phrase("reports.outside_shifts")
