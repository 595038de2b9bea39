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
SinceOption = Annotated[str, typer.Option(help="From this local time, such as '2025-03-31 14:30'.")]
LimitOption = Annotated[int, typer.Option(min=1, max=100_000, help="How many to show, newest first.")]
AfterOption = Annotated[int | None, typer.Option(min=0, max=2**62, help="Go on after the entry with this number.")]
Device = Literal["cpu", "openvino", "cuda", "tensorrt"]
DeviceOption = Annotated[Device, typer.Option(help="Where the models run.")]

FIRST_EXAMPLE = "valve-spool"
VERDICT_STYLES = {"accept": "green", "rework": "yellow", "reject": "red"}
CHECK_FAILED = 1
BAD_INPUT = 2


def console(*, stderr: bool = False) -> Console:
    """File names and users' text are printed as they are, never read as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """A file's name, or a user's text, cannot steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_lines(*lines: str, style: str | None = None, stderr: bool = False) -> None:
    console(stderr=stderr).print("\n".join(map(printable, lines)), style=style)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)
