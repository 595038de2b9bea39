"""`station report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from station.cli.shared.options import FolderArgument, JsonOption, SinceOption
from station.cli.shared.output import printable
from station.cli.shared.report_output import CsvOption, HtmlOption, LanguageOption, output_report


def report(
    folder: FolderArgument = Path(),
    period: Annotated[
        Literal["this-shift", "last-shift", "today", "yesterday", "week", "month"] | None,
        typer.Option(help="A week and a month are the last 7 and 30 working days.", show_default="this-shift"),
    ] = None,
    day: Annotated[str, typer.Option(help="A working day, such as 2025-03-31.")] = "",
    shift: Annotated[str, typer.Option(help="Only this shift of that day, or of today.")] = "",
    since: SinceOption = "",
    until: Annotated[str, typer.Option(help="Before this local time. Otherwise until now.")] = "",
    recipe: Annotated[str, typer.Option("--recipe", "-r", help="Only the parts of the recipe of this name.")] = "",
    kind: Annotated[str, typer.Option("--class", help="Map only this class of defect.")] = "",
    html: HtmlOption = None,
    csv: CsvOption = None,
    language: LanguageOption = None,
    json: JsonOption = False,
) -> None:
    """Report yield by shift and recipe, station faults, a defect Pareto, defect maps and a p' chart."""
    from station.config.station_file import StationContext
    from station.operations.reports.production_report import build_production_report
    from station.quality.reports.periods import PeriodChoice
    from station.system.priority import lower_process_priority

    lower_process_priority(5)
    context = StationContext.load(folder)
    made = build_production_report(
        context, PeriodChoice(period, day, shift, since, until), printable(recipe) or None, printable(kind)
    )
    output_report(made, language or context.config.web.language, html, csv, json=json)
