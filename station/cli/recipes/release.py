"""The commands `station recipe release`, `withdraw` and `remove-bad-part`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.prompt import Confirm, Prompt
from typer import Argument, Option

from station.cli.shared.labelled_images import PartPatternOption, UnlabelledOption, load_labelled
from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import CHECK_FAILED, console, is_interactive, print_json, print_lines, print_result
from station.cli.shared.progress import progress_bars
from station.domain import InputError
from station.system import lower_process_priority

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from station.datasets.scores import ErrorCount
    from station.quality.release import ReleaseReview, ReplayedPart

_MAX_LISTED = 10
_WEIGHTS = {"fails": "fails", "thin": "insufficient", "note": "note"}
_CHANGES = {
    "escape": "is accepted",
    "reject": "is no longer accepted",
    "refused": "fails an image check",
    "other": "changes between reject and rework",
}


def release(
    name: Annotated[str, Argument(help="The recipe's name.")],
    folder: FolderArgument = Path(),
    images: Annotated[Path | None, Option(help="A folder of labelled images from this station's cameras.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only test. A version that fails still loses its release.")
    ] = False,
    reason: Annotated[str, Option(help="Your reason to release on insufficient evidence, for the audit trail.")] = "",
    yes: Annotated[bool, Option("--yes", help="Release without asking for confirmation.")] = False,
    escape_rate: Annotated[
        float, Option(min=0.0001, max=0.5, help="The share of defective parts that may be accepted.")
    ] = 0.05,
    false_reject_rate: Annotated[
        float, Option(min=0.0001, max=0.5, help="The share of good parts that may be rejected or sent to rework.")
    ] = 0.1,
    fit_appearance: Annotated[
        bool, Option("--fit-appearance", help="Fit the appearance check again, on the good images.")
    ] = False,
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    json: JsonOption = False,
) -> None:
    """Test a recipe on this station's images, find its drift limits, and release it for production.

    The test uses the labelled images, the known bad parts of earlier releases, and the stored parts.

    The exit code is 1 if the evidence does not allow a release.
    """
    from station.operations.production import read_line_status
    from station.operations.recipes import (
        apply_release_to_line,
        approve_release,
        load_release_candidate,
        require_valid_reason,
        review_release,
    )
    from station.quality.release import ReleaseAims
    from station.store.audit import is_released

    context, actor = load_station(folder), current_actor()
    if not (escape_rate > 0 and false_reject_rate > 0):  # NaN passes the range check of the options
        raise InputError("--escape-rate and --false-reject-rate must be numbers")
    require_valid_reason(reason)
    load_release_candidate(context, name)
    if read_line_status(context):
        _yield_cpu_to_line()
    samples = load_labelled(images, unlabelled, part_pattern).samples if images else ()
    aims = ReleaseAims(escape_rate=escape_rate, false_reject_rate=false_reject_rate)
    with progress_bars() as progress:
        review = review_release(context, actor, name, samples, aims, progress, fit_again=fit_appearance)
    if not json:
        print_lines(*_lines(review))
    should_release = not dry_run and review.grade != "fails"
    if should_release and not (yes or json) and is_interactive():
        should_release, reason = _ask(review, reason)
    passes = review.grade == "sound" or (review.grade == "thin" and bool(reason.strip()))
    released = approve_release(context, actor, name, review, reason) if should_release and passes else None
    in_use = bool(released and apply_release_to_line(context, actor, released))
    if json:
        print_json(review.as_json() | {"released": bool(released), "in_use": in_use})
    else:
        print_lines(_outcome(review, released=bool(released), in_use=in_use), style="bold")
        if not released and is_released(context, review.loaded_recipe):
            print_lines("The earlier release of this version is still valid.")
    if not passes:
        raise typer.Exit(CHECK_FAILED)


def withdraw(
    name: Annotated[str, Argument(help="The recipe's name.")],
    reason: Annotated[str, Option(help="Your reason, for the audit trail.")],
    folder: FolderArgument = Path(),
    version: Annotated[
        str | None, Option(help="The first digits of the version.", show_default="the current version")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Withdraw the release of a recipe. A line that runs it on real cameras is then no longer ready."""

    from station.operations.recipes import withdraw_release
    from station.store.audit import valid_releases

    context = load_station(folder)
    withdrawn = withdraw_release(context, current_actor(), name, reason, version)
    others = [each.version for each in valid_releases(context, name)]
    if json:
        print_json({"recipe": name, "version": withdrawn.version, "released": False, "still_released": others})
        return
    print_lines(f"The release of {name}, version {withdrawn.version}, is withdrawn.")
    if others:
        print_lines(f"These versions are still released: {', '.join(others)}")


