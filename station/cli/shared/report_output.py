"""The options and the output of the commands that make a report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from rich.table import Table
from typer import Option

from station.cli.shared.output import console, print_json, printable
from station.domain import InputError

if TYPE_CHECKING:
    from station.quality.reports import ReportDocument, Translate

HtmlOption = Annotated[Path | None, Option("--html", help="Write the report, with its charts, to this HTML file.")]
CsvOption = Annotated[Path | None, Option("--csv", help="Write the report's tables to this CSV file.")]
LanguageOption = Annotated[
    Literal["en", "zh"] | None,
    Option(help="The language of the report.", show_default="web.language in the station file"),
]

_UNLIMITED_WIDTH = 1000


def output_report(report: "ReportDocument", language: str, html: Path | None, csv: Path | None, *, json: bool) -> None:
    from station.quality.reports import report_csv, report_html
    from station.system import write_atomically
    from station.web.translations import Translator

    translate = Translator(language).report_text
    formats = (html, (".html", ".htm"), report_html), (csv, (".csv",), report_csv)
    files = [(path, endings, write) for path, endings, write in formats if path]
    for path, endings, _ in files:
        if path.suffix.lower() not in endings:
            raise InputError(f"{path}: the name must end in {endings[0]}")
    for path, _, write in files:
        try:
            write_atomically(path, write(report, translate).encode(errors="backslashreplace"))
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    if json:
        print_json(report.as_json())
    else:
        print_report(report, translate, with_tables=not files)


def print_report(report: "ReportDocument", translate: "Translate", *, with_tables: bool = True) -> None:
    """Print a report as text, without its charts and pictures."""
    from station.quality.reports import format_cell

    out = console()
    out.width = _UNLIMITED_WIDTH  # a narrow terminal must not cut digits off a number
    for number, sentence in enumerate(report.conclusion):
        out.print(printable(format_cell(sentence, translate)), style="" if number else "bold")
    for name, cell in report.facts.items():
        out.print(printable(f"{report.title(name, translate)}: {format_cell(cell, translate)}"))
    for note in report.notes:
        out.print(printable(format_cell(note, translate)), style="yellow")
    for table in report.tables:
        if with_tables and table.rows and not table.detailed:
            grid = Table(box=None, pad_edge=False)
            for name, is_numeric in zip(table.columns, table.numeric_columns, strict=True):
                grid.add_column(printable(report.title(name, translate)), justify="right" if is_numeric else "left")
            for row in table.rows:
                grid.add_row(*(printable(format_cell(cell, translate)) for cell in row))
            out.print(f"\n{report.title(table.name, translate)}", style="bold")
            out.print(grid)
