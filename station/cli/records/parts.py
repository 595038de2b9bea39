"""The commands of `station records`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from station.cli.shared.options import (
    AfterOption,
    FolderArgument,
    JsonOption,
    LimitOption,
    SinceOption,
    UntilOption,
    current_actor,
    load_station,
)
from station.cli.shared.output import console, print_json, print_lines, print_result, printable
from station.domain import InputError

if TYPE_CHECKING:
    from station.config import StationContext
    from station.operations.parts import PartDetails
    from station.store.audit import VerdictMark
    from station.store.records import PartSearch, StoredPart

app = typer.Typer(
    name="records", no_args_is_help=True, help="Find and show inspected parts, and mark and export wrong verdicts."
)

RecordArgument = Annotated[int, Argument(help="The record number, from 'station records find'.")]
ClassOption = Annotated[str, Option("--class", help="Only parts in which a defect of this class was found.")]
IdOption = Annotated[str, Option("--id", help="Only parts with exactly this part ID or serial number.")]
VerdictOption = Annotated[
    Literal["accept", "reject", "rework", "fault", "empty", "master", "capture"] | None,
    Option(help="Only parts with this verdict, or only station faults, empty nests, master parts or captured parts."),
]
MarkedOption = Annotated[bool, Option("--marked", help="Only parts whose verdict is marked as wrong.")]
PartArgument = Annotated[str, Argument(help="The record number. With --id, a part ID or a serial number instead.")]
ByIdOption = Annotated[bool, Option("--id", help="PART is a part ID or a serial number. Use its newest record.")]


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
    csv: Annotated[
        Path | None, Option(help="Write all parts that match to this CSV file, with their measurements and codes.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Search the records, and list the parts that match, newest first."""
    from station.operations.parts import marked_part_as_json, parts_csv, search_parts
    from station.store.records import deleted_records_hint, records_complete_since
    from station.system import stored_time

    search, context = search_for(text, since, until, verdict, kind), load_station(folder)
    if csv:
        table = parts_csv(context, search, only_marked=marked)
        with csv.open("w", encoding="utf-8", newline="") as file:
            file.writelines(table)
        if not json:
            print_lines(f"The parts are in {csv}.")
            return
    found = search_parts(context, search, limit, after, only_marked=marked)
    if json:
        listed = [marked_part_as_json(part, mark) for part, mark in found.parts]
        oldest = records_complete_since(context)
        print_json({"parts": listed, "next_after": found.last, "kept_since": oldest and stored_time(oldest)})
        return
    lines = [_summary_line(part, mark) for part, mark in found.parts]
    print_lines(*lines or [f"No part matches{deleted_records_hint(context)}."])
    if found.last:
        console().print(f"To see older parts, add --after {found.last}")


@app.command()
def show(
    part: PartArgument, folder: FolderArgument = Path(), by_id: ByIdOption = False, json: JsonOption = False
) -> None:
    """Show one part: its defects, measurements and codes, what decided, the recipe version, and its image files."""
    from station.operations.parts import part_details

    context = load_station(folder)
    record, *earlier = _records_of(context, part, by_id=by_id)
    _print_details(context, part_details(context, record), json, earlier)


@app.command()
def save(
    part: PartArgument,
    out: Annotated[Path, Argument(help="A new or empty folder for the copy.")],
    folder: FolderArgument = Path(),
    by_id: ByIdOption = False,
    json: JsonOption = False,
) -> None:
    """Copy one part to a folder: its images, its record, and the recipe, models and calibrations that were used."""
    from station.operations.parts import package_part_to_folder

    context = load_station(folder)
    record, *earlier = _records_of(context, part, by_id=by_id)
    saved = package_part_to_folder(context, record, out)
    contents = {"recipe": saved.recipe, "files": list(saved.files), "commands": saved.commands}
    lines = [f"Record {record} is in {out}. {saved.advice}", *saved.commands, *_earlier_lines(earlier)]
    print_result(json, {"id": record, "folder": str(out), **contents, "earlier": earlier}, *lines)


