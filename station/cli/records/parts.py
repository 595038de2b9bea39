"""`station records`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from station.cli.shared.options import AfterOption, FolderArgument, JsonOption, LimitOption, SinceOption
from station.cli.shared.output import console, print_json, print_lines, printable
from station.domain.errors import InputError

if TYPE_CHECKING:
    from station.config.station_file import StationContext
    from station.operations.parts.lookup import PartDetails
    from station.store.audit.marks import VerdictMark
    from station.store.records.search import PartSearch
    from station.store.records.stored_parts import StoredPart

app = typer.Typer(
    name="records", help="The parts that were inspected, and verdicts that were wrong.", no_args_is_help=True
)

RecordArgument = Annotated[int, typer.Argument(help="The record's number, from 'station records find'.")]
ClassOption = Annotated[str, typer.Option("--class", help="A defect's class.")]
IdOption = Annotated[str, typer.Option("--id", help="A whole part ID or serial.")]
UntilOption = Annotated[str, typer.Option(help="Before this local time.")]
VerdictOption = Literal["accept", "reject", "rework", "fault", "master", "capture"] | None
MarkedOption = Annotated[bool, typer.Option("--marked", help="Only verdicts that are marked as wrong.")]
PartArgument = Annotated[str, typer.Argument(help="The record's number or, after --id, a part ID or serial.")]
ByIdOption = Annotated[bool, typer.Option("--id", help="Take the newest record of this part ID or serial.")]


@app.command()
def find(
    folder: FolderArgument = Path(),
    text: IdOption = "",
    since: SinceOption = "",
    until: UntilOption = "",
    verdict: VerdictOption = None,
    kind: ClassOption = "",
    marked: MarkedOption = False,
    limit: LimitOption = 50,
    after: AfterOption = None,
    json: JsonOption = False,
) -> None:
    """List parts, newest first."""
    from station.config.station_file import StationContext
    from station.operations.parts.lookup import marked_part_as_json, search_parts
    from station.store.records.deletion import deleted_records_hint, records_complete_since
    from station.system.timestamps import stored_time

    wanted = search_for(text, since, until, verdict, kind)
    found = search_parts(context := StationContext.load(folder), wanted, limit, after, only_marked=marked)
    if json:
        listed, oldest = (
            [marked_part_as_json(part, mark) for part, mark in found.parts],
            records_complete_since(context),
        )
        print_json({"parts": listed, "next_after": found.last, "kept_since": oldest and stored_time(oldest)})
        return
    console().print(
        "\n".join(_line(part, mark) for part, mark in found.parts) or f"No part matches{deleted_records_hint(context)}."
    )
    if found.last:
        console().print(f"For older ones: --after {found.last}")


@app.command()
def show(
    part: PartArgument, folder: FolderArgument = Path(), by_id: ByIdOption = False, json: JsonOption = False
) -> None:
    """Show a part: what was found, which rule decided, the product that judged it, and where its images lie."""
    from station.config.station_file import StationContext
    from station.operations.parts.lookup import part_details

    context = StationContext.load(folder)
    record, *earlier = _records_of(context, part, by_id=by_id)
    _report(context, part_details(context, record), json, earlier)


@app.command()
def save(
    part: PartArgument,
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    folder: FolderArgument = Path(),
    by_id: ByIdOption = False,
    json: JsonOption = False,
) -> None:
    """Write a part's frames, its record, and the very recipe, models and calibrations that judged it, to a folder."""
    from station.config.station_file import StationContext
    from station.operations.parts.part_package import package_part_to_folder

    context = StationContext.load(folder)
    record, *earlier = _records_of(context, part, by_id=by_id)
    saved = package_part_to_folder(context, record, out)
    if json:
        contents = {"recipe": saved.recipe, "files": list(saved.files), "commands": saved.commands}
        print_json({"id": record, "folder": str(out), **contents, "earlier": earlier})
        return
    lines = [f"Record {record} is in {out}. {saved.advice}", *saved.commands, *_earlier(earlier)]
    print_lines(*lines)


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
    from station.config.station_file import StationContext
    from station.domain.result import Verdict
    from station.operations.parts.marking import mark_wrong
    from station.operations.production import line
    from station.store.audit.marks import VerdictMark

    truth = VerdictMark(Verdict[should_be.upper()], kind, view, outlined)
    context = StationContext.load(folder)
    _report(context, mark_wrong(context, line.command_line_actor(), record, truth), json)


