"""`station init`, `check` and `run`."""

import logging
import signal
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from station.cli.common import CHECK_FAILED, FolderArgument, JsonOption, console, print_json
from station.core.errors import InputError


def init(folder: Annotated[Path, typer.Argument(help="Where the station's files go.")]) -> None:
    """Make a working folder, with the example recipes and an emulated camera."""
    from station.sim.starter import make_station

    products = make_station(folder)
    console().print(f"Made a station in {folder}, with these example recipes:")
    for product in sorted(products, key=lambda product: product.recipe.number):
        console().print(f"{product.recipe.number:3}  {product.title}")
    console().print("In that folder, try 'station check' and then 'station run'.")


def check(folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Test the files, the devices and the runtime, and list every problem. Stop the line first."""
    from station.app.checkup import check_station
    from station.app.supervisor import log_to_stderr

    if not folder.exists():
        raise InputError(f"{folder}: no such folder or file")
    log_to_stderr(logging.ERROR)
    checks = list(check_station(folder))
    problems = [f"{check.subject}: {problem}" for check in checks for problem in check.problems]
    if json:
        print_json({"ok": not problems, "problems": problems, "checks": [asdict(check) for check in checks]})
    else:
        for check in checks:
            mark = ("FAIL", "red") if check.problems else ("ok  ", "green")
            for line in check.problems or [check.note]:
                console().print(Text.assemble(mark, f"  {check.subject}: {line}"))
    if problems:
        raise typer.Exit(CHECK_FAILED)


def run(folder: FolderArgument = Path()) -> None:
    """Run the line and its page until Ctrl-C, restarting either if it hangs or dies."""
    from station.app.supervisor import Supervisor, log_to_stderr

    log_to_stderr(logging.INFO)
    supervisor = Supervisor(folder, logging.INFO, services=True)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: supervisor.stop())
    supervisor.run()
