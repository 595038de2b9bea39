"""`station prove`."""

import logging
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress

from station.cli.shared.options import JsonOption
from station.cli.shared.output import CHECK_FAILED, console, print_json

_QUICK_PARTS, _QUICK_FAULTS = 600, 27
_PARTS_PER_FAULT = 100


def prove(
    quick: Annotated[bool, typer.Option("--quick", help="Each short kind of fault once, in half a minute.")] = False,
    parts: Annotated[int | None, typer.Option(min=10, max=10_000_000, help="At least this many; 10,000.")] = None,
    faults: Annotated[int | None, typer.Option(min=0, max=100_000, help="By default, one for every 100 parts.")] = None,
    stations: Annotated[int, typer.Option(min=1, max=16, help="How many share the parts, side by side.")] = 2,
    interval_ms: Annotated[int, typer.Option(min=25, max=200, help="Between parts. Raise it on a slow PC.")] = 50,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
    report: Annotated[Path | None, typer.Option(help="By default a new file here, named for the time.")] = None,
    json: JsonOption = False,
) -> None:
    """Prove from the PLC's side that no fault passes a part: real stations, simulated devices, a storm of faults."""
    from station.app.logs.setup import log_to_stderr
    from station.prove.proof import ProofPlan, run_proof
    from station.prove.report import ProofReport

    log_to_stderr(logging.CRITICAL)
    parts = parts or (_QUICK_PARTS if quick else 10_000)
    if faults is None:
        faults = _QUICK_FAULTS if quick else parts // _PARTS_PER_FAULT
    plan = ProofPlan.drawn(parts, faults, stations, seed, interval_ms)
    report = report or Path(time.strftime("proof-%Y%m%d-%H%M%S.md"))
    # A place that cannot be written must not come to light only after the run.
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