@app.command()
def unmark(record: RecordArgument, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Take a mark back."""
    from station.config.station_file import StationContext
    from station.operations.parts.marking import undo_mark
    from station.operations.production import line

    context = StationContext.load(folder)
    _report(context, undo_mark(context, line.command_line_actor(), record), json)


@app.command()
def export(
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    folder: FolderArgument = Path(),
    recipe: Annotated[str | None, typer.Option("--recipe", "-r", help="Needed if several have marks.")] = None,
    view: Annotated[str | None, typer.Option(help="Only this view's images.")] = None,
    json: JsonOption = False,
) -> None:
    """Write the images of wrong verdicts as Labelme files, for 'station teach'."""
    from station.config.station_file import StationContext
    from station.operations.parts.export import export_marked_to_folder
    from station.operations.production import line

    counts = export_marked_to_folder(
        StationContext.load(folder), line.command_line_actor(), out, recipe, view
    ).as_json()
    if json:
        print_json(counts)
        return
    print_lines("{out}: {good} good and {defective} defective images.".format(out=out, **counts))
    if counts["to_outline"]:
        console().print(f"With a class and no outline: {counts['to_outline']}. Draw their defects in Labelme.")
    if counts["without_image"]:
        console().print(f"Marked parts with no image: {counts['without_image']}.")


def search_for(text: str, since: str, until: str, verdict: VerdictOption, kind: str) -> "PartSearch":
    from station.store.records.search import PartSearch
    from station.store.records.stored_parts import PART_OUTCOMES

    return PartSearch.as_entered(
        printable(text), since, until, [verdict] if verdict else PART_OUTCOMES, printable(kind)
    )


def named(part: "StoredPart") -> str:
    from station.system.timestamps import display_time

    return "  ".join(filter(None, (str(part.id), display_time(part.time), f"part {part.part_id}", part.serial)))


def _records_of(context: "StationContext", text: str, *, by_id: bool) -> list[int]:
    """Newest first."""
    from station.operations.parts.lookup import records_of_part, stored_part_by_id

    if by_id:
        return [part.id for part in records_of_part(context, printable(text))]
    if not (text.isdecimal() and len(text) < 100):
        raise InputError(f"{text[:100]!r} is not a record's number; for a part ID or serial, put --id before it")
    try:
        return [stored_part_by_id(context, int(text)).id]
    except InputError as error:
        raise InputError(f"{error}\nFor a part ID or serial, put --id before it") from error


def _report(context: "StationContext", dossier: "PartDetails", json: bool, earlier: Sequence[int] = ()) -> None:
    if json:
        files = {view: str(file) for view, file in dossier.stored_images.files.items()}
        compressed = {view: str(file) for view, file in dossier.stored_images.compressed.items()}
        print_json({**dossier.as_json(), "images": files, "compressed_images": compressed, "earlier": list(earlier)})
        return
    from station.cli.records.part_details import dossier_lines

    lines = [f"    {text}" for text in dossier_lines(context, dossier)]
    print_lines(_line(dossier.part, dossier.mark), *lines, *_earlier(earlier))


def _earlier(records: Sequence[int]) -> list[str]:
    return [f"Earlier records of this ID include {', '.join(map(str, records))}."] if records else []


def _line(part: "StoredPart", mark: "VerdictMark | None") -> str:
    fault = part.reason.slug if part.reason.is_fault else ""
    doubt = "" if part.confirmed or part.plc_refusal else " (unconfirmed)"
    wrong = f"[should be {mark.verdict.slug}{' ' * bool(mark.kind)}{mark.kind}]" if mark else ""
    return printable(
        "  ".join(filter(None, (named(part), part.outcome + doubt, part.recipe, fault, part.result.detail, wrong)))
    )
