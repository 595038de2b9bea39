"""Makes a gauge study from master checks, from production or from a capture."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from station.config import StationContext
from station.domain import OperationError
from station.operations.gauge.captured import captured_parts
from station.operations.gauge.masters import master_parts
from station.operations.gauge.recorded import production_parts
from station.quality.gauge import ReferenceList, gauge_report
from station.quality.reports import PeriodChoice, ReportDocument, period_of
from station.store.audit import shift_history
from station.system import ProgressListener


@dataclass(frozen=True)
class GaugeStudyRequest:
    """The study that the user asked for. Without a `reference` list, the master parts are studied."""

    reference: ReferenceList | None = None
    capture: str = ""
    since: str = ""
    until: str = ""
    recipe: str = ""
    version: str = ""
    appraisers: int = 1


def gauge_study(
    context: StationContext, request: GaugeStudyRequest, progress: ProgressListener, records_url: str = ""
) -> ReportDocument:
    """The report links to records under `records_url`. The default is the page's address from the station file."""
    now = datetime.now(UTC).replace(microsecond=0)
    if request.capture:
        if not request.reference or request.since or request.until or request.recipe:
            raise OperationError("bad_study", "To study a capture, give a reference list, and no period or recipe.")
        presented = captured_parts(context, request.reference, request.capture, request.version, progress)
    else:
        named = PeriodChoice("today" if request.reference else "month")
        choice = PeriodChoice(since=request.since, until=request.until) if request.since or request.until else named
        period = period_of(choice, shift_history(context), now)
        if request.reference:
            presented = production_parts(context, request.reference, period, request.recipe)
        else:
            presented = master_parts(context, period, request.recipe)
        presented = replace(presented, facts={**presented.facts, "since": period.since, "until": period.until})
    presented = replace(presented, facts={"station": context.name, "made": now, **presented.facts})
    return gauge_report(presented, request.version, records_url or f"{context.config.web.url}parts", request.appraisers)
