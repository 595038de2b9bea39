"""`station recipe release`, `withdraw` and `remove-bad-part`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.prompt import Confirm, Prompt

from station.cli.shared.labelled_images import PartPatternOption, UnlabelledOption, load_labelled
from station.cli.shared.options import FolderArgument, JsonOption
from station.cli.shared.output import CHECK_FAILED, console, print_json, print_lines
from station.cli.shared.progress import progress_bars
from station.system.priority import lower_process_priority

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from station.datasets.scores.metrics import ErrorCount
    from station.quality.release.replay import ReplayedPart
    from station.quality.release.review import ReleaseReview

_MOST_LISTED = 10
_CHANGES = {
    "escape": "is accepted",
    "reject": "is no longer accepted",
    "refused": "is refused",
    "other": "turns between reject and rework",
}


def release(
    name: Annotated[str, typer.Argument(help="The recipe's name.")],
    folder: FolderArgument = Path(),
    images: Annotated[Path | None, typer.Option(help="Labelled images from this station's cameras.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Release nothing. A failure still counts.")] = False,
    reason: Annotated[str, typer.Option(help="Why to release even on thin evidence, for the audit trail.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask at a terminal.")] = False,
    escape_rate: Annotated[float, typer.Option(min=0.0001, max=0.5, help="The aim for defective parts.")] = 0.05,
    false_reject_rate: Annotated[float, typer.Option(min=0.0001, max=0.5, help="The aim for good parts.")] = 0.1,
    fit_appearance: Annotated[
        bool, typer.Option("--fit-appearance", help="Fit the appearance check again, on these good images.")
    ] = False,
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    json: JsonOption = False,
) -> None:
    """Replay labelled, known bad and stored parts through a recipe, find its drift limits, and release it here."""
    from station.config.station_file import StationContext
    from station.domain.errors import InputError
    from station.operations.production import line
    from station.operations.recipes import release as operations
    from station.quality.release.aims import ReleaseAims
    from station.store.audit.releases import is_released

    context, actor = StationContext.load(folder), line.command_line_actor()
    if not (escape_rate > 0 and false_reject_rate > 0):  # nan passes the options' own ranges
        raise InputError("--escape-rate and --false-reject-rate must be numbers")
    operations.require_valid_reason(reason)
    operations.load_release_candidate(context, name)
    if line.read_line_status(context):
        _give_way()
    samples = load_labelled(images, unlabelled, part_pattern).samples if images else ()
    aims = ReleaseAims(escape_rate=escape_rate, false_reject_rate=false_reject_rate)
    with progress_bars() as progress:
        review = operations.review_release(context, actor, name, samples, aims, progress, fit_again=fit_appearance)
    if not json:
        print_lines(*_lines(review))
    wanted = not dry_run and review.standing != "fails"
    if wanted and not (yes or json) and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        wanted, reason = _ask(review, reason)
    passes = review.standing == "sound" or (review.standing == "thin" and bool(reason.strip()))
    released = operations.approve_release(context, actor, name, review, reason) if wanted and passes else None
    in_use = bool(released and operations.apply_release_to_line(context, actor, released))
    if json:
        print_json(review.as_json() | {"released": bool(released), "in_use": in_use})
    else:
        print_lines(_outcome(review, released=bool(released), in_use=in_use), style="bold")
        if not released and is_released(context, review.loaded_recipe):
            print_lines("The earlier release of this version still holds.")
    if not passes:
        raise typer.Exit(CHECK_FAILED)


def withdraw(
    name: Annotated[str, typer.Argument(help="The recipe's name.")],
    reason: Annotated[str, typer.Option(help="Why, for the audit trail.")],
    folder: FolderArgument = Path(),
    version: Annotated[str | None, typer.Option(help="The first digits of a version, if not the current one.")] = None,
    json: JsonOption = False,
) -> None:
    """Withdraw a recipe's release. A line that runs it on real cameras is then no longer ready."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.operations.recipes import release as operations
    from station.store.audit.releases import valid_releases

    context = StationContext.load(folder)
    ended = operations.withdraw_release(context, line.command_line_actor(), name, reason, version)
    others = [each.version for each in valid_releases(context, name)]
    if json:
        print_json({"recipe": name, "version": ended.version, "released": False, "still_released": others})
        return
    print_lines(f"The release of {name}, version {ended.version}, is withdrawn.")
    if others:
        print_lines(f"These versions are still released: {', '.join(others)}")


