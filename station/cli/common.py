"""What the commands share: their options, and where their output goes."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console

RecipeOption = Annotated[str, typer.Option("--recipe", "-r", help="A recipe's name, or the path of its file.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
FolderArgument = Annotated[Path, typer.Argument(help="The station's folder, or its station file.")]
ImagesOption = Annotated[list[str] | None, typer.Option("--images", help="A file, a folder or a pattern in quotes.")]
Device = Literal["cpu", "cuda", "tensorrt"]
DeviceOption = Annotated[Device, typer.Option(help="Where the models run.")]

FIRST_EXAMPLE = "valve-spool"
VERDICT_STYLES = {"accept": "green", "rework": "yellow", "reject": "red"}
CHECK_FAILED = 1
BAD_INPUT = 2


def console(*, stderr: bool = False) -> Console:
    """File names and users' text are printed as they are, never read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)
