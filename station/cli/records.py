"""`station records`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from station.cli.common import FolderArgument, JsonOption, console, print_json
from station.cli.labelled import printable
from station.cli.user import AfterOption, LimitOption

if TYPE_CHECKING:
    from station.operations.parts import Dossier
    from station.store.marks import Mark
    from station.store.parts import StoredPart

app = typer.Typer(help="The parts that were inspected, and verdicts that were wrong.", no_args_is_help=True)

RecordArgument = Annotated[int, typer.Argument(help="The record's number, from 'station records find'.")]
ClassOption = Annotated[str, typer.Option("--class", help="A defect's class.")]


@app.command()
def find(
    folder: FolderArgument = Path(),
    text: Annotated[str, typer.Option("--id", help="A whole part ID or serial.")] = "",
    since: Annotated[str, typer.Option(help="From this local time, such as '2025-03-31 14:30'.")] = "",
    until: Annotated[str, typer.Option(help="Before this local time.")] = "",
    verdict: Literal["accept", "reject", "rework", "fault", "master", "capture"] | None = None,
    kind: ClassOption = "",
    marked: Annotated[bool, typer.Option("--marked", help="Only verdicts that are marked as wrong.")] = False,
    limit: LimitOption = 50,
    after: AfterOption = None,
    json: JsonOption = False,
) -> None:
    """List parts, newest first."""
    from station.core.config import Site
    from station.operations import parts
    from station.store.parts import OUTCOMES, Search

    wanted = Search.as_entered(printable(text), since, until, [verdict] if verdict else OUTCOMES, printable(kind))
    found = parts.search(Site.load(folder), wanted, limit, after, only_marked=marked)
    if json:
        print_json({"parts": [_as_json(part, mark) for part, mark in found.parts], "next_after": found.last})
        return
    console().print("\n".join(_line(part, mark) for part, mark in found.parts) or "No part matches.")
    if found.last:
        console().print(f"For older ones: --after {found.last}")


@app.command()
def show(record: RecordArgument, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Show one record, and where its images lie."""
    from station.core.config import Site
    from station.operations import parts

    _report(parts.dossier(Site.load(folder), record), json)


@app.command()
def mark(
    record: RecordArgument,
    should_be: Annotated[Literal["accept", "reject", "rework"], typer.Option(help="The right verdict.")],
    folder: FolderArgument = Path(),
    kind: ClassOption = "",
    view: Annotated[str, typer.Option(help="The view that shows the defect, if there are several.")] = "",
    outlined: Annotated[bool, typer.Option("--outlined", help="What the station outlined is the defect.")] = False,
    json: JsonOption = False,
) -> None:
    """Mark a verdict as wrong. A bad part needs --class."""
    from station.core.config import Site
    from station.core.judgement import Verdict
    from station.operations import line, marking
    from station.store.marks import Mark

    truth = Mark(Verdict[should_be.upper()], kind, view, outlined)
    _report(marking.mark_wrong(Site.load(folder), line.command_line_actor(), record, truth), json)


@app.command()
def unmark(record: RecordArgument, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Take a mark back."""
    from station.core.config import Site
    from station.operations import line, marking

    _report(marking.unmark(Site.load(folder), line.command_line_actor(), record), json)


@app.command()
def export(
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    folder: FolderArgument = Path(),
    recipe: Annotated[str | None, typer.Option("--recipe", "-r", help="Needed if several have marks.")] = None,
    view: Annotated[str | None, typer.Option(help="Only this view's images.")] = None,
    json: JsonOption = False,
) -> None:
    """Write the images of wrong verdicts as Labelme files, for 'station teach'."""
    from station.core.config import Site
    from station.operations import export, line

    counts = export.to_folder(Site.load(folder), line.command_line_actor(), out, recipe, view).as_json()
    if json:
        print_json(counts)
        return
    console().print(printable("{out}: {good} good and {defective} defective images.".format(out=out, **counts)))
    if counts["to_outline"]:
        console().print(f"With a class and no outline: {counts['to_outline']}. Draw their defects in Labelme.")
    if counts["without_image"]:
        console().print(f"Marked parts with no image: {counts['without_image']}.")


def _report(dossier: "Dossier", json: bool) -> None:
    evidence = dossier.evidence
    if json:
        files = {view: str(file) for view, file in evidence.files.items()}
        print_json({**_as_json(dossier.part, dossier.mark), "evidence": evidence.fate, "images": files})
        return
    console().print(_line(dossier.part, dossier.mark))
    lines = [f"{view}: {file}" for view, file in evidence.files.items()]
    for line in lines or [f"images: {evidence.fate}" + (f" ({evidence.why})" if evidence.fate == "lost" else "")]:
        console().print(printable(f"    {line}"))


def _as_json(part: "StoredPart", mark: "Mark | None") -> dict[str, object]:
    return {**part.as_json(), "should_be": mark.as_json() if mark else None}


def _line(part: "StoredPart", mark: "Mark | None") -> str:
    from station.store.times import shown

    fault = part.offered_reason.slug if part.offered_reason.is_fault else ""
    wrong = f"[should be {mark.verdict.slug}{' ' * bool(mark.kind)}{mark.kind}]" if mark else ""
    cells = (part.id, shown(part.time), f"part {part.part_id}", part.serial, part.outcome, part.recipe, fault)
    return printable("  ".join(str(cell) for cell in (*cells, part.judged.detail, wrong) if cell))
