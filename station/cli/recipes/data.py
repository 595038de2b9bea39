"""`station data`: labelled images."""

from pathlib import Path
from typing import Annotated, Any

import typer

from station.cli.shared.labelled_images import (
    PartPatternOption,
    UnlabelledOption,
    parts_with_progress,
    read_with_progress,
)
from station.cli.shared.options import JsonOption
from station.cli.shared.output import CHECK_FAILED, print_json, print_lines
from station.domain.errors import InputError

app = typer.Typer(name="data", help="Labelled images.", no_args_is_help=True)


@app.command()
def check(
    folder: Annotated[Path, typer.Argument(help="Images with their labels, as the labelling tool left them.")],
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    json: JsonOption = False,
) -> None:
    """Read a folder as `teach` would, count what is in it, and list every problem."""
    from station.datasets.parts.assignment import PartAssignment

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
    if json:
        print_json(report)
    else:
        _show(report)
    if problems:
        raise typer.Exit(CHECK_FAILED)


def _show(report: dict[str, Any]) -> None:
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
    print_lines(*lines)
