"""Reading a labelled folder, for the commands that take one."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer
from rich.prompt import Prompt

from station.cli.shared.output import console, print_lines, printable
from station.cli.shared.progress import temporary_bar
from station.domain.errors import InputError

if TYPE_CHECKING:
    from station.datasets.parts.assignment import PartAssignment
    from station.datasets.reading.labelled_folder import LabelledFolder


def _checked(pattern: str | None) -> str | None:
    """Before the folder is read, which can take minutes."""
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"--part-pattern {pattern}: is not a regular expression: {error}") from error
    return pattern


UnlabelledChoice = Literal["good", "skip"]
UnlabelledOption = Annotated[
    UnlabelledChoice | None, typer.Option("--unlabelled", help="Take images with no label as good, or leave them out.")
]
PartPatternOption = Annotated[
    str | None,
    typer.Option(
        "--part-pattern",
        metavar="REGEX",
        callback=_checked,
        help="Finds the physical part's name in each image's path.",
    ),
]


def load_labelled(folder: Path, unlabelled: UnlabelledChoice | None, pattern: str | None) -> "LabelledFolder":
    """Free of problems, and with a part for every sample."""
    labelled = read_with_progress(folder, unlabelled)
    if labelled.question and not labelled.problems and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        labelled = read_with_progress(folder, _ask(labelled.unlabelled))
    labelled.require_clean()
    parts = parts_with_progress(labelled, pattern)
    notes = [*labelled.notes, *parts.notes]
    if any(sample.rendered for sample in labelled.samples):
        notes.append("the folder holds rendered parts, whose figures say nothing about accuracy on real ones")
    for note in notes:
        print_lines(f"note: {note}", stderr=True)
    return replace(labelled, samples=parts.samples, notes=notes)


def read_with_progress(folder: Path, unlabelled: UnlabelledChoice | None) -> "LabelledFolder":
    from station.datasets.reading.labelled_folder import read_labelled_folder

    with temporary_bar() as progress:
        task = progress.add_task("Reading", total=None)
        return read_labelled_folder(
            folder,
            unlabelled=unlabelled,
            on_progress=lambda done, total: progress.update(task, completed=done, total=total),
        )


def parts_with_progress(labelled: "LabelledFolder", pattern: str | None) -> "PartAssignment":
    from station.datasets.parts.assignment import assign_parts

    with temporary_bar() as progress:
        task = progress.add_task("Finding the parts", total=len(labelled.samples))
        return assign_parts(labelled.samples, pattern=pattern, on_image=lambda: progress.advance(task))


def _ask(images: list[Path]) -> UnlabelledChoice:
    terminal = console(stderr=True)
    terminal.print(printable(f"Images with no label: {len(images):,}, such as {images[0]}"))
    return cast(
        UnlabelledChoice, Prompt.ask("Are they good, or to be skipped?", console=terminal, choices=["good", "skip"])
    )
