"""What the commands that make a report share: their options, and where the report goes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.table import Column, Table

from station.cli.shared.output import console, print_json, printable

if TYPE_CHECKING:
    from station.quality.reports.document import ReportDocument, Translate

HtmlOption = Annotated[Path | None, typer.Option("--html", help="Write the report, with its charts, to this file.")]
CsvOption = Annotated[Path | None, typer.Option("--csv", help="Write the report's tables to this file.")]
LanguageOption = Annotated[Literal["en", "zh"] | None, typer.Option(help="Otherwise the page's, from web.language.")]

_WIDEST = 1000


def output_report(report: "ReportDocument", language: str, html: Path | None, csv: Path | None, *, json: bool) -> None:
    from station.domain.errors import InputError
    from station.quality.reports.formats import report_csv, report_html
    from station.system.atomic_write import write_atomically
    from station.web.translations.translator import Translator

    say = Translator(language).report_text
    formats = (html, (".html", ".htm"), report_html), (csv, (".csv",), report_csv)
    files = [(path, endings, write) for path, endings, write in formats if path]
    for path, endings, _ in files:
        if path.suffix.lower() not in endings:
            raise InputError(f"{path}: the name must end in {endings[0]}")
    for path, _, write in files:
        try:
            write_atomically(path, write(report, say).encode(errors="backslashreplace"))
        except OSError as error:
            raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    if json:
        print_json(report.as_json())
    else:
        _print(report, say, with_tables=not files)


def _print(report: "ReportDocument", say: "Translate", *, with_tables: bool) -> None:
    from station.quality.reports.document import format_cell
    from station.quality.reports.formats import numeric_columns, title_of

    out = console()
    out.width = _WIDEST  # a narrow terminal must not cut digits off a number
    for name, cell in report.facts.items():
        out.print(printable(f"{title_of(report, name, say)}: {format_cell(cell, say)}"))
    for note in report.notes:
        out.print(printable(format_cell(note, say)), style="yellow")
    for table in report.tables:
        if with_tables and table.rows and not table.detailed:
            heads = zip(table.columns, numeric_columns(table), strict=True)
            columns = [Column(title_of(report, name, say), justify="right" if n else "left") for name, n in heads]
            grid = Table(*columns, box=None, pad_edge=False)
            for row in table.rows:
                grid.add_row(*(printable(format_cell(cell, say)) for cell in row))
            out.print(f"\n{title_of(report, table.name, say)}", style="bold")
            out.print(grid)
