"""What the commands share: their options, and where their output goes."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

RecipeOption = Annotated[str, typer.Option("--recipe", "-r", help="A recipe's name, or the path of its file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
FolderArgument = Annotated[Path, typer.Argument(help="The station's folder, or its station file.")]

CHECK_FAILED = 1
BAD_INPUT = 2


def console(*, stderr: bool = False) -> Console:
    """File names and users' text are printed as they are, never read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def log_to_stderr(level: int) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("station").setLevel(level)
