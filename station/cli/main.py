"""The `station` program, and the one place where an error becomes a message and an exit code.

Each command imports what it needs only when it runs, so that `--help` does not wait for OpenCV or ONNX Runtime.
"""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer
from typer import Option

from station.cli.administration import backup, repair, resend, user
from station.cli.line import calibrate, capture, masters, plc, setup, status
from station.cli.recipes import data, evaluate, improve, inspect, model, recipe, teach
from station.cli.records import audit, gauge, parts, replay, report
from station.cli.shared.output import BAD_INPUT, CHECK_FAILED, print_lines
from station.cli.simulation import bench, demo, prove, render
from station.domain import CheckFailed, InputError

app = typer.Typer(
    help="Inline visual inspection, from a Basler camera to a PLC.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS_BY_USER: dict[str, tuple[Callable[..., None], ...]] = {
    "To try it out": (demo.demo, inspect.inspect, render.render),
    "Controls engineer: setting up": (setup.init, setup.check, setup.run, prove.prove, bench.bench, plc.app),
    "Operator: running the line": (status.status, status.reset, recipe.app, masters.app),
    "Quality engineer: a new product": (
        capture.capture,
        teach.teach,
        improve.improve,
        evaluate.evaluate,
        data.app,
        model.app,
    ),
    "Quality engineer: records": (report.report, replay.replay, gauge.gauge, audit.audit, parts.app),
    "Maintenance and IT": (backup.backup, backup.restore, repair.repair, resend.resend, calibrate.app, user.app),
}
for panel, commands in _COMMANDS_BY_USER.items():
    for command in commands:
        if isinstance(command, typer.Typer):
            app.add_typer(command, rich_help_panel=panel)
        else:
            app.command(rich_help_panel=panel)(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print_lines(f"Station {version('station')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, Option("--version", callback=_print_version, help="Show the version of Station.")] = False,
) -> None: ...


def main() -> None:
    run_program(app, "station")


def run_program(program: typer.Typer, name: str) -> None:
    """Run a typer program. An error that the user can mend becomes a message, and any other a traceback."""
    # Python's garbage collection at exit would take a sixth of the time of a short command.
    atexit.register(gc.freeze)
    # A file name may hold characters that the terminal's encoding does not have.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        program(prog_name=name)
    except (InputError, OSError, CheckFailed) as error:
        print_lines(*(f"error: {line}" for line in str(error).splitlines()), stderr=True)
        sys.exit(CHECK_FAILED if isinstance(error, CheckFailed) else BAD_INPUT)
