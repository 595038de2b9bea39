"""Writes a report as HTML, CSV or Markdown."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cache, partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from station.quality.reports.document import (
    Cell,
    MeasuredValue,
    Percentage,
    ReportDocument,
    Translate,
    format_cell,
    is_number,
)
from station.system import csv_lines

_MOST_DETAILED_ROWS = 1000
_MARKDOWN_MARKUP = re.compile(r"[\\`*|<>\[\]&~]|(?<!\w)_|_(?!\w)")


def report_fragment(report: ReportDocument, translate: Translate) -> Markup:
    """The report as HTML for the page, which must also serve `report_stylesheet`."""
    return Markup(_render("report_body.html", report, translate))


def report_html(report: ReportDocument, translate: Translate) -> str:
    """The report as one HTML file that needs no other file and can be printed."""
    return _render("report_file.html", report, translate)


def report_stylesheet() -> str:
    return (files("station.quality.reports") / "templates" / "report.css").read_text("utf-8")


def report_csv(report: ReportDocument, translate: Translate) -> str:
    """The facts, and then each table under its title. Write it as UTF-8, and do not change its line endings."""
    return "".join(csv_lines([_for_sheet(cell, translate) for cell in row] for row in _sheet(report, translate)))


def report_markdown(report: ReportDocument, translate: Translate) -> str:
    """The report without its charts and pictures, as the body of a section. Its headings are of the third level."""

    def paragraph(cells: Iterable[Cell], bullet: str = "") -> str:
        text = escape_markdown(" ".join(format_cell(cell, translate) for cell in cells))
        return textwrap.fill(text, 120, initial_indent=bullet, subsequent_indent=" " * len(bullet))

    def row(cells: Iterable[Cell]) -> str:
        return f"| {' | '.join(escape_markdown(format_cell(cell, translate)) for cell in cells)} |"

    facts = "; ".join(f"{report.title(n, translate)}: {format_cell(c, translate)}" for n, c in report.facts.items())
    notes = "\n".join(paragraph([note], "- ") for note in report.notes)
    blocks = [paragraph(report.conclusion), paragraph([f"{facts}."]), notes]
    for table in report.tables:
        head = [row(report.title(name, translate) for name in table.columns), "|---" * len(table.columns) + "|"]
        blocks += [f"### {report.title(table.name, translate)}", paragraph(table.notes)]
        blocks.append("\n".join([*head, *map(row, table.rows)]))
    return "\n\n".join(filter(None, blocks))


def escape_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _sheet(report: ReportDocument, translate: Translate) -> Iterator[Sequence[Cell]]:
    yield [report.heading]
    yield from ([report.title(name, translate), cell] for name, cell in report.facts.items())
    yield from ([note] for note in (*report.conclusion, *report.notes))
    for table in report.tables:
        yield []
        yield [report.title(table.name, translate)]
        yield [report.title(name, translate) for name in table.columns]
        yield from table.rows
        yield from ([note] for note in table.notes)


def _for_sheet(cell: Cell, translate: Translate) -> object:
    """Numbers and dates are not turned into text, so that a spreadsheet can add and sort them."""
    if isinstance(cell, Percentage | MeasuredValue | float):
        return round(cell if isinstance(cell, float) else cell.value, 8)
    return cell if cell is None or is_number(cell) or type(cell) is date else format_cell(cell, translate)


@cache
def _templates() -> Environment:
    loader = PackageLoader("station.quality.reports")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def _render(name: str, report: ReportDocument, translate: Translate) -> str:
    text, title = (partial(function, translate=translate) for function in (format_cell, report.title))
    template = _templates().get_template(name)
    return template.render(report=report, most_rows=_MOST_DETAILED_ROWS, translate=translate, text=text, title=title)