@app.command()
def mark(
    record: RecordArgument,
    should_be: Annotated[
        Literal["accept", "reject", "rework"], Option(help="The verdict that the part should have got.")
    ],
    folder: FolderArgument = Path(),
    kind: Annotated[str, Option("--class", help="The class of the defect. A bad part needs it.")] = "",
    view: Annotated[str, Option(help="The view that shows the defect, if the recipe has several.")] = "",
    outlined: Annotated[bool, Option("--outlined", help="The outlines that the station drew show the defect.")] = False,
    json: JsonOption = False,
) -> None:
    """Mark a part's verdict as wrong. A release then tests the part again, and 'export' writes its images."""
    from station.domain import Verdict
    from station.operations.parts import mark_wrong
    from station.store.audit import VerdictMark

    correction = VerdictMark(Verdict[should_be.upper()], kind, view, outlined)
    context = load_station(folder)
    _print_details(context, mark_wrong(context, current_actor(), record, correction), json)


@app.command()
def unmark(record: RecordArgument, folder: FolderArgument = Path(), json: JsonOption = False) -> None:
    """Remove the mark from a verdict that was marked as wrong."""
    from station.operations.parts import undo_mark

    context = load_station(folder)
    _print_details(context, undo_mark(context, current_actor(), record), json)


@app.command()
def export(
    out: Annotated[Path, Argument(help="A new or empty folder for the images.")],
    folder: FolderArgument = Path(),
    recipe: Annotated[
        str | None, Option("--recipe", "-r", help="The recipe whose parts to export, if several have marked parts.")
    ] = None,
    view: Annotated[str | None, Option(help="Export only the images of this view.")] = None,
    json: JsonOption = False,
) -> None:
    """Write the images of the marked parts with Labelme label files, for use in another program."""
    from station.operations.parts import export_marked_to_folder

    counts = export_marked_to_folder(load_station(folder), current_actor(), out, recipe, view).as_json()
    if json:
        print_json(counts)
        return
    print_lines("{out}: {good} good and {defective} defective images.".format(out=out, **counts))
    if counts["to_outline"]:
        console().print(f"Images with a class but no outline: {counts['to_outline']}. Draw their defects in Labelme.")
    if counts["without_image"]:
        console().print(f"Marked parts with no image: {counts['without_image']}.")


def search_for(text: str, since: str, until: str, verdict: VerdictOption, kind: str) -> "PartSearch":
    from station.store.records import PART_OUTCOMES, PartSearch

    outcomes = [verdict] if verdict else PART_OUTCOMES
    return PartSearch.as_entered(_searchable(text), since, until, outcomes, printable(kind))


def part_heading(part: "StoredPart") -> str:
    from station.system import display_time

    position = f"position {part.position.name}" if part.position else ""
    cells = str(part.id), display_time(part.time), f"part {part.part_id}", position, part.serial
    return "  ".join(filter(None, cells))


def _searchable(text: str) -> str:
    """Escapes only the bytes that are not UTF-8. A serial from a code may have control characters."""
    return text.encode(errors="backslashreplace").decode()


def _records_of(context: "StationContext", text: str, *, by_id: bool) -> list[int]:
    """Give the numbers of the records that the argument means, newest first."""
    from station.operations.parts import records_of_part, stored_part_by_id

    if by_id:
        return [part.id for part in records_of_part(context, _searchable(text))]
    if not (text.isdecimal() and len(text) < 100):
        raise InputError(f"{text[:100]!r} is not a record number. For a part ID or serial, put --id before it")
    try:
        return [stored_part_by_id(context, int(text)).id]
    except InputError as error:
        raise InputError(f"{error}\nFor a part ID or serial, put --id before it") from error


def _print_details(context: "StationContext", details: "PartDetails", json: bool, earlier: Sequence[int] = ()) -> None:
    if json:
        files = {view: str(file) for view, file in details.stored_images.files.items()}
        compressed = {view: str(file) for view, file in details.stored_images.compressed.items()}
        print_json({**details.as_json(), "images": files, "compressed_images": compressed, "earlier": list(earlier)})
        return
    from station.cli.records.part_details import detail_lines

    lines = [f"    {text}" for text in detail_lines(context, details)]
    print_lines(_summary_line(details.part, details.mark), *lines, *_earlier_lines(earlier))


def _earlier_lines(records: Sequence[int]) -> list[str]:
    return [f"Earlier records of this ID include {', '.join(map(str, records))}."] if records else []


def _summary_line(part: "StoredPart", mark: "VerdictMark | None") -> str:
    fault = part.reason.slug if part.reason.is_fault else ""
    unconfirmed = "" if part.confirmed or part.plc_refusal else " (unconfirmed)"
    wrong = f"[should be {mark.verdict.slug}{' ' * bool(mark.kind)}{mark.kind}]" if mark else ""
    return "  ".join(
        filter(None, (part_heading(part), part.outcome + unconfirmed, part.recipe, fault, part.result.detail, wrong))
    )
