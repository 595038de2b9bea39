"""`station replay`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.records import parts
from station.cli.shared.options import AfterOption, Device, FolderArgument, JsonOption, SinceOption
from station.cli.shared.output import CHECK_FAILED, print_json, print_lines
from station.cli.shared.progress import progress_bars
from station.domain.errors import InputError
from station.system.priority import lower_process_priority

if TYPE_CHECKING:
    from station.domain.result import InspectionResult
    from station.quality.replay_summary import ChangedPart, ReplaySummary
    from station.recipe.loading import LoadedRecipe


def replay(
    folder: FolderArgument = Path(),
    record: Annotated[int | None, typer.Option(help="One record's number, from 'station records find'.")] = None,
    text: parts.IdOption = "",
    since: SinceOption = "",
    until: parts.UntilOption = "",
    verdict: parts.VerdictOption = None,
    kind: parts.ClassOption = "",
    marked: parts.MarkedOption = False,
    judged_by: Annotated[str, typer.Option(help="Only the parts that the recipe of this name judged.")] = "",
    limit: Annotated[
        int, typer.Option(min=1, max=10**8, help="How many records to go through, newest first.")
    ] = 10_000,
    after: AfterOption = None,
    recipe: Annotated[
        str | None, typer.Option("--recipe", "-r", help="Show what this recipe would change: a name, or a file.")
    ] = None,
    device: Annotated[Device | None, typer.Option(help="Where the models run, if not as in the station file.")] = None,
    json: JsonOption = False,
) -> None:
    """Judge stored parts again: prove that their verdicts are reproduced, or see what another recipe would change."""
    lower_process_priority()
    import cv2

    from station.config.station_file import StationContext
    from station.operations.parts.lookup import PagedSearch, stored_part_by_id
    from station.operations.production import line
    from station.operations.recipes.replay import RecordReplay
    from station.recipe.library import RecipeLibrary
    from station.recipe.loading import load_recipe

    context = StationContext.load(folder)
    if record is not None and (text or since or until or verdict or kind or marked or judged_by or after is not None):
        raise InputError("--record names one part, so it takes no other filter")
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
    if beside_line := line.read_line_status(context) is not None:
        cv2.setNumThreads(1)
    with progress_bars() as progress:
        job = RecordReplay(context, inference, progress, beside_line)
        tally = job.through(candidate, chosen) if candidate else job.exactly(chosen)
    if json:
        tried = candidate and {**candidate.as_json(), "recipe_version": candidate.version}
        print_json({**tally.as_json(), "candidate": tried, "device": inference.device, "next_after": pages.last})
    else:
        older = [f"Older records were not looked at. For those: --after {pages.last}"] if pages.last else []
        print_lines(*_findings(tally, candidate), *_reach(tally), *older)
    if not tally.passed:
        raise typer.Exit(CHECK_FAILED)


def _findings(tally: "ReplaySummary", candidate: "LoadedRecipe | None") -> Iterator[str]:
    replayed, changed = tally.moves.total(), tally.changed.total()
    if not replayed:
        yield "Nothing could be replayed." if tally.left_out else "Nothing was replayed: no part matches."
        return
    if candidate:
        yield f"{candidate.title}, version {candidate.version}, would change {changed:,} of {replayed:,} verdicts."
        yield f"Newly accepted: {tally.newly_accepted:,}."
    else:
        different = f" DIFFERENT: {changed:,}." if changed else ""
        yield f"Reproduced exactly: {replayed - changed:,} of {replayed:,}.{different}"
    yield from ("", f"{'From':8}{'To':8}{'Parts':>9}")
    yield from (f"{before:8}{after:8}{count:9,}" for before, after, count in tally.table)
    yield ""
    changes = tally.changes
    yield from (text for change in changes for text in _change(change, exact=tally.exact))
    if changed > len(changes):
        yield f"{changed - len(changes):,} more are not listed; narrow the search to see them."
    if tally.exact and changed:
        yield "A score's last digits can follow the device, the processor and the release; see docs/replay.md."


def _change(change: "ChangedPart", *, exact: bool) -> Iterator[str]:
    def grounds(result: "InspectionResult") -> str:
        score = "" if result.score is None else f"score {result.score!r}" if exact else f"score {result.score:.3f}"
        return ", ".join(filter(None, (result.reason.slug, score, result.detail)))

    what = f"differs in {', '.join(change.differs)}" if exact else "{} to {}".format(*change.move)
    master = "  master" * (change.part.purpose == "master")
    yield f"{parts.named(change.part)}{master}  {what}"
    yield f"    stored:   {grounds(change.part.result)}"
    yield f"    replayed: {grounds(change.again)}"


def _reach(tally: "ReplaySummary") -> Iterator[str]:
    """What the figures stand on, and what they leave out."""
    from station.quality.replay_summary import NOT_REPLAYED_CAUSES

    yield from (f"Judged by {name} {version}: {count:,}" for (name, version), count in tally.versions.items())
    yield from (f"Not replayed, {count:,}: {NOT_REPLAYED_CAUSES[cause]}." for cause, count in tally.left_out.items())
    if tally.overruled:
        yield (
            f"Of those replayed, {tally.overruled:,} did not get what their frames earned, for the rework cap or a "
            "fault such as a deadline. What they earned is compared; what overruled it cannot be replayed."
        )
    if not tally.exact and tally.left_out["not_sampled"]:
        yield "Accepts are only a sample, so these counts are not production's rates: more accepts may change."
