"""The command `station prove`."""

import logging
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress
from typer import Option

from station.cli.shared.options import JsonOption
from station.cli.shared.output import CHECK_FAILED, console, print_json

_QUICK_PARTS, _QUICK_FAULTS = 600, 28
_PARTS_PER_FAULT = 100


def prove(
    quick: Annotated[
        bool, Option("--quick", help="Inject each short kind of fault once, in about half a minute.")
    ] = False,
    parts: Annotated[
        int | None, Option(min=10, max=10_000_000, help="The smallest number of parts to run.", show_default="10,000")
    ] = None,
    faults: Annotated[
        int | None, Option(min=0, max=100_000, help="The number of faults to inject.", show_default="one per 100 parts")
    ] = None,
    stations: Annotated[
        int,
        Option(
            min=1,
            max=16,
            help="The number of stations that run side by side and share the parts. Every third one inspects trays.",
        ),
    ] = 3,
    interval_ms: Annotated[
        int,
        Option(min=25, max=200, help="The time between two parts, in ms. Trays get more. Raise it on a slow PC."),
    ] = 50,
    seed: Annotated[
        int, Option(min=0, max=2**32, help="The random seed for the parts and the order of the faults.")
    ] = 0,
    report: Annotated[
        Path | None, Option(help="Write the report to this file.", show_default="proof-DATE-TIME.md")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Test that no fault makes the station accept a bad part.

    Real stations run with simulated devices while faults are injected. A simulated PLC checks every verdict.

    The exit code is 1 if the test fails.
    """
    from station.app.logs import log_to_stderr
    from station.prove import ProofPlan, ProofReport, run_proof

    log_to_stderr(logging.CRITICAL)
    parts = parts or (_QUICK_PARTS if quick else 10_000)
    if faults is None:
        faults = _QUICK_FAULTS if quick else parts // _PARTS_PER_FAULT
    plan = ProofPlan.draw(parts, faults, stations, seed, interval_ms)
    report = report or Path(time.strftime("proof-%Y%m%d-%H%M%S.md"))
    # Find out now, and not after a long run, if the report cannot be written.
    report.open("ab").close()
    started = time.perf_counter()
    with (
        tempfile.TemporaryDirectory(prefix="station-proof-") as scratch,
        Progress(console=console(stderr=True), refresh_per_second=1) as progress,
    ):
        task = progress.add_task("Parts", total=parts)
        outcomes = run_proof(plan, Path(scratch), lambda count: progress.advance(task, count))
    result = ProofReport(plan, outcomes, time.perf_counter() - started)
    report.write_text(result.as_markdown(), "utf-8")
    if json:
        print_json({**result.as_json(), "report": str(report)})
    else:
        console().print(f"{result.as_markdown()}\nThis report is in {report}")
    if result.failures:
        raise typer.Exit(CHECK_FAILED)
