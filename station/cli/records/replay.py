"""The command `station replay`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from station.cli.records import parts
from station.cli.shared.options import (
    AfterOption,
    Device,
    FolderArgument,
    JsonOption,
    SinceOption,
    UntilOption,
    load_station,
)
from station.cli.shared.output import CHECK_FAILED, print_json, print_lines
from station.cli.shared.progress import progress_bars
from station.domain import InputError
from station.system import lower_process_priority

if TYPE_CHECKING:
    from station.domain import InspectionResult
    from station.quality import ChangedPart, ReplaySummary
    from station.recipe import LoadedRecipe


def replay(
    folder: FolderArgument = Path(),
    record: Annotated[
        int | None, Option(help="Only the part with this record number, from 'station records find'.")
    ] = None,
    text: parts.IdOption = "",
    since: SinceOption = "",
    until: UntilOption = "",
    verdict: parts.VerdictOption = None,
    kind: parts.ClassOption = "",
    marked: parts.MarkedOption = False,
    judged_by: Annotated[str, Option(help="Only parts that the recipe of this name inspected.")] = "",
    limit: Annotated[int, Option(min=1, max=10**8, help="The number of records to read, newest first.")] = 10_000,
    after: AfterOption = None,
    recipe: Annotated[
        str | None,
        Option("--recipe", "-r", help="Show which verdicts this recipe would change. Give a name or a file."),
    ] = None,
    device: Annotated[
        Device | None, Option(help="The runtime for the models.", show_default="as in the station file")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Inspect stored parts again, to check their verdicts or to try another recipe on them.

    Without --recipe, each part is inspected by its original recipe version, and must get exactly the same result.
    """
    lower_process_priority()
    import cv2

    from station.operations.parts import PagedSearch, stored_part_by_id
    from station.operations.production import read_line_status
    from station.operations.recipes import RecordReplay
    from station.recipe import RecipeLibrary, load_recipe

    context = load_station(folder)
    if record is not None and (text or since or until or verdict or kind or marked or judged_by or after is not None):
        raise InputError("--record names one part, so it cannot be used with another filter")
    candidate = (
        None if recipe is None else load_recipe(RecipeLibrary(context.folder, Path()).recipe(recipe), context.folder)
    )
    inference = context.config.inference.model_copy(update={"device": device} if device else {})
    pages = PagedSearch(context, parts.search_for(text, since, until, verdict, kind), limit, after, marked)
    chosen = (
        [stored_part_by_id(context, record)]
        if record is not None
        else (p for p in pages if judged_by in ("", p.recipe))
    )
    if beside_line := read_line_status(context) is not None:
        cv2.setNumThreads(1)
    with progress_bars() as progress:
        job = RecordReplay(context, inference, progress, beside_line)
        summary = job.through(candidate, chosen) if candidate else job.exactly(chosen)
    if json:
        candidate_json = candidate and {**candidate.as_json(), "recipe_version": candidate.version}
        print_json(
            {**summary.as_json(), "candidate": candidate_json, "device": inference.device, "next_after": pages.last}
        )
    else:
        older = [f"Older records were not read. To replay those, add --after {pages.last}"] if pages.last else []
        print_lines(*_result_lines(summary, candidate), *_coverage_lines(summary), *older)
    if not summary.passed:
        raise typer.Exit(CHECK_FAILED)


def _result_lines(summary: "ReplaySummary", candidate: "LoadedRecipe | None") -> Iterator[str]:
    replayed, changed = summary.moves.total(), summary.changed.total()
    if not replayed:
        yield "Nothing could be replayed." if summary.left_out else "Nothing was replayed: no part matches."
        return
    if candidate:
        yield f"{candidate.title}, version {candidate.version}, would change {changed:,} of {replayed:,} verdicts."
        yield f"Newly accepted: {summary.newly_accepted:,}."
    else:
        different = f" DIFFERENT: {changed:,}." if changed else ""
        yield f"Reproduced exactly: {replayed - changed:,} of {replayed:,}.{different}"
    yield from ("", f"{'From':8}{'To':8}{'Parts':>9}")
    yield from (f"{before:8}{after:8}{count:9,}" for before, after, count in summary.table)
    yield ""
    changes = summary.changes
    yield from (text for change in changes for text in _change_lines(change, exact=summary.exact))
    if changed > len(changes):
        yield f"{changed - len(changes):,} more are not listed. Narrow the search to see them."
    if summary.exact and changed:
        yield "The last digits of a score can differ with the runtime, the processor and the version of Station."


def _change_lines(change: "ChangedPart", *, exact: bool) -> Iterator[str]:
    def describe(result: "InspectionResult") -> str:
        score = "" if result.score is None else f"score {result.score!r}" if exact else f"score {result.score:.3f}"
        return ", ".join(filter(None, (result.reason.slug, score, result.detail)))

    difference = f"differs in {', '.join(change.differs)}" if exact else "{} to {}".format(*change.move)
    master = "  master" * (change.part.purpose == "master")
    yield f"{parts.part_heading(change.part)}{master}  {difference}"
    yield f"    stored:   {describe(change.part.result)}"
    yield f"    replayed: {describe(change.again)}"


def _coverage_lines(summary: "ReplaySummary") -> Iterator[str]:
    """Say which recipe versions the figures come from, and which parts they leave out."""
    from station.quality import NOT_REPLAYED_CAUSES

    yield from (f"Inspected by {name} {version}: {count:,}" for (name, version), count in summary.versions.items())
    yield from (f"Not replayed, {count:,}: {NOT_REPLAYED_CAUSES[cause]}." for cause, count in summary.left_out.items())
    if summary.overruled:
        yield (
            f"For {summary.overruled:,} of the replayed parts, the rework limit or a fault such as a missed deadline "
            "overruled the computed verdict. The replay compares only the computed verdicts."
        )
    if not summary.exact and summary.left_out["not_sampled"]:
        yield "Only a sample of the accepted parts has frames. In production, more accepts may change than these."
