"""Reads a folder of labelled images, for the commands that take one."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

from rich.prompt import Prompt
from typer import Option

from station.cli.shared.output import console, is_interactive, print_lines, printable
from station.cli.shared.progress import temporary_bar
from station.domain import InputError

if TYPE_CHECKING:
    from station.datasets.parts import PartAssignment
    from station.datasets.reading import LabelledFolder


def _check_pattern(pattern: str | None) -> str | None:
    """Check the pattern before the folder is read, which can take minutes."""
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(
            f"--part-pattern {pattern}: is not a regular expression. An example is 'part([0-9]+)'"
        ) from error
    return pattern


UnlabelledChoice = Literal["good", "skip"]
UnlabelledOption = Annotated[
    UnlabelledChoice | None,
    Option("--unlabelled", help="Treat images that have no label as good parts, or leave them out."),
]
PartPatternOption = Annotated[
    str | None,
    Option(
        metavar="REGEX",
        callback=_check_pattern,
        help="A regular expression that finds the physical part's name in each image's path.",
    ),
]


def load_labelled(folder: Path, unlabelled: UnlabelledChoice | None, pattern: str | None) -> "LabelledFolder":
    """Read the folder, refuse it if it has problems, and find the physical part of each image."""
    labelled = read_with_progress(folder, unlabelled)
    if labelled.question and not labelled.problems and is_interactive(stderr=True):
        labelled = read_with_progress(folder, _ask_about_unlabelled(labelled.unlabelled))
    labelled.require_clean()
    parts = parts_with_progress(labelled, pattern)
    notes = [*labelled.notes, *parts.notes]
    if any(sample.rendered for sample in labelled.samples):
        notes.append("the folder holds rendered parts, and figures from those say nothing about real parts")
    for note in notes:
        print_lines(f"note: {note}", stderr=True)
    return replace(labelled, samples=parts.samples, notes=notes)


def read_with_progress(folder: Path, unlabelled: UnlabelledChoice | None) -> "LabelledFolder":
    from station.datasets.reading import read_labelled_folder

    with temporary_bar() as progress:
        task = progress.add_task("Reading", total=None)
        return read_labelled_folder(
            folder,
            unlabelled=unlabelled,
            on_progress=lambda done, total: progress.update(task, completed=done, total=total),
        )


def parts_with_progress(labelled: "LabelledFolder", pattern: str | None) -> "PartAssignment":
    from station.datasets.parts import assign_parts

    with temporary_bar() as progress:
        task = progress.add_task("Finding the parts", total=len(labelled.samples))
        return assign_parts(labelled.samples, pattern=pattern, on_image=lambda: progress.advance(task))


def _ask_about_unlabelled(images: list[Path]) -> UnlabelledChoice:
    terminal = console(stderr=True)
    terminal.print(printable(f"Images with no label: {len(images):,}, such as {images[0]}"))
    return cast(
        UnlabelledChoice,
        Prompt.ask("Are they good parts, or should they be skipped?", console=terminal, choices=["good", "skip"]),
    )