def remove_bad_part(
    name: Annotated[str, Argument(help="The recipe's name.")],
    part: Annotated[list[int], Option(help="The number of the known bad part, as 'release' shows it. Repeatable.")],
    reason: Annotated[str, Option(help="Why the part is not defective, for the audit trail.")],
    folder: FolderArgument = Path(),
    json: JsonOption = False,
) -> None:
    """Remove a part from a recipe's known bad parts, so that later releases no longer test it.

    Do this only if the part's label was wrong, or if its defect is now allowed.
    """

    from station.operations.recipes import remove_bad_parts

    remove_bad_parts(load_station(folder), current_actor(), name, part, reason)
    text = "Removed. If a capture still holds the image, sort it as good or delete it before the next replay."
    print_result(json, {"recipe": name, "removed": part}, text)


def _yield_cpu_to_line() -> None:
    """Leave the CPU to the line that runs on this PC."""
    import cv2

    cv2.setNumThreads(1)
    lower_process_priority(15)


def _ask(review: "ReleaseReview", reason: str) -> tuple[bool, str]:
    if review.grade == "thin" and not reason.strip():
        return True, Prompt.ask("The evidence is insufficient. To release anyway, give a reason", console=console())
    return Confirm.ask("Release it?", console=console(), default=False), reason


def _outcome(review: "ReleaseReview", *, released: bool, in_use: bool) -> str:
    if review.withdrawn:
        return "This version failed the test, so it has lost its release. Real cameras can no longer run it."
    if not released:
        return {
            "fails": "Not released, because this version failed the test.",
            "thin": "Not released. The evidence is insufficient. Add parts, or release anyway with --reason TEXT.",
            "sound": "Not released. The evidence is sufficient.",
        }[review.grade]
    done = "Released on insufficient evidence." if review.grade == "thin" else "Released."
    return f"{done} " + ("The line is using it." if in_use else f"Next: station recipe use {review.loaded_recipe.name}")


def _lines(review: "ReleaseReview") -> "Iterator[str]":
    loaded_recipe, counts, time = review.loaded_recipe, review.counts, review.time_ms
    yield f"Recipe {loaded_recipe.title}, version {loaded_recipe.version}"
    yield f"Parts replayed: {counts['parts']:,}, of which {counts['stored']:,} are stored ones"
    yield f"Known bad parts from earlier releases: {counts['known_bad']:,}"
    yield f"Not counted as evidence: {counts['trained_on']:,} used in training, {counts['unconfirmed']:,} unconfirmed"
    yield f"Escapes, among parts not used in training: {_rate(review.escapes)}"
    yield f"False rejects, among parts not used in training: {_rate(review.false_rejects)}"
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
    yield from (f"{_WEIGHTS[finding.weight]}: {finding.detail}" for finding in review.findings)


def _rate(errors: "ErrorCount") -> str:
    parts = errors.parts
    return f"{parts}; under {parts.bound:.1%} with 95% confidence" if parts.count < parts.total else str(parts)


def _listed(title: str, parts: "Sequence[ReplayedPart]") -> "Iterator[str]":
    yield ""
    yield f"{title}: {len(parts):,}"
    for part in parts[:_MAX_LISTED]:
        source, result = part.source, part.result
        earlier = (("recorded", source.recorded), ("released", part.before))
        facts = [{True: "good", False: "defective", None: "unconfirmed"}[source.good]]
        facts += [f"{when} {verdict.slug}" for when, verdict in earlier if verdict]
        yield f"  {source.name} ({', '.join(facts)}): {result.verdict.slug} {result.detail}".rstrip()
    if len(parts) > _MAX_LISTED:
        yield f"  and {len(parts) - _MAX_LISTED:,} more, which --json lists"


def _drift_lines(review: "ReleaseReview") -> "Iterator[str]":
    yield from ("", "No verdict changes when the images are") if review.margins else ()
    for margin in review.margins:
        perturbation = margin.perturbation
        then = (
            f"at {margin.changed_at:g}, {margin.part} {_CHANGES[margin.change]}"
            if margin.change
            else "more was not tried"
        )
        aside = f"; {margin.set_aside} borderline parts are left out" if margin.set_aside else ""
        yield f"  {perturbation.name} by {margin.held:g} {perturbation.unit}: {then}{aside}"
    yield from ("", "Drift limits") if review.limits else ()
    for limit in review.limits:
        sides = [f"{side} {end:.4g}" for side, end in (("under", limit.low), ("over", limit.high)) if end is not None]
        stops = f"the line stops {' or '.join(sides)}" if sides else "not watched"
        yield f"  {limit.view}/{limit.region} {limit.measure} is {limit.nominal:.4g}; {stops}"
