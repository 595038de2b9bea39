"""The findings of a release: what speaks against the recipe, how strongly, and what the engineer can do about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final, Literal

from station.datasets import read_training_digests
from station.datasets.scores import parts_needed
from station.domain import Reason
from station.quality.appearance.statistics import FIT_FOLDS
from station.quality.release.aims import ReleaseAims, escapes_among, false_rejects_among

if TYPE_CHECKING:
    from station.quality.release.review import ReleaseReview
    from station.store.audit import FailedReview

# JSON and the audit trail hold these values.
FAILS: Final = "fails"
INSUFFICIENT: Final = "thin"
SUFFICIENT: Final = "sound"
NOTE: Final = "note"

FIT_AGAIN = "fit the appearance check again, with --fit-appearance or on the Release screen"
LEFT_OUT_CAUSES = {
    "rendered": "rendered images, because they say nothing about real cameras",
    "simulated": "parts from a simulated camera",
    "other_camera": "parts from a camera that has since been replaced",
    "other_product": "parts that seem to be of another product",
    "other_size": "images whose size differs from the camera's",
    "other_settings": "parts that were stored with another exposure, other lights or other views",
    "incomplete": "images of parts that do not have exactly one image for each view",
    "no_image": "accepted parts that are marked as bad, because they have no image",
    "empty_nests": "trays in which nothing but empty nests was found. If one holds a bad part, that part was missed",
    "unreadable": "parts whose files could not be read, or are grey although their view is in colour",
}


@dataclass(frozen=True)
class ReleaseFinding:
    """One finding of a release. With `FAILS` nothing can be released, and with `INSUFFICIENT` it takes a reason."""

    weight: Literal["fails", "thin", "note"]
    code: str
    detail: str


_Findings = Iterator[tuple[Literal["fails", "thin", "note"], str, str]]


def findings_of(review: "ReleaseReview") -> list[ReleaseFinding]:
    """The most serious come first."""
    found = [each for check in (_known_bad, _accuracy, _appearance, _origin, _time, _drift) for each in check(review)]
    found += _failed_before(review, {weight for weight, _, _ in found})
    return [ReleaseFinding(*each) for weight in (FAILS, INSUFFICIENT, NOTE) for each in found if each[0] == weight]


def left_out_text(cause: str, count: int) -> str:
    return f"The replay left out {count:,} {LEFT_OUT_CAUSES[cause]}."


def _known_bad(review: "ReleaseReview") -> _Findings:
    if new := [part.source.name for part in review.known if part.is_new_escape]:
        detail = (
            f"This version accepts {_counted(new, 'defective')} that the station stopped before: {_some_of(new)}. "
            "Correct the recipe. If such a part is in fact good, undo its mark or sort its image again. "
            "To remove a known bad part, run 'station recipe remove-bad-part'."
        )
        yield FAILS, "new_escapes", detail
    if missing := [*review.missing, *review.not_copied]:
        detail = (
            f"The replay could not test {_counted(missing, 'known bad')}: {_some_of(missing)}. An image is lost or "
            "damaged, or there is none for one of the views, or it is grey and its view is in colour. "
            "If you still have such a part, capture it again."
        )
        yield INSUFFICIENT, "known_bad_missing", detail


def _counted(names: Sequence[str], kind: str) -> str:
    return f"{len(names):,} {kind} part{'s' * (len(names) > 1)}"


def _some_of(names: Sequence[str]) -> str:
    return "; ".join(names[:3]) + ("; and others" if names[3:] else "")


def _accuracy(review: "ReleaseReview") -> _Findings:
    """Training images cannot show that a model is good, but they can show that it is bad.

    People mark the parts that were inspected wrongly, so marked parts overstate a rate and cannot fail a recipe alone.
    """
    aims, known = review.aims, review.known
    labelled = [part for part in known if part.source.labelled]
    unseen = [part for part in labelled if not part.seen]
    for code, kind, mistake, count, evidence, aim in (
        ("escapes", "defective", "accepted", escapes_among, review.escapes, aims.escape_rate),
        ("false_rejects", "good", "not accepted", false_rejects_among, review.false_rejects, aims.false_reject_rate),
    ):
        shares, limit = [count(some).images for some in (unseen, labelled, known)], f"{100 * aim:g}%"
        remedy = f"The aim is at most {limit}. Check their labels, then correct the recipe or teach it again."
        if over := [share for share in shares[:2] if (share.rate or 0) > aim]:
            among = "" if over[0] is shares[0] else ", counting those that the model was trained on"
            yield FAILS, code, f"{over[0]} {kind} parts are {mistake}{among}. {remedy}"
        elif (shares[2].rate or 0) > aim:
            detail = f"Counting the marked and the known bad parts, {shares[2]} {kind} parts are {mistake}. {remedy}"
            yield INSUFFICIENT, "still_wrong", detail
        elif (parts := evidence.parts).bound > aim:
            detail = (
                f"To show a rate under {limit} takes {parts_needed(aim, parts.count):,} {kind} parts that no model "
                f"was trained on, if {parts.count} of them are {mistake}. This replay has {parts.total:,}. "
                f"Capture and sort more {kind} parts."
            )
            yield INSUFFICIENT, f"few_{kind}", detail


def _appearance(review: "ReleaseReview") -> _Findings:
    if review.unfitted:
        detail = f"An appearance check needs at least {FIT_FOLDS} good images. Capture and sort 100 or more if you can."
        yield FAILS, "appearance_unfitted", detail
    for check in review.new_checks:
        detail = f"Region {check.view}/{check.region} gets a new appearance check. {check.fit.as_text()}"
        if check.unconfirmed:
            detail += f" Of its parts, {check.unconfirmed:,} were accepted by the line, but not checked by a person."
            yield INSUFFICIENT, "appearance_unconfirmed", f"{detail} Capture and sort more good parts."
        elif check.fit.stopped > review.aims.false_reject_rate * check.fit.images:
            yield INSUFFICIENT, "appearance_strict", f"{detail} Fit it on more good images, so that it rejects fewer."
        else:
            yield NOTE, "appearance_fitted", detail
    rejected = [p.source.name for p in review.known if p.is_wrong and p.result.reason == Reason.APPEARANCE]
    if rejected and not review.new_checks:
        detail = f"The appearance check rejects {_counted(rejected, 'good')}. If good parts have changed, {FIT_AGAIN}."
        yield NOTE, "appearance_stops_good", detail
    if (damage := review.damage) and damage.misses_too_much:
        remedy = f"If a rule tolerates such large defects, lower its limit. Or capture more good parts, and {FIT_AGAIN}"
        yield INSUFFICIENT, "damage_missed", f"{damage.as_text()} {remedy}."


def _failed_before(review: "ReleaseReview", weights: set[str]) -> _Findings:
    """A recipe must not pass by leaving out the parts that failed it, with or without an edit or a looser aim."""
    # A known bad part is always replayed and is not held against the aims, so it counts only once it is stopped.
    shown = {part.digest for part in review.known if part.source.labelled or not part.is_wrong}
    right = {part.digest for part in review.known if not part.is_wrong}
    usual, sufficient = ReleaseAims().model_dump(), weights <= {NOTE}
    for failure in () if FAILS in weights else review.failures:
        if failure.by_known_bad and not review.missing:
            continue  # those parts are stopped now, or a person has removed them
        strict = all(aim <= max(usual[name], failure.aims[name]) for name, aim in review.aims.model_dump().items())
        repeated = failure.wrong <= shown and not failure.by_known_bad
        # The same recipe can be right about such an image only if its label or the appearance check was corrected.
        corrected = not failure.same or (strict and not right.isdisjoint(failure.wrong))
        if (sufficient and strict and _has_new_evidence(review, failure)) or (repeated and (sufficient or corrected)):
            continue
        subject = "This recipe, with these models," if failure.same else "An earlier version"
        remedy = "Correct the recipe or any wrong labels, and replay" if failure.same else "Replay"
        detail = (
            f"{subject} failed a replay on {failure.time.astimezone():%Y-%m-%d %H:%M}. {remedy} the same images. Or "
            f"give sufficient evidence on new images, with the same aims. That replay found: {failure.detail}"
        )
        yield FAILS, "failed_before", detail
        return


def _has_new_evidence(review: "ReleaseReview", failure: "FailedReview") -> bool:
    """The images of a release before the failure have missed the problem once already, so they cannot outweigh it."""
    times = ((part, part.source.known_bad and part.source.known_bad.time) for part in review.known)
    new = [part for part, since in times if part.is_evidence and not (since and since <= failure.time)]
    return escapes_among(new).parts.bound <= review.aims.escape_rate


def _origin(review: "ReleaseReview") -> _Findings:
    for view, names in review.unused_calibrations.items():
        detail = (
            f"View {view} has no calibration, although its camera was calibrated as {' and '.join(names)}. "
            "Name that calibration in the view and teach again, or calibrate while this recipe is active."
        )
        yield INSUFFICIENT, "calibration_unused", detail
    if review.foreign:
        detail = f"{review.foreign:,} images are not from this station's captures, so they may be another camera's."
        yield INSUFFICIENT, "foreign", f"{detail} Capture the parts on this station."
    for name, files in review.loaded_recipe.models.items():
        if not files.manifest.rendered_only and read_training_digests(files.onnx.parent) is None:
            detail = f"Model {name} does not list its training images, so it may have been trained on these parts."
            yield INSUFFICIENT, "training_unknown", detail
    if review.previous_problem:
        yield (
            NOTE,
            "previous_lost",
            f"The released version cannot be replayed for comparison: {review.previous_problem}",
        )
    for cause, count in review.left_out.items():
        why = review.other_products if cause == "other_product" else ()
        yield NOTE, f"left_out_{cause}", " ".join((left_out_text(cause, count), *why))


def _time(review: "ReleaseReview") -> _Findings:
    slowest, deadline = review.time_ms["p99"], review.loaded_recipe.recipe.deadline_ms
    detail = f"The slowest inspections take {slowest:g} ms, but deadline_ms is {deadline}."
    if slowest > deadline and review.beside_line:
        remedy = "While the line runs, the replay has only one thread. Stop the line to measure the real time."
        yield INSUFFICIENT, "slow_beside_line", f"{detail} {remedy}"
    elif slowest > deadline:
        yield FAILS, "too_slow", f"{detail} Use a faster model or device, or raise deadline_ms if the PLC can wait."


def _drift(review: "ReleaseReview") -> _Findings:
    if (vanished := review.vanished).count:
        detail = f"The images of {vanished} parts were removed while drift and damage were tested on them."
        if 2 * vanished.count > vanished.total:
            yield INSUFFICIENT, "images_vanished", f"{detail} The drift limits may be too wide. Replay again."
        else:
            yield NOTE, "images_vanished", detail
    detail = f"The images of {review.drifted:,} stored parts have drifted since the last release, and set no limit."
    if review.drifted and review.limits:
        yield NOTE, "drifted", detail
    elif review.drifted:
        yield FAILS, "only_drifted", f"{detail} No other parts are left. Remove the cause, and capture new parts."
    if review.moved:
        yield NOTE, "moved", f"These images change the last release's nominal values: {', '.join(review.moved)}."
    if not review.limits and not review.drifted:
        remedy = "Choose a capture of this product, or correct" if review.other_products else "Add some, or correct"
        yield FAILS, "none_accepted", f"No good part is accepted, so no drift limit can be set. {remedy} the recipe."
    for margin in (margin for margin in review.margins if margin.late and margin.change):
        drift = margin.perturbation
        detail = (
            f"A verdict changes when the images are {'shifted ' * drift.is_shift}{drift.name} by {margin.changed_at:g} "
            f"{drift.unit}. In {', '.join(margin.late)} the parts themselves differ about that much, so the line "
            "may stop for this drift only after verdicts have changed."
        )
        if drift.is_shift and margin.change == "refused":
            yield NOTE, "late_but_refused", f"{detail} Each part that has left the image is rejected with a fault."
        else:
            yield INSUFFICIENT, "late", f"{detail} Make the light and the fixture steadier, or teach with more parts."
    unwatched = (f"{m.perturbation.measure} of {name}" for m in review.margins for name in m.unwatched)
    if names := ", ".join(dict.fromkeys(unwatched)):
        detail = f"The line watches these values in one direction only, or not at all: {names}."
        yield NOTE, "unwatched", f"{detail} The images do not show their drift well enough."
