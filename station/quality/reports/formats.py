"""A report as HTML and as CSV."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from importlib.resources import files

from markupsafe import Markup

from station.quality.reports.document import (
    Cell,
    Percentage,
    ReportDocument,
    ReportTable,
    Translate,
    format_cell,
    is_number,
)
from station.quality.templating import template
from station.system.csv_files import csv_lines

_MOST_DETAILED_ROWS = 1000


def report_fragment(report: ReportDocument, translate: Translate) -> Markup:
    """For the page, which must also serve `stylesheet`."""
    return Markup(_render("report_body.html", report, translate))


def report_html(report: ReportDocument, translate: Translate) -> str:
    """One file that needs nothing else, and prints."""
    return _render("report_file.html", report, translate)


def report_stylesheet() -> str:
    return (files("station.quality") / "templates" / "report.css").read_text("utf-8")


def report_csv(report: ReportDocument, translate: Translate) -> str:
    """The facts, and then each table under its title. To be written as UTF-8, line endings unchanged."""
    return "".join(csv_lines([_for_sheet(cell, translate) for cell in row] for row in _sheet(report, translate)))


def title_of(report: ReportDocument, name: str, translate: Translate) -> str:
    return translate(f"{report.group}.{name}")


def numeric_columns(table: ReportTable) -> list[bool]:
    return [
        any(row[index] is None or is_number(row[index]) for row in table.rows) for index in range(len(table.columns))
    ]


def _sheet(report: ReportDocument, translate: Translate) -> Iterator[Sequence[Cell]]:
    yield [title_of(report, "heading", translate)]
    yield from ([title_of(report, name, translate), cell] for name, cell in report.facts.items())
    yield from ([note] for note in report.notes)
    for table in report.tables:
        yield []
        yield [title_of(report, table.name, translate)]
        yield [title_of(report, name, translate) for name in table.columns]
        yield from table.rows
        yield from ([note] for note in table.notes)


def _for_sheet(cell: Cell, translate: Translate) -> object:
    """Numbers and days stay such, so that they can be added up and sorted."""
    if isinstance(cell, Percentage | float):
        return round(cell.value if isinstance(cell, Percentage) else cell, 8)
    return cell if cell is None or is_number(cell) or type(cell) is date else format_cell(cell, translate)


def _render(name: str, report: ReportDocument, translate: Translate) -> str:
    words = {
        "say": translate,
        "written": partial(format_cell, translate=translate),
        "title": partial(title_of, report, translate=translate),
    }
    page = template(name)
    return page.render(report=report, numeric_columns=numeric_columns, most_rows=_MOST_DETAILED_ROWS, **words)
