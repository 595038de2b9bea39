"""What the replayed parts show about a candidate, and whether that is enough to release it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from station.core.drift import Limit
from station.core.judgement import Verdict
from station.core.product import Product
from station.core.yamlfile import Section
from station.dataset.bounds import CONFIDENCE, parts_needed
from station.dataset.figures import Mistakes, Outcome
from station.dataset.sample import Sample
from station.dataset.scoring import Scored
from station.dataset.seen import read_seen
from station.quality.drift_limits import Reach
from station.quality.release_replay import Replayed, distinct
from station.store.releases import Failure

Standing = Literal["fails", "thin", "sound"]
_AGAINST_THE_RECIPE = ("escapes", "false_rejects", "too_slow")
LEFT_OUT = {
    "rendered": "rendered images, which say nothing about real cameras",
    "simulated": "parts stored under a simulated camera",
    "other_size": "images of another size than the camera's",
    "other_settings": "parts stored with another exposure, light or views",
    "incomplete": "images of parts that lack exactly one for each view",
    "unreadable": "parts whose files could not be read",
}


class Aims(Section):
    """The shares of defective parts accepted, and of good parts not accepted, that the recipe must stay under."""

    escape_rate: Annotated[float, Field(ge=0.0001, le=0.5)] = 0.05
    false_reject_rate: Annotated[float, Field(ge=0.0001, le=0.5)] = 0.1


@dataclass(frozen=True)
class Finding:
    """One that `fails` cannot be released, and a `thin` one only with a reason. The page has words for each `code`."""

    weight: Literal["fails", "thin", "note"]
    code: str
    detail: str


@dataclass(frozen=True)
class Review:
    """`cameras` is their hash. `previous` is the last released version, if it could be replayed too.

    `drifted` counts stored parts that set no limit, and `moved` says how the others differ from the last release.
    `unused` names, for each view without a calibration, those that were measured for its camera.
    """

    product: Product
    cameras: str
    aims: Aims
    replayed: Sequence[Replayed]
    left_out: Mapping[str, int]
    foreign: int
    previous: str | None
    previous_problem: str
    beside_line: bool
    limits: Sequence[Limit]
    reaches: Sequence[Reach]
    drifted: int
    moved: Sequence[str]
    unused: Mapping[str, Sequence[str]]
    failures: Sequence[Failure]

    @cached_property
    def known(self) -> list[Replayed]:
        """Those that a person has labelled or marked."""
        return distinct([part for part in self.replayed if part.specimen.good is not None])

    @cached_property
    def escapes(self) -> Mistakes:
        return _escapes([part for part in self.known if not part.seen])

    @cached_property
    def false_rejects(self) -> Mistakes:
        return _false_rejects([part for part in self.known if not part.seen])

    @cached_property
    def changed_from_record(self) -> list[Replayed]:
        return _worst_first([p for p in self.replayed if p.specimen.recorded not in (None, p.judgement.verdict)])

    @cached_property
    def changed_from_release(self) -> list[Replayed]:
        return _worst_first([part for part in self.replayed if part.before not in (None, part.judgement.verdict)])

    @cached_property
    def wrong(self) -> list[Replayed]:
        return _worst_first([part for part in self.known if part.is_wrong])

    @cached_property
    def time_ms(self) -> dict[str, float]:
        """Of parts that were judged in full: one that a gate refuses costs less."""
        times = [part.ms for part in self.replayed if not part.judgement.reason.is_fault] or [0]
        figures = np.percentile(times, (50, 99, 100), method="higher").round(1).tolist()
        return dict(zip(("p50", "p99", "max"), figures, strict=True))

    @cached_property
    def counts(self) -> dict[str, int]:
        return {
            "parts": len(self.replayed),
            "stored": sum(part.specimen.record is not None for part in self.replayed),
            "unconfirmed": sum(part.specimen.good is None for part in self.replayed),
            "trained_on": sum(part.seen for part in self.known),
            "refused": sum(part.judgement.reason.is_fault for part in self.replayed),
        }

    @cached_property
    def findings(self) -> list[Finding]:
        found = [*_accuracy(self), *_provenance(self), *_time(self), *_drift(self)]
        found += _failed_before(self, {finding.weight for finding in found})
        return sorted(found, key=lambda finding: ("fails", "thin", "note").index(finding.weight))

    @property
    def standing(self) -> Standing:
        weights = {finding.weight for finding in self.findings}
        return "fails" if "fails" in weights else "thin" if "thin" in weights else "sound"

    @property
    def objection(self) -> str:
        """What fails the recipe itself, as opposed to the choice of parts."""
        return "; ".join(finding.detail for finding in self.findings if finding.code in _AGAINST_THE_RECIPE)

    def summary(self) -> dict[str, object]:
        """What the audit trail keeps."""
        return {
            "evidence": self.standing,
            **self.counts,
            "aims": self.aims.model_dump(),
            "escapes": self.escapes.as_json(),
            "false_rejects": self.false_rejects.as_json(),
            "time_ms": self.time_ms,
            "findings": [vars(finding) for finding in self.findings],
        }

    def as_json(self) -> dict[str, object]:
        return {
            **self.product.as_json(),
            "version": self.product.version,
            **self.summary(),
            "confidence": CONFIDENCE,
            "deadline_ms": self.product.recipe.deadline_ms,
            "left_out": self.left_out,
            "previous_version": self.previous,
            "changed_from_record": list(map(_as_json, self.changed_from_record)),
            "changed_from_release": list(map(_as_json, self.changed_from_release)),
            "wrong": list(map(_as_json, self.wrong)),
            "drift": [reach.as_json() for reach in self.reaches],
            "drift_limits": [limit.model_dump() for limit in self.limits],
        }


def _as_json(part: Replayed) -> dict[str, object]:
    specimen, judgement = part.specimen, part.judgement
    verdicts = {"recorded": specimen.recorded, "released": part.before, "verdict": judgement.verdict}
    return {
        "part": specimen.name,
        "record": specimen.record,
        "files": {view: str(file) for view, file in specimen.files.items()},
        "good": specimen.good,
        **{name: verdict.slug if verdict else None for name, verdict in verdicts.items()},
        "reason": judgement.reason.slug,
        "detail": judgement.detail,
    }


def _worst_first(parts: Sequence[Replayed]) -> list[Replayed]:
    return sorted(parts, key=lambda part: (not part.accepted, not part.is_wrong))


def _scored(part: Replayed) -> Scored:
    specimen = part.specimen
    file, label = next(iter(specimen.files.values())), "good" if specimen.good else "defective"
    return Scored(Sample(file, (0, 0), part.digest, label, part=specimen.part), part.judgement)


def _escapes(parts: Sequence[Replayed]) -> Mistakes:
    return Outcome.of(list(map(_scored, parts))).escapes


def _false_rejects(parts: Sequence[Replayed]) -> Mistakes:
    """A good part that a gate refuses is lost all the same."""
    return Mistakes.among([_scored(part) for part in parts if part.specimen.good], lambda item: not item.accepted)


def _accuracy(review: Review) -> Iterator[Finding]:
    """Training images cannot speak for a model, but they can speak against it.

    Marked parts were picked for being wrong, so they overstate a rate, and alone do not make a recipe fail.
    """
    aims, known = review.aims, review.known
    labelled = [part for part in known if part.specimen.record is None]
    unseen = [part for part in labelled if not part.seen]
    for code, sort, fate, count, fair, aim in (
        ("escapes", "defective", "accepted", _escapes, review.escapes, aims.escape_rate),
        ("false_rejects", "good", "not accepted", _false_rejects, review.false_rejects, aims.false_reject_rate),
    ):
        shares = [count(some).images for some in (unseen, labelled, known)]
        if over := [share for share in shares[:2] if (share.rate or 0) > aim]:
            yield Finding("fails", code, f"{over[0]} {sort} parts are {fate}; the aim is {100 * aim:g}%")
        elif (shares[2].rate or 0) > aim:
            yield Finding("thin", "still_wrong", f"with the marked ones, {shares[2]} {sort} parts are {fate}")
        elif (parts := fair.parts).bound > aim:
            needed = f"{parts_needed(aim, parts.count):,} {sort} parts that no model was trained on"
            detail = f"showing under {100 * aim:g}% takes {needed}, with {parts.count} {fate}"
            yield Finding("thin", f"few_{sort}", f"{detail}; there are {parts.total:,}")
    stopped = (Verdict.REJECT, Verdict.REWORK)
    if new := [part for part in known if part.is_wrong and part.accepted and part.before in stopped]:
        detail = f"defective parts that the released version stops and this one accepts: {len(new):,}"
        yield Finding("thin", "new_escapes", detail)


def _failed_before(review: Review, weights: set[str]) -> Iterator[Finding]:
    """Leaving out the parts that failed it, with or without an edit or a looser aim, must not release a recipe."""
    shown, usual, sound = {part.digest for part in review.known}, Aims().model_dump(), weights <= {"note"}
    for failure in () if "fails" in weights else review.failures:
        strict = all(aim <= max(usual[name], failure.aims[name]) for name, aim in review.aims.model_dump().items())
        faced = failure.wrong <= shown
        if not ((sound and strict) or (faced and (sound or not failure.same))):
            when = f"{failure.time.astimezone():%Y-%m-%d %H:%M}"
            detail = (
                f"this recipe and its models failed on {when} ({failure.detail}), so only sound evidence releases "
                "them, with the same aims or the same images; correct any wrong labels and add parts, or mend it"
                if failure.same
                else f"an earlier version failed on {when} ({failure.detail}); "
                "replay the same images, or give sound evidence with the same aims"
            )
            yield Finding("fails", "failed_before", detail)
            return


def _provenance(review: Review) -> Iterator[Finding]:
    for view, names in review.unused.items():
        detail = (
            f"view {view} has no calibration, though its camera has been calibrated as {' and '.join(names)}; "
            "name that as the view's calibration and teach again, or calibrate with this recipe active"
        )
        yield Finding("thin", "calibration_unused", detail)
    if review.foreign:
        detail = f"images outside this station's captures, which may be another camera's: {review.foreign:,}"
        yield Finding("thin", "foreign", detail)
    for name, files in review.product.models.items():
        if not files.manifest.rendered_only and read_seen(files.onnx.parent) is None:
            yield Finding("thin", "training_unknown", f"model {name} does not say which images it was trained on")
    if review.previous_problem:
        yield Finding("note", "previous_lost", f"the last release cannot be replayed: {review.previous_problem}")
    for cause, count in review.left_out.items():
        yield Finding("note", f"left_out_{cause}", f"left out: {count:,} {LEFT_OUT[cause]}")


def _time(review: Review) -> Iterator[Finding]:
    slowest, deadline = review.time_ms["p99"], review.product.recipe.deadline_ms
    detail = f"inspection takes {slowest:g} ms, and deadline_ms is {deadline}"
    if slowest > deadline and review.beside_line:
        yield Finding("thin", "slow_beside_line", f"on the one thread that a running line leaves, {detail}")
    elif slowest > deadline:
        yield Finding("fails", "too_slow", detail)


def _drift(review: Review) -> Iterator[Finding]:
    if review.drifted:
        detail = f"stored parts that set no drift limit, as they had drifted from the last release: {review.drifted:,}"
        if review.limits:
            yield Finding("note", "drifted", detail)
        else:
            yield Finding("fails", "only_drifted", f"{detail}; no others are left, so mend the cause and capture some")
    if review.moved:
        yield Finding("note", "moved", f"since the last release, these images move {', '.join(review.moved)}")
    if not review.limits and not review.drifted:
        yield Finding("fails", "none_accepted", "no good part is accepted, so there is nothing to measure drift from")
    for reach in review.reaches:
        way = reach.way
        if reach.late and reach.change:
            detail = (
                f"{way.name}: a verdict changes at {reach.changed_at:g} {way.unit}, too little to tell from "
                f"the differences between parts in {', '.join(reach.late)}"
            )
            # A part that has left the picture is refused one by one, whatever the watch has noticed.
            harmless = way.measure in ("x", "y") and reach.change == "refused"
            yield Finding("note", "late_but_refused", detail) if harmless else Finding("thin", "late", detail)
    unwatched = dict.fromkeys((reach.way.measure, name) for reach in review.reaches for name in reach.unwatched)
    if unwatched:
        names = ", ".join(f"{measure} of {name}" for measure, name in unwatched)
        yield Finding(
            "note", "unwatched", f"the pictures do not show a drift of these, so they are not watched: {names}"
        )
