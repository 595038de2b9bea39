"""Answers that a browser saves as files."""

from collections.abc import Iterable
from typing import Literal

from flask import Response

from station.quality.reports.document import ReportDocument
from station.quality.reports.formats import report_csv, report_html
from station.web.shared.language import translator

Format = Literal["html", "csv"]


def attachment(content: Iterable[bytes] | Iterable[str] | bytes, name: str, mimetype: str) -> Response:
    response = Response(content, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def report_file(report: ReportDocument, format: Format, stem: str) -> Response:
    return attachment(
        (report_html if format == "html" else report_csv)(report, translator().report_text),
        f"{stem}.{format}",
        f"text/{format}",
    )