def remove_bad_part(
    name: Annotated[str, typer.Argument(help="The recipe's name.")],
    part: Annotated[list[int], typer.Option(help="The known bad part's number, as the replay shows it. Repeatable.")],
    reason: Annotated[str, typer.Option(help="Why the part is not defective, for the audit trail.")],
    folder: FolderArgument = Path(),
    json: JsonOption = False,
) -> None:
    """Remove a part from a recipe's known bad parts, because its label was wrong or its defect is now allowed."""
    from station.config.station_file import StationContext
    from station.operations.production import line
    from station.operations.recipes import release as operations

    operations.remove_bad_parts(StationContext.load(folder), line.command_line_actor(), name, part, reason)
    if json:
        print_json({"recipe": name, "removed": part})
    else:
        print_lines("Removed. If a capture still holds the image, sort it as good or delete it before the next replay.")


def _give_way() -> None:
    import cv2

    cv2.setNumThreads(1)
    lower_process_priority(15)


def _ask(review: "ReleaseReview", reason: str) -> tuple[bool, str]:
    if review.standing == "thin" and not reason.strip():
        return True, Prompt.ask("To release on this thin evidence, give a reason (or nothing)", console=console())
    return Confirm.ask("Release it?", console=console(), default=False), reason


def _outcome(review: "ReleaseReview", *, released: bool, in_use: bool) -> str:
    if review.withdrawn:
        return "The evidence fails, so this version has lost its release. Real cameras can no longer run it."
    if not released:
        return {
            "fails": "Not released: the evidence fails.",
            "thin": "Not released. The evidence is thin: add parts, or release on it with --reason TEXT.",
            "sound": "Not released. The evidence is sound.",
        }[review.standing]
    done = "Released on thin evidence, as the audit trail says." if review.standing == "thin" else "Released."
    return f"{done} " + (
        "The line has taken it up." if in_use else f"Next: station recipe use {review.loaded_recipe.name}"
    )


def _lines(review: "ReleaseReview") -> "Iterator[str]":
    loaded_recipe, counts, time = review.loaded_recipe, review.counts, review.time_ms
    yield f"Recipe {loaded_recipe.title}, version {loaded_recipe.version}"
    yield f"Parts replayed: {counts['parts']:,}, of which {counts['stored']:,} are stored ones"
    yield f"Known bad parts from earlier releases: {counts['known_bad']:,}"
    yield f"No evidence of accuracy: {counts['trained_on']:,} trained on, {counts['unconfirmed']:,} unconfirmed"
    yield f"Escapes, of unseen physical parts: {_rate(review.escapes)}"
    yield f"False rejects, of unseen physical parts: {_rate(review.false_rejects)}"
    deadline_ms = loaded_recipe.recipe.deadline_ms
    yield f"Time: median {time['p50']:g} ms, 99% within {time['p99']:g} ms; deadline {deadline_ms} ms"
    yield from [review.damage.as_text()] if review.damage else ()
    yield from _listed("Wrong verdicts", review.wrong)
    if counts["stored"]:
        yield from _listed("Verdicts that differ from the record", review.changed_from_record)
    if review.previous:
        yield from _listed(
            f"Verdicts that differ from the version in use, {review.previous}", review.changed_from_release
        )
    yield from _drift_lines(review)
    yield ""
    yield from (f"{finding.weight}: {finding.detail}" for finding in review.findings)


def _rate(mistakes: "ErrorCount") -> str:
    parts = mistakes.parts
    return f"{parts}; under {parts.bound:.1%} with 95% confidence" if parts.count < parts.total else str(parts)


def _listed(title: str, parts: "Sequence[ReplayedPart]") -> "Iterator[str]":
    yield ""
    yield f"{title}: {len(parts):,}"
    for part in parts[:_MOST_LISTED]:
        source, result = part.source, part.result
        earlier = (("recorded", source.recorded), ("released", part.before))
        facts = [{True: "good", False: "defective", None: "unconfirmed"}[source.good]]
        facts += [f"{when} {verdict.slug}" for when, verdict in earlier if verdict]
        yield f"  {source.name} ({', '.join(facts)}): {result.verdict.slug} {result.detail}".rstrip()
    if len(parts) > _MOST_LISTED:
        yield f"  and {len(parts) - _MOST_LISTED:,} more, which --json lists"


def _drift_lines(review: "ReleaseReview") -> "Iterator[str]":
    yield from ("", "Verdicts hold up to") if review.margins else ()
    for margin in review.margins:
        perturbation = margin.perturbation
        then = (
            f"at {margin.changed_at:g}, {margin.part} {_CHANGES[margin.change]}" if margin.change else "the most tried"
        )
        aside = f"; {margin.set_aside} at a threshold set aside" if margin.set_aside else ""
        yield f"  {perturbation.name} by {margin.held:g} {perturbation.unit}: {then}{aside}"
    yield from ("", "Drift limits") if review.limits else ()
    for limit in review.limits:
        sides = [f"{side} {end:.4g}" for side, end in (("under", limit.low), ("over", limit.high)) if end is not None]
        stops = f"stops {' or '.join(sides)}" if sides else "not watched"
        yield f"  {limit.view}/{limit.region} {limit.measure} is {limit.nominal:.4g}; {stops}"
