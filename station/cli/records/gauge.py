"""The command `station gauge`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from station.cli.shared.options import FolderArgument, JsonOption, UntilOption, load_station
from station.cli.shared.output import CHECK_FAILED, printable
from station.cli.shared.progress import progress_bars
from station.cli.shared.report_output import CsvOption, HtmlOption, LanguageOption, output_report
from station.system import lower_process_priority


def gauge(
    folder: FolderArgument = Path(),
    reference: Annotated[
        Path | None, Option(help="A CSV file of the known parts, with the columns serial (or part_id) and verdict.")
    ] = None,
    capture: Annotated[
        str, Option(help="The capture in which the known parts were fed. Without it, they ran as production.")
    ] = "",
    since: Annotated[
        str, Option(help="Only parts from this local time on.", show_default="today; 30 days for masters")
    ] = "",
    until: UntilOption = "",
    recipe: Annotated[str, Option("--recipe", "-r", help="Only parts that the recipe of this name inspected.")] = "",
    version: Annotated[str, Option(help="The recipe version to study.", show_default="the latest")] = "",
    appraisers: Annotated[
        int, Option(min=1, max=10, help="For Gage R&R: how many people fed all the parts, one person after the other.")
    ] = 1,
    html: HtmlOption = None,
    csv: CsvOption = None,
    language: LanguageOption = None,
    json: JsonOption = False,
) -> None:
    """Study the verdicts and the measurements (Gage R&R) of known parts that were fed several times.

    Without --reference, the study uses the master checks. The exit code is 1 unless the result is acceptable.
    """

    lower_process_priority(5)
    from station.operations.gauge import GaugeStudyRequest, gauge_study
    from station.quality.gauge import read_reference_list

    context, known_parts = load_station(folder), None
    if reference:
        with reference.open("rb") as file:
            known_parts = read_reference_list(file, printable(str(reference)))
    with progress_bars() as progress:
        request = GaugeStudyRequest(known_parts, capture, since, until, recipe, version, appraisers)
        report = gauge_study(context, request, progress)
    output_report(report, language or context.config.web.language, html, csv, json=json)
    if report.as_json()["conclusion"] != "acceptable":
        raise typer.Exit(CHECK_FAILED)
