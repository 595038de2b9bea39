"""Answers that a browser saves as files."""

from collections.abc import Iterable
from typing import Literal

from flask import Response

from station.quality.reports.document import Report
from station.quality.reports.formats import as_csv, as_html
from station.web.words import t

Format = Literal["html", "csv"]


def attachment(content: Iterable[bytes] | Iterable[str] | bytes, name: str, mimetype: str) -> Response:
    response = Response(content, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def report_file(report: Report, format: Format, stem: str) -> Response:
    return attachment((as_html if format == "html" else as_csv)(report, t), f"{stem}.{format}", f"text/{format}")
