"""The Release screen. The engineer replays a recipe, reads the result, and then releases exactly that version."""

import secrets
from dataclasses import dataclass, field
from typing import Annotated

from flask import Blueprint, redirect, render_template, url_for
from pydantic import Field
from werkzeug import Response

from station.config import Section, Text
from station.domain import OperationError
from station.operations.production import capture_names
from station.operations.recipes import (
    MAX_REASON_LENGTH,
    apply_release_to_line,
    approve_release,
    list_recipes,
    read_release_images,
    releases_to_withdraw,
    remove_bad_parts,
    review_release,
    withdraw_release,
)
from station.quality.release import ReleaseAims, ReleaseReview
from station.recipe import RecipeLibrary
from station.store.audit import Role, last_release, release_of, withdrawal_of
from station.store.images import capture_folder
from station.system import ProgressListener
from station.web.shared.access import actor, context, needs
from station.web.shared.forms import read_form
from station.web.shared.jobs import last_job, start_job
from station.web.shared.language import _
from station.web.shared.notices import show_success

screen = Blueprint("release", __name__, url_prefix="/release")
Percent = Annotated[float, Field(ge=0.01, le=50)]


class _ReleaseQuery(Section):
    recipe: Text | None = None


class _ReplayForm(Section):
    recipe: Text
    capture: Text | None = None
    escapes: Percent = 100 * ReleaseAims().escape_rate
    false_rejects: Percent = 100 * ReleaseAims().false_reject_rate
    fit_appearance: bool = False


class _ApprovalForm(Section):
    ticket: Text
    reason: str = ""


class _WithdrawalForm(Section):
    recipe: Text
    release: Text
    reason: str = ""


class _BadPartRemovalForm(Section):
    recipe: Text
    part: int
    reason: str = ""


@dataclass(frozen=True)
class _PendingReview:
    """A finished replay that waits for approval. The ticket ties an approval to the result on the screen."""

    review: ReleaseReview
    ticket: str = field(default_factory=secrets.token_hex)


@screen.get("")
@needs(Role.ENGINEER)
def index() -> str:
    name, pending = read_form(_ReleaseQuery).recipe, _pending_review()
    entries = [each for each in list_recipes(context()) if each.active or not each.shipped or each.name == name]
    name = name or (pending.review.loaded_recipe.name if pending else None)
    entry = max(entries, key=lambda entry: (entry.name == name, entry.active), default=None)
    replayed = pending.review if pending and entry and pending.review.loaded_recipe.name == entry.name else None
    is_current = replayed and entry and entry.loaded_recipe and entry.loaded_recipe.version == replayed.file_version
    return render_template(
        "release.html",
        entries=entries,
        entry=entry,
        release=release_of(context(), entry.loaded_recipe) if entry and entry.loaded_recipe else None,
        last=last_release(context(), entry.name) if entry else None,
        withdrawal=withdrawal_of(context(), entry.loaded_recipe) if entry and entry.loaded_recipe else None,
        valid_releases=releases_to_withdraw(context(), entry.name) if entry else [],
        captures=capture_names(context()),
        aims=ReleaseAims(),
        job=last_job("release"),
        pending=pending if is_current else None,
        outdated=replayed and not is_current,
        longest_reason=MAX_REASON_LENGTH,
    )


@screen.post("/replay")
@needs(Role.ENGINEER)
def replay() -> Response:
    """Start the replay as a background job."""
    form, station, who = read_form(_ReplayForm), context(), actor()
    if form.recipe not in [path.stem for path in RecipeLibrary.of(station).named_recipes()]:
        raise OperationError("bad_form", f"there is no recipe {form.recipe!r}")
    if form.capture and form.capture not in capture_names(station):
        raise OperationError("no_such_capture", f"there is no capture {form.capture!r}")
    aims = ReleaseAims(escape_rate=form.escapes / 100, false_reject_rate=form.false_rejects / 100)

    def work(progress: ProgressListener) -> _PendingReview:
        samples = read_release_images(capture_folder(station, form.capture), progress) if form.capture else ()
        return _PendingReview(
            review_release(station, who, form.recipe, samples, aims, progress, fit_again=form.fit_appearance)
        )

    start_job("release", work)
    return redirect(url_for(".index", recipe=form.recipe))


@screen.post("/approve")
@needs(Role.ENGINEER)
def approve() -> Response:
    form, pending, job = read_form(_ApprovalForm), _pending_review(), last_job("release")
    if not job or not pending or pending.ticket != form.ticket:
        raise OperationError("review_outdated", "that replay has been released already, or another has taken its place")
    name = pending.review.loaded_recipe.name
    released = approve_release(context(), actor(), name, pending.review, form.reason)
    job.result = None
    is_in_use = apply_release_to_line(context(), actor(), released)
    show_success(
        _("{name} is released, and the line is using it", name=name)
        if is_in_use
        else _("{name} is released. Switch to it under Recipes", name=name)
    )
    return redirect(url_for(".index", recipe=name))


@screen.post("/withdraw")
@needs(Role.ENGINEER)
def withdraw() -> Response:
    form = read_form(_WithdrawalForm)
    withdraw_release(context(), actor(), form.recipe, form.reason, form.release)
    show_success(_("The release of {name} is withdrawn", name=form.recipe))
    return redirect(url_for(".index", recipe=form.recipe))


@screen.post("/remove-bad-part")
@needs(Role.ENGINEER)
def remove_bad_part() -> Response:
    form = read_form(_BadPartRemovalForm)
    remove_bad_parts(context(), actor(), form.recipe, [form.part], form.reason)
    show_success(_("Known bad part {number} is removed. Replay again", number=form.part))
    return redirect(url_for(".index", recipe=form.recipe))


def _pending_review() -> _PendingReview | None:
    last = last_job("release")
    return last.result if last else None
