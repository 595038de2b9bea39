"""Making a study from whichever source was asked for."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from station.config.station_file import StationContext
from station.domain.errors import OperationError
from station.operations.gauge.captured import captured
from station.operations.gauge.masters import masters
from station.operations.gauge.recorded import produced
from station.quality.gauge.reference_list import ReferenceList
from station.quality.gauge.report import gauge_report
from station.quality.reports.document import ReportDocument
from station.quality.reports.periods import PeriodChoice, period_of
from station.store.audit.line_starts import shift_history
from station.system.progress import ProgressListener


@dataclass(frozen=True)
class GaugeStudyRequest:
    """As it was entered. Without a `reference`, the masters are studied."""

    reference: ReferenceList | None = None
    capture: str = ""
    since: str = ""
    until: str = ""
    recipe: str = ""
    version: str = ""


def gauge_study(
    context: StationContext, wanted: GaugeStudyRequest, progress: ProgressListener, records_url: str = ""
) -> ReportDocument:
    """A record's link is `records_url` and its number: by default on the page, as the station file places it."""
    now = datetime.now(UTC).replace(microsecond=0)
    if wanted.capture:
        if not wanted.reference or wanted.since or wanted.until or wanted.recipe:
            raise OperationError(
                "bad_study", "a capture is studied with a reference list, and with no period or recipe"
            )
        presented = captured(context, wanted.reference, wanted.capture, wanted.version, progress)
    else:
        named = PeriodChoice("today" if wanted.reference else "month")
        choice = PeriodChoice(since=wanted.since, until=wanted.until) if wanted.since or wanted.until else named
        period = period_of(choice, shift_history(context), now)
        if wanted.reference:
            presented = produced(context, wanted.reference, period, wanted.recipe)
        else:
            presented = masters(context, period, wanted.recipe)
        presented = replace(presented, facts={**presented.facts, "since": period.since, "until": period.until})
    presented = replace(presented, facts={"station": context.name, "made": now, **presented.facts})
    return gauge_report(presented, wanted.version, records_url or f"{context.config.web.url}parts")
