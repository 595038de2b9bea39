"""The Reports screen, which shows the production report and offers it as a file."""

import re
from typing import get_args

from flask import Blueprint, Response, render_template

from station.config import Name, Section
from station.operations.reports import build_production_report
from station.quality.reports import (
    NamedPeriod,
    PeriodChoice,
    ReportDocument,
    format_cell,
    report_fragment,
    report_stylesheet,
)
from station.store.audit import shift_history
from station.store.records import stored_defect_classes
from station.web.shared.access import EVERYONE, context, needs
from station.web.shared.downloads import Format, report_file
from station.web.shared.forms import read_form
from station.web.shared.language import translator

screen = Blueprint("reports", __name__, url_prefix="/reports")


class _ReportQuery(Section):
    period: NamedPeriod | None = None
    day: str = ""
    shift: str = ""
    since: str = ""
    until: str = ""
    recipe: Name | None = None
    kind: str = ""

    def report(self) -> ReportDocument:
        choice = PeriodChoice(self.period, self.day, self.shift, self.since, self.until)
        return build_production_report(context(), choice, self.recipe, self.kind)


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    query = read_form(_ReportQuery)
    report = query.report()
    return render_template(
        "reports.html",
        query=query,
        query_values=query.model_dump(exclude_defaults=True),
        body=report_fragment(report, translator().report_text),
        periods=get_args(NamedPeriod),
        shifts=shift_history(context()).names,
        recipes=sorted({str(row[0]) for row in report.tables[0].rows} | ({query.recipe} if query.recipe else set())),
        classes=stored_defect_classes(context()),
    )


@screen.get("/file.<any(html, csv):format>")
@needs(*EVERYONE)
def download(format: Format) -> Response:
    report = read_form(_ReportQuery).report()
    start = re.sub(r"\D", "", format_cell(report.facts["since"], translator().report_text))[:12]
    return report_file(report, format, f"report-{start[:8]}-{start[8:]}")


@screen.get("/report.css")
@needs(*EVERYONE)
def style() -> Response:
    return Response(report_stylesheet(), mimetype="text/css")
