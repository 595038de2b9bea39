"""The commands of `station data`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

from station.cli.shared.labelled_images import (
    PartPatternOption,
    UnlabelledOption,
    parts_with_progress,
    read_with_progress,
)
from station.cli.shared.options import JsonOption
from station.cli.shared.output import CHECK_FAILED, print_result
from station.domain import InputError

app = typer.Typer(name="data", no_args_is_help=True, help="Check a folder of labelled images.")


@app.command()
def check(
    folder: Annotated[Path, Argument(help="A folder of images with their labels, as the labelling tool wrote it.")],
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    json: JsonOption = False,
) -> None:
    """Read a folder as 'station teach' would, count its images and defects, and list every problem.

    The exit code is 1 if there is a problem.
    """
    from station.datasets.parts import PartAssignment

    labelled = read_with_progress(folder, unlabelled)
    problems = list(labelled.problems)
    try:
        parts = parts_with_progress(labelled, part_pattern)
    except InputError as error:
        parts = PartAssignment([], "images", [])
        problems += error.problems
    good = sum(sample.good for sample in labelled.samples)
    report = {
        "images": labelled.images,
        "good": good,
        "defective": len(labelled.samples) - good,
        "unlabelled": len(labelled.unlabelled),
        "parts": len({sample.part for sample in parts.samples}),
        "parts_from": parts.source if parts.samples else None,
        "task": labelled.task if labelled.samples else None,
        "formats": labelled.formats,
        "classes": labelled.classes,
        "problems": problems,
        "notes": [*labelled.notes, *parts.notes, *filter(None, [labelled.question])],
        "unlabelled_files": [str(image) for image in labelled.unlabelled],
    }
    print_result(json, report, *_lines(report))
    if problems:
        raise typer.Exit(CHECK_FAILED)


def _lines(report: dict[str, Any]) -> list[str]:
    lines = ["Images: {images:,} ({good:,} good, {defective:,} defective, {unlabelled:,} unlabelled)".format(**report)]
    if report["parts"]:
        lines.append("Parts: {parts:,} (from {parts_from})".format(**report))
    if report["task"]:
        lines.append(f"Task: {report['task']}")
    if report["formats"]:
        lines.append(f"Label files: {', '.join(report['formats'])}")
    if report["classes"]:
        lines += ["Defects:", *(f"{count:>8,}  {name}" for name, count in report["classes"].items())]
    lines += [f"note: {note}" for note in report["notes"]]
    lines += [f"problem: {problem}" for problem in report["problems"]] or ["No problems."]
    return lines
