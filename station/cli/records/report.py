"""The command `station report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from station.cli.shared.options import FolderArgument, JsonOption, SinceOption, UntilOption, load_station
from station.cli.shared.output import printable
from station.cli.shared.report_output import CsvOption, HtmlOption, LanguageOption, output_report
from station.system import lower_process_priority


def report(
    folder: FolderArgument = Path(),
    period: Annotated[
        Literal["this-shift", "last-shift", "today", "yesterday", "week", "month"] | None,
        Option(
            show_default="this-shift", help="A named period. A week and a month are the last 7 and 30 working days."
        ),
    ] = None,
    day: Annotated[str, Option(help="One working day, such as 2025-03-31.")] = "",
    shift: Annotated[str, Option(help="Only this shift of --day, or of today.")] = "",
    since: SinceOption = "",
    until: UntilOption = "",
    recipe: Annotated[str, Option("--recipe", "-r", help="Only parts that the recipe of this name inspected.")] = "",
    kind: Annotated[str, Option("--class", help="Show only this defect class on the maps.")] = "",
    html: HtmlOption = None,
    csv: CsvOption = None,
    language: LanguageOption = None,
    json: JsonOption = False,
) -> None:
    """Make a production report: yield, station faults, a defect Pareto, defect maps and a control chart.

    Choose the period with --period, with --day and --shift, or with --since and --until.
    """
    from station.operations.reports import build_production_report
    from station.quality.reports import PeriodChoice

    lower_process_priority(5)
    context = load_station(folder)
    choice = PeriodChoice(period, day, shift, since, until)
    document = build_production_report(context, choice, printable(recipe) or None, printable(kind))
    output_report(document, language or context.config.web.language, html, csv, json=json)
