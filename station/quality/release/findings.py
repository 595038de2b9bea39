"""What speaks against releasing a candidate, and how strongly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from station.datasets.scores.confidence_bounds import parts_needed
from station.datasets.training_digests import read_training_digests
from station.domain.reasons import Reason
from station.quality.appearance.statistics import FIT_FOLDS
from station.quality.release.aims import ReleaseAims, escapes_among, false_rejects_among

if TYPE_CHECKING:
    from station.quality.release.review import ReleaseReview
    from station.store.audit.failed_reviews import FailedReview

FIT_AGAIN = "fit the appearance check again, with --fit-appearance or on the Release screen"
LEFT_OUT_CAUSES = {
    "rendered": "rendered images, which say nothing about real cameras",
    "simulated": "parts from a simulated camera",
    "other_camera": "parts from a camera that has been replaced",
    "other_product": "parts that seem to be of another product",
    "other_size": "images of another size than the camera's",
    "other_settings": "parts stored with another exposure, light or views",
    "incomplete": "images of parts that lack exactly one for each view",
    "no_image": "accepted parts that are marked as bad, but have no image",
    "unreadable": "parts whose files could not be read",
}


@dataclass(frozen=True)
class ReleaseFinding:
    """One that `fails` cannot be released, and a `thin` one only with a reason. The page has words for each `code`."""

    weight: Literal["fails", "thin", "note"]
    code: str
    detail: str


def findings_of(review: "ReleaseReview") -> list[ReleaseFinding]:
    """The weightiest first."""
    found = [*_known_bad(review), *_accuracy(review), *_appearance(review)]
    found += [*_provenance(review), *_time(review), *_drift(review)]
    found += _failed_before(review, {finding.weight for finding in found})
    return sorted(found, key=lambda finding: ("fails", "thin", "note").index(finding.weight))


def _known_bad(review: "ReleaseReview") -> Iterator[ReleaseFinding]:
    if new := [part.source.name for part in review.known if part.is_new_escape]:
        detail = (
            f"defective parts that were stopped before and are now accepted: {len(new):,} ({_some_of(new)}). "
            "Correct the recipe. If such a part is good, undo its mark, sort its image again, "
            "or remove a known bad part with 'station recipe remove-bad-part'"
        )
        yield ReleaseFinding("fails", "new_escapes", detail)
    if missing := review.missing:
        detail = f"known bad parts that lack a readable image for each view: {len(missing):,} ({_some_of(missing)})"
        yield ReleaseFinding("thin", "known_bad_missing", detail)


def _some_of(names: Sequence[str]) -> str:
    return "; ".join(names[:3]) + ("; ..." if names[3:] else "")


def _accuracy(review: "ReleaseReview") -> Iterator[ReleaseFinding]:
    """Training images cannot speak for a model, but they can speak against it.

    Marked parts were picked for being wrong, so they overstate a rate, and alone do not make a recipe fail.
    """
    aims, known = review.aims, review.known
    labelled = [part for part in known if part.source.labelled]
    unseen = [part for part in labelled if not part.seen]
    for code, sort, fate, count, fair, aim in (
        ("escapes", "defective", "accepted", escapes_among, review.escapes, aims.escape_rate),
        ("false_rejects", "good", "not accepted", false_rejects_among, review.false_rejects, aims.false_reject_rate),
    ):
        shares = [count(some).images for some in (unseen, labelled, known)]
        if over := [share for share in shares[:2] if (share.rate or 0) > aim]:
            among = "" if over[0] is shares[0] else ", with those trained on"
            yield ReleaseFinding("fails", code, f"{over[0]} {sort} parts are {fate}{among}; the aim is {100 * aim:g}%")
        elif (shares[2].rate or 0) > aim:
            yield ReleaseFinding(
                "thin", "still_wrong", f"with the marked and the known bad ones, {shares[2]} {sort} parts are {fate}"
            )
        elif (parts := fair.parts).bound > aim:
            needed = f"{parts_needed(aim, parts.count):,} {sort} parts that no model was trained on"
            detail = f"showing under {100 * aim:g}% takes {needed}, with {parts.count} {fate}"
            yield ReleaseFinding("thin", f"few_{sort}", f"{detail}; there are {parts.total:,}")


def _appearance(review: "ReleaseReview") -> Iterator[ReleaseFinding]:
    if review.unfitted:
        detail = f"an appearance check takes at least {FIT_FOLDS} good images; capture and sort 100 or more if you can"
        yield ReleaseFinding("fails", "appearance_unfitted", detail)
    for check in review.new_checks:
        detail = f"the appearance check of {check.view}/{check.region} is new: {check.fit.as_text()}"
        if check.unconfirmed:
            detail += f"; {check.unconfirmed:,} are stored accepts that no person has confirmed"
            yield ReleaseFinding("thin", "appearance_unconfirmed", detail)
        elif check.fit.stopped > review.aims.false_reject_rate * check.fit.images:
            yield ReleaseFinding("thin", "appearance_strict", f"{detail}; fit it on more good images")
        else:
            yield ReleaseFinding("note", "appearance_fitted", detail)
    unlike = sum(part.is_wrong and part.result.reason == Reason.APPEARANCE for part in review.known)
    if unlike and not review.new_checks:
        detail = f"good parts that the appearance check stops: {unlike:,}; if good parts have changed, {FIT_AGAIN}"
        yield ReleaseFinding("note", "appearance_stops_good", detail)
    if (damage := review.damage) and damage.misses_too_much:
        remedy = f"If a rule tolerates such large defects, lower its limit. Or capture more good parts, and {FIT_AGAIN}"
        yield ReleaseFinding("thin", "damage_missed", f"{damage.as_text()} {remedy}")


def _failed_before(review: "ReleaseReview", weights: set[str]) -> Iterator[ReleaseFinding]:
    """Leaving out the parts that failed it, with or without an edit or a looser aim, must not release a recipe."""
    # A known bad part is replayed unasked and is not held against the aims, so it counts only once it is stopped.
    shown = {part.digest for part in review.known if part.source.labelled or not part.is_wrong}
    right = {part.digest for part in review.known if not part.is_wrong}
    usual, sound = ReleaseAims().model_dump(), weights <= {"note"}
    for failure in () if "fails" in weights else review.failures:
        if failure.by_known_bad and not review.missing:
            continue  # those parts are stopped now, or a person has removed them
        strict = all(aim <= max(usual[name], failure.aims[name]) for name, aim in review.aims.model_dump().items())
        faced = failure.wrong <= shown and not failure.by_known_bad
        # The same recipe is right about an image that it misjudged if its label or the appearance check was corrected.
        corrected = not failure.same or (strict and not right.isdisjoint(failure.wrong))
        if not ((sound and strict and _has_new_evidence(review, failure)) or (faced and (sound or corrected))):
            when = f"{failure.time.astimezone():%Y-%m-%d %H:%M}"
            detail = (
                f"this recipe and its models failed on {when} ({failure.detail}). Correct the recipe or any wrong "
                "labels, and replay the same images; or give sound evidence on new images with the same aims"
                if failure.same
                else f"an earlier version failed on {when} ({failure.detail}); "
                "replay the same images, or give sound evidence on new images with the same aims"
            )
            yield ReleaseFinding("fails", "failed_before", detail)
            return


def _has_new_evidence(review: "ReleaseReview", failure: "FailedReview") -> bool:
    """The images of a release before the failure have missed the problem once already, so they cannot outweigh it."""
    times = ((part, part.source.known_bad and part.source.known_bad.time) for part in review.known)
    new = [part for part, since in times if part.is_evidence and not (since and since <= failure.time)]
    return escapes_among(new).parts.bound <= review.aims.escape_rate


def _provenance(review: "ReleaseReview") -> Iterator[ReleaseFinding]:
    for view, names in review.unused.items():
        detail = (
            f"view {view} has no calibration, though its camera has been calibrated as {' and '.join(names)}; "
            "name that as the view's calibration and teach again, or calibrate with this recipe active"
        )
        yield ReleaseFinding("thin", "calibration_unused", detail)
    if review.foreign:
        detail = f"images outside this station's captures, which may be another camera's: {review.foreign:,}"
        yield ReleaseFinding("thin", "foreign", detail)
    for name, files in review.loaded_recipe.models.items():
        if not files.manifest.rendered_only and read_training_digests(files.onnx.parent) is None:
            yield ReleaseFinding(
                "thin", "training_unknown", f"model {name} does not say which images it was trained on"
            )
    if review.previous_problem:
        yield ReleaseFinding(
            "note", "previous_lost", f"the released version cannot be replayed: {review.previous_problem}"
        )
    for cause, count in review.left_out.items():
        why = review.other_products if cause == "other_product" else ()
        yield ReleaseFinding(
            "note", f"left_out_{cause}", "; ".join((f"left out: {count:,} {LEFT_OUT_CAUSES[cause]}", *why))
        )


def _time(review: "ReleaseReview") -> Iterator[ReleaseFinding]:
    slowest, deadline = review.time_ms["p99"], review.loaded_recipe.recipe.deadline_ms
    detail = f"inspection takes {slowest:g} ms, and deadline_ms is {deadline}"
    if slowest > deadline and review.beside_line:
        yield ReleaseFinding("thin", "slow_beside_line", f"on the one thread that a running line leaves, {detail}")
    elif slowest > deadline:
        yield ReleaseFinding("fails", "too_slow", detail)


def _drift(review: "ReleaseReview") -> Iterator[ReleaseFinding]:
    if review.drifted:
        detail = f"stored parts that set no drift limit, as they had drifted from the last release: {review.drifted:,}"
        if review.limits:
            yield ReleaseFinding("note", "drifted", detail)
        else:
            yield ReleaseFinding(
                "fails", "only_drifted", f"{detail}; no others are left, so mend the cause and capture some"
            )
    if review.moved:
        yield ReleaseFinding("note", "moved", f"since the last release, these images move {', '.join(review.moved)}")
    if not review.limits and not review.drifted:
        detail = "no good part is accepted, so there is nothing to measure drift from"
        remedy = "; choose a capture of this product, or correct the recipe" if review.other_products else ""
        yield ReleaseFinding("fails", "none_accepted", detail + remedy)
    for margin in review.margins:
        perturbation = margin.perturbation
        if margin.late and margin.change:
            detail = (
                f"{perturbation.name}: a verdict changes at {margin.changed_at:g} {perturbation.unit}, too little to tell from "
                f"the differences between parts in {', '.join(margin.late)}"
            )
            # A part that has left the picture is refused one by one, whatever the watch has noticed.
            harmless = perturbation.measure in ("x", "y") and margin.change == "refused"
            yield (
                ReleaseFinding("note", "late_but_refused", detail)
                if harmless
                else ReleaseFinding("thin", "late", detail)
            )
    unwatched = dict.fromkeys(
        (margin.perturbation.measure, name) for margin in review.margins for name in margin.unwatched
    )
    if unwatched:
        names = ", ".join(f"{measure} of {name}" for measure, name in unwatched)
        detail = f"the pictures do not show every drift of these, so they are watched one way or not at all: {names}"
        yield ReleaseFinding("note", "unwatched", detail)
