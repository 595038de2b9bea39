"""The commands `station init`, `station check` and `station run`."""

import logging
import signal
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text
from typer import Argument

from station.cli.shared.options import FolderArgument, JsonOption, load_station
from station.cli.shared.output import CHECK_FAILED, console, print_json, printable
from station.domain import InputError
from station.system import lower_process_priority

if TYPE_CHECKING:
    from station.app.checks import StationCheckResult


def init(folder: Annotated[Path, Argument(help="A new folder for the station's files.")]) -> None:
    """Make a station folder, with a station file, the example recipes and an emulated camera."""
    from station.sim import create_example_station

    loaded_recipes = create_example_station(folder)
    console().print(f"Made a station in {folder}, with these example recipes:")
    for loaded_recipe in sorted(loaded_recipes, key=lambda loaded_recipe: loaded_recipe.recipe.number):
        console().print(f"{loaded_recipe.recipe.number:3}  {loaded_recipe.title}")
    console().print("In that folder, try 'station check' and then 'station run'.")


def check(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Test the station's files, its devices and its runtime, and list every problem with its remedy.

    The exit code is 1 if there is a problem.
    """
    from station.app.checks import check_station
    from station.app.logs import log_to_stderr

    if not folder.exists():
        raise InputError(f"{folder}: no such folder or file")
    log_to_stderr(logging.ERROR)
    checks = []
    for check in check_station(folder, on_running=lower_process_priority):
        checks.append(check)
        if not json:
            _print_check(check)
    problems = [f"{check.subject}: {problem}" for check in checks for problem in check.problems]
    if json:
        warnings = [f"{check.subject}: {warning}" for check in checks for warning in check.warnings]
        found = {"ok": not problems, "problems": problems, "warnings": warnings}
        print_json({**found, "checks": [asdict(check) for check in checks]})
    if problems:
        raise typer.Exit(CHECK_FAILED)


def _print_check(check: "StationCheckResult") -> None:
    lines = [(("FAIL", "red"), text) for text in check.problems] + [(("warn", "yellow"), t) for t in check.warnings]
    for mark, text in lines or [(("ok  ", "green"), check.note)]:
        console().print(Text.assemble(mark, printable(f"  {check.subject}: {text}")))


def run(folder: FolderArgument = Path()) -> None:
    """Run the line and its page until you press Ctrl-C.

    A process that hangs or crashes is restarted automatically.
    """
    from importlib.metadata import version

    from station.app.logs import station_log
    from station.app.supervision import STOP_SIGNALS, Supervisor, create_systemd_notifier

    context, log = load_station(folder), logging.getLogger("station")
    supervisor = Supervisor(context, logging.INFO, services=True, notifier=create_systemd_notifier())
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: supervisor.stop())
    with station_log(logging.INFO, context.database.with_name("logs")):
        log.info("Station %s starts in %s", version("station"), context.folder)
        supervisor.run()
        log.info("the station was stopped")
