"""`station gauge`."""

from pathlib import Path
from typing import Annotated

import typer

from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import CHECK_FAILED, printable
from station.cli.shared.progress import progress_bars
from station.cli.shared.report_output import CsvOption, HtmlOption, LanguageOption, output_report


def gauge(
    folder: FolderArgument = Path(),
    reference: Annotated[
        Path | None, typer.Option(help="A CSV file of known parts: serial or part_id, and verdict. Otherwise masters.")
    ] = None,
    capture: Annotated[str, typer.Option(help="The capture in which they were fed. Otherwise as production.")] = "",
    since: Annotated[str, typer.Option(help="From this local time. Otherwise today; for masters, 30 days.")] = "",
    until: Annotated[str, typer.Option(help="Before this local time. Otherwise until now.")] = "",
    recipe: Annotated[str, typer.Option("--recipe", "-r", help="Only under the recipe of this name.")] = "",
    version: Annotated[str, typer.Option(help="The recipe's version to study. Otherwise the latest.")] = "",
    html: HtmlOption = None,
    csv: CsvOption = None,
    language: LanguageOption = None,
    json: JsonOption = False,
) -> None:
    """An attribute gauge study from repeated presentations of known parts. Exits with 1 unless it is acceptable."""
    from station.system.priority import lower_process_priority

    lower_process_priority(5)
    from station.config.station_file import StationContext
    from station.operations.gauge.studies import GaugeStudyRequest, gauge_study
    from station.quality.gauge.reference_list import read_reference_list

    context, listed = StationContext.load(folder), None
    if reference:
        with reference.open("rb") as file:
            listed = read_reference_list(file, printable(str(reference)))
    with progress_bars() as progress:
        report = gauge_study(context, GaugeStudyRequest(listed, capture, since, until, recipe, version), progress)
    output_report(report, language or context.config.web.language, html, csv, json=json)
    if report.as_json()["conclusion"] != "acceptable":
        raise typer.Exit(CHECK_FAILED)
