"""The Release screen: replay first, then release what was seen."""

import secrets
from dataclasses import dataclass, field
from typing import Annotated

from flask import Blueprint, redirect, render_template, url_for
from pydantic import Field
from werkzeug import Response

from station.config.yaml_file import Section, Text
from station.domain.errors import OperationError
from station.operations.production import capture
from station.operations.recipes import release
from station.operations.recipes.recipe_list import list_recipes
from station.quality.release.aims import ReleaseAims
from station.quality.release.review import ReleaseReview
from station.recipe.library import RecipeLibrary
from station.store.audit.releases import last_release, release_of, withdrawal_of
from station.store.audit.users import Role
from station.store.images.captures import capture_folder
from station.system.progress import ProgressListener
from station.web.shared.access import actor, context, needs
from station.web.shared.forms import read_form
from station.web.shared.jobs import last_job, start_job
from station.web.shared.language import _
from station.web.shared.notices import show_success

screen = Blueprint("release", __name__, url_prefix="/release")
Percent = Annotated[float, Field(ge=0.01, le=50)]


class _Shown(Section):
    recipe: Text | None = None


class _Replay(Section):
    recipe: Text
    capture: Text | None = None
    escapes: Percent = 100 * ReleaseAims().escape_rate
    false_rejects: Percent = 100 * ReleaseAims().false_reject_rate
    fit_appearance: bool = False


class _Approval(Section):
    ticket: Text
    reason: str = ""


class _Withdrawal(Section):
    recipe: Text
    release: Text
    reason: str = ""


class _Removal(Section):
    recipe: Text
    part: int
    reason: str = ""


@dataclass(frozen=True)
class _Seen:
    """The ticket ties an approval to the review on the engineer's own screen."""

    review: ReleaseReview
    ticket: str = field(default_factory=secrets.token_hex)


@screen.get("")
@needs(Role.ENGINEER)
def index() -> str:
    wanted, seen = read_form(_Shown).recipe, _seen()
    entries = [e for e in list_recipes(context()) if e.active or not e.shipped or e.name == wanted]
    wanted = wanted or (seen.review.loaded_recipe.name if seen else None)
    entry = max(entries, key=lambda entry: (entry.name == wanted, entry.active), default=None)
    replayed = seen.review if seen and entry and seen.review.loaded_recipe.name == entry.name else None
    is_current = replayed and entry and entry.loaded_recipe and entry.loaded_recipe.version == replayed.file_version
    return render_template(
        "release.html",
        entries=entries,
        entry=entry,
        release=release_of(context(), entry.loaded_recipe) if entry and entry.loaded_recipe else None,
        last=last_release(context(), entry.name) if entry else None,
        withdrawal=withdrawal_of(context(), entry.loaded_recipe) if entry and entry.loaded_recipe else None,
        standing=release.releases_to_withdraw(context(), entry.name) if entry else [],
        captures=capture.capture_names(context()),
        aims=ReleaseAims(),
        job=last_job("release"),
        seen=seen if is_current else None,
        outdated=replayed and not is_current,
        longest_reason=release.MAX_REASON_LENGTH,
    )


@screen.post("/replay")
@needs(Role.ENGINEER)
def replay() -> Response:
    form, here, who = read_form(_Replay), context(), actor()
    if form.recipe not in [path.stem for path in RecipeLibrary.of(here).named_recipes()]:
        raise OperationError("bad_form", f"there is no recipe {form.recipe!r}")
    if form.capture and form.capture not in capture.capture_names(here):
        raise OperationError("no_such_capture", f"there is no capture {form.capture!r}")
    aims = ReleaseAims(escape_rate=form.escapes / 100, false_reject_rate=form.false_rejects / 100)

    def work(progress: ProgressListener) -> _Seen:
        samples = release.read_release_images(capture_folder(here, form.capture), progress) if form.capture else ()
        return _Seen(
            release.review_release(here, who, form.recipe, samples, aims, progress, fit_again=form.fit_appearance)
        )

    start_job("release", work)
    return redirect(url_for(".index", recipe=form.recipe))


@screen.post("/approve")
@needs(Role.ENGINEER)
def approve() -> Response:
    form, seen, ended = read_form(_Approval), _seen(), last_job("release")
    if not ended or not seen or seen.ticket != form.ticket:
        raise OperationError("review_outdated", "that replay has been released already, or another has taken its place")
    name = seen.review.loaded_recipe.name
    released = release.approve_release(context(), actor(), name, seen.review, form.reason)
    ended.result = None
    is_in_use = release.apply_release_to_line(context(), actor(), released)
    show_success(
        _("{name} is released, and the line is using it", name=name)
        if is_in_use
        else _("{name} is released. Switch to it under Recipes", name=name)
    )
    return redirect(url_for(".index", recipe=name))


@screen.post("/withdraw")
@needs(Role.ENGINEER)
def withdraw() -> Response:
    form = read_form(_Withdrawal)
    release.withdraw_release(context(), actor(), form.recipe, form.reason, form.release)
    show_success(_("The release of {name} is withdrawn", name=form.recipe))
    return redirect(url_for(".index", recipe=form.recipe))


@screen.post("/remove-bad-part")
@needs(Role.ENGINEER)
def remove_bad_part() -> Response:
    form = read_form(_Removal)
    release.remove_bad_parts(context(), actor(), form.recipe, [form.part], form.reason)
    show_success(_("Known bad part {number} is removed. Replay again", number=form.part))
    return redirect(url_for(".index", recipe=form.recipe))


def _seen() -> _Seen | None:
    last = last_job("release")
    return last.result if last else None
