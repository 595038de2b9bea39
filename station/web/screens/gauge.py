"""The gauge study's screen, which is reached from Reports."""

from functools import partial

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from station.domain import OperationError
from station.operations.gauge import GaugeStudyRequest, gauge_study
from station.operations.production import capture_names
from station.quality.gauge import read_reference_list
from station.quality.reports import ReportDocument, report_fragment
from station.recipe import RecipeLibrary
from station.web.shared.access import EVERYONE, context, needs, user
from station.web.shared.downloads import Format, report_file
from station.web.shared.forms import read_form
from station.web.shared.jobs import last_job, start_job
from station.web.shared.language import translator

screen = Blueprint("gauge", __name__, url_prefix="/gauge")

_WAIT_FOR_RESULT_S = 2


class _GaugeStudyForm(BaseModel):
    capture: str = ""
    since: str = ""
    until: str = ""
    recipe: str = ""
    version: str = ""
    appraisers: int = Field(default=1, ge=1, le=10)


@screen.get("")
@needs(*EVERYONE)
def study() -> str:
    report = _report()
    return render_template(
        "gauge.html",
        job=last_job(_job_name()),
        body=report_fragment(report, translator().report_text) if report else None,
        conclusion=report.as_json()["conclusion"] if report else None,
        captures=capture_names(context()),
        recipes=[path.stem for path in RecipeLibrary.of(context()).recipes()],
    )


@screen.post("")
@needs(*EVERYONE)
def begin() -> ResponseReturnValue:
    file = request.files.get("reference")
    reference = read_reference_list(file.stream, file.filename) if file and file.filename else None
    study_request = GaugeStudyRequest(reference, **read_form(_GaugeStudyForm).model_dump())
    work = partial(gauge_study, context(), study_request, records_url=url_for("parts.index", _external=True))
    start_job(_job_name(), work).ended.wait(_WAIT_FOR_RESULT_S)
    return redirect(url_for("gauge.study"))


@screen.get("/file.<any(html, csv):format>")
@needs(*EVERYONE)
def download(format: Format) -> Response:
    if not (report := _report()):
        raise OperationError("no_study", "make a study first")
    return report_file(report, format, f"gauge-{report.facts['version']}")


def _job_name() -> str:
    """Give each user a job of their own, so that nobody downloads another person's study by mistake."""
    who = user()
    return f"gauge/{who.name if who else ''}"


def _report() -> ReportDocument | None:
    last = last_job(_job_name())
    return last.result if last else None
