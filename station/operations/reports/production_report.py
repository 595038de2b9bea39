"""Builds the production report from the station's records."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial

from station.config import StationContext
from station.domain import OperationError
from station.operations.recipes.recipe_list import list_recipes
from station.quality.reports import (
    Cell,
    PeriodChoice,
    Phrase,
    ReportDocument,
    ReportPeriod,
    control_tables,
    counting_intervals,
    fault_table,
    gap_table,
    map_tables,
    outcomes_by_shift,
    pareto_table,
    period_of,
    region_picture,
    spans_in,
    subgroup_size,
    survey_defects,
    trend_tables,
    yield_figures,
    yield_tables,
)
from station.recipe import RecipeLibrary
from station.store.audit import shift_history
from station.store.records import (
    count_production,
    production_time_range,
    records_deleted_until,
    returned_parts,
    stored_defect_classes,
    stored_gaps,
    was_simulated,
)


def build_production_report(
    context: StationContext,
    choice: PeriodChoice,
    recipe: str | None = None,
    kind: str = "",
    now: datetime | None = None,
) -> ReportDocument:
    """`kind` narrows the maps to one class of defect."""
    now, shifts = now or datetime.now(UTC).replace(microsecond=0), shift_history(context)
    period = period_of(choice, shifts, now)
    _require_class(context, kind)
    recipe, extent = _extent(context, period, recipe)
    busy = ReportPeriod(*extent) if extent else ReportPeriod(period.since, period.since)
    intervals = counting_intervals(shifts, busy) if extent else []
    # These are read first. A part that returns meanwhile must not be subtracted from counts that do not have it yet.
    returns = returned_parts(context, busy.since, busy.until) if extent else []
    tallies = count_production(context, [(interval.since, interval.until) for interval in intervals], recipe)
    counted = list(zip(intervals, tallies.counts, strict=True))
    dropped_until, gaps = records_deleted_until(context), stored_gaps(context, period.since, period.until)
    totals = outcomes_by_shift(counted, returns, dropped_until)
    tables = [
        *yield_tables(totals),
        fault_table(tallies.grounds.faults),
        gap_table(spans_in(shifts, period), gaps),
        pareto_table(tallies.grounds),
        *map_tables(survey_defects(context, tallies.grounds.refused, kind), partial(region_picture, context)),
        *control_tables(counted, subgroup_size(shifts, busy)),
        *trend_tables(context, counted, recipe),
    ]
    narrowed = {name: value for name, value in (("recipe", recipe), ("map_class", kind)) if value}
    facts: dict[str, Cell] = {"station": context.name, "since": period.since, "until": period.until, **narrowed}
    facts |= {"made": now, **yield_figures(sum(totals.values(), Counter()))}
    caveats = {
        "no_production": not totals,
        "simulated": extent and was_simulated(context, busy.since, busy.until),
        "not_over": period.until > now,
        "has_gaps": gaps,
        "records_dropped": extent and dropped_until and dropped_until >= busy.since,
    }
    notes = [Phrase(f"reports.{name}", {"dropped": dropped_until}) for name, applies in caveats.items() if applies]
    return ReportDocument("reports", Phrase("reports.heading"), facts, tables, notes)


def _require_class(context: StationContext, kind: str) -> None:
    """A misspelt class is refused, because it would look like a defect that never occurs."""
    if not kind or kind in (recorded := stored_defect_classes(context)):
        return
    models = (
        files for entry in list_recipes(context) if entry.loaded_recipe for files in entry.loaded_recipe.models.values()
    )
    if not any(kind in files.manifest.defect_classes for files in models):
        found = ", ".join(recorded) or "none"
        raise OperationError(
            "no_such_class", f"No record and no model has the class {kind[:100]!r}. The records have: {found}."
        )


def _extent(
    context: StationContext, period: ReportPeriod, recipe: str | None
) -> tuple[str | None, tuple[datetime, datetime] | None]:
    """The recipe's name and the time of its production. A misspelt name is refused, or the line would look idle."""
    extent = production_time_range(context, period.since, period.until, recipe)
    if recipe and not extent:
        recipe = RecipeLibrary.of(context).recipe(recipe).stem
        extent = production_time_range(context, period.since, period.until, recipe)
    return recipe, extent
