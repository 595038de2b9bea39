"""The recipe editor: a region's steps and limits, tried on a stored image before they are saved."""

import re
import secrets
from collections import deque
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

from flask import Blueprint, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from station.config.yaml_file import Section, Text
from station.domain.errors import InputError, OperationError
from station.operations.parts.marking import has_size
from station.operations.recipes import editing, trial
from station.operations.recipes.editing import RecipeDraft, RecipeFile
from station.operations.recipes.recipe_list import list_recipes
from station.recipe.loading import LoadedRecipe
from station.store.audit.recipe_history import earlier_recipe_files
from station.store.audit.users import Role
from station.web.screens import region_form
from station.web.screens.region_form import Typed
from station.web.shared.access import actor, context, needs
from station.web.shared.cache import line_status
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_success
from station.web.shared.pictures import picture_of

screen = Blueprint("editor", __name__, url_prefix="/editor")
screen.record_once(lambda state: state.app.extensions.update(tried=deque(maxlen=_KEPT_TRIES)))

_KEPT_TRIES = 100
_PICTURE_SIDE = 1600
_PROBLEM_KEY = re.compile(r"regions\[\d+\]\.([\w.\[\]]+):")


class _Edit(Section):
    """`stamp` is that of the file as it was opened, and `seen` the version whose result was last shown."""

    name: Text
    view: str = ""
    region: str = ""
    source: str = ""
    stamp: str = ""
    seen: str = ""
    wish: str = ""
    tried: str = ""


class _Version(Section):
    name: Text
    kept: int | None = None
    stamp: str = ""


@dataclass
class _Sheet:
    """What the screen shows. An error takes the place of what it prevented, and of nothing else."""

    file: RecipeFile
    loaded_recipe: LoadedRecipe
    view: str
    region: str
    typed: Typed
    is_edited: bool = False
    draft: RecipeDraft | None = None
    errors: list[InputError] = field(default_factory=list)
    trials: list[trial.RecipeTrial] = field(default_factory=list)

    @property
    def wrong_fields(self) -> set[str]:
        keys = (key for error in self.errors for key in _PROBLEM_KEY.findall(str(error)))
        return {".".join(re.findall(r"\w+", key)[:3]) for key in keys}

    @property
    def repeats(self) -> list[str]:
        regions = editing.regions_of(self.loaded_recipe.recipe)
        return [view for (view, _), region in regions.items() if region == regions[self.view, self.region]]


@screen.route("", methods=["GET", "POST"])
@needs(Role.ENGINEER)
def edit() -> ResponseReturnValue:
    form = read_form(_Edit)
    if request.method == "POST":
        return redirect(_take(form))
    sheet = _recall(form) if form.tried else _open(form)
    sources = trial.trial_images(context(), form.name, sheet.repeats)
    source = form.source or next((each.key for each in sources), "")
    if source:
        _try(sheet, source, next((each.view for each in sources if each.key == source), sheet.view))
    return render_template(
        "editor/index.html",
        sheet=sheet,
        sources=sources,
        source=source,
        regions=editing.regions_of(sheet.loaded_recipe.recipe),
        has_size=has_size,
        region_form=region_form,
        crop_place=region_form.crop_place(sheet.typed),
    )


def _take(form: _Edit) -> str:
    """Each try gets an address of its own, so that it outlasts Back, a reload and a change of language."""
    sheet = replace(_open(form), typed=region_form.typed_from(request.form), is_edited=True)
    region_form.rearrange(sheet.typed, form.wish)
    if _revise(sheet, form):
        show_success(_("Saved a new version of {name}", name=form.name))
        return url_for("editor.versions", name=form.name)
    key = secrets.token_hex(8)
    current_app.extensions["tried"].append(((form.name, key), sheet))
    place = {"name": form.name, "view": sheet.view, "region": sheet.region, "source": form.source, "tried": key}
    return f"{url_for('editor.edit')}?{urlencode(place)}"


def _recall(form: _Edit) -> _Sheet:
    kept: _Sheet | None = dict(current_app.extensions["tried"].copy()).get((form.name, form.tried))
    if kept:
        return replace(kept, errors=list(kept.errors), trials=[])
    return replace(_open(form), errors=[OperationError("try_forgotten", "those values are no longer kept")])


def _open(form: _Edit) -> _Sheet:
    file = editing.open_recipe(context(), form.name)
    loaded_recipe = file.loaded_recipe()
    view, name = (form.view, form.region) if form.view else next(iter(editing.regions_of(loaded_recipe.recipe)))
    return _Sheet(
        file, loaded_recipe, view, name, region_form.typed_of(editing.region_in(loaded_recipe.recipe, view, name))
    )


def _revise(sheet: _Sheet, form: _Edit) -> bool:
    """Whether it was saved. Only a version that has been shown is."""
    try:
        editing.require_unchanged(sheet.file, form.stamp)
    except OperationError as error:
        sheet.errors.append(error)
    try:
        sheet.draft = editing.edit_region(sheet.file, sheet.view, sheet.region, region_form.values_of(sheet.typed))
        if form.wish != "save" or sheet.errors:
            return False
        if form.seen != sheet.draft.after.version:
            raise OperationError("not_seen", "the values differ from those that were last tried")
        editing.save_recipe(context(), actor(), sheet.draft)
    except InputError as error:
        sheet.errors.append(error)
    except OSError as error:
        sheet.errors.append(OperationError("cannot_write", f"{sheet.file.target.parent}: {error.strerror}"))
    return not sheet.errors


def _try(sheet: _Sheet, source: str, view: str) -> None:
    try:
        file = trial.trial_image_file(context(), source)
        changed = [sheet.draft.after] if sheet.draft and sheet.draft.differences else []
        for loaded_recipe in (sheet.loaded_recipe, *changed):
            region = editing.region_in(loaded_recipe.recipe, view, sheet.region)
            sheet.trials.append(trial.try_recipe(loaded_recipe, view, region, file))
    except InputError as error:
        sheet.errors.append(error)
        sheet.trials.clear()


@screen.get("/picture")
@needs(Role.ENGINEER)
def picture() -> ResponseReturnValue:
    return picture_of(trial.trial_image_file(context(), request.args.get("source", "")), _PICTURE_SIDE)


@screen.get("/versions")
@needs(Role.ENGINEER)
def versions() -> str:
    form = read_form(_Version)
    file = editing.open_recipe(context(), form.name)
    return render_template(
        "editor/versions.html",
        file=file,
        entry=list_recipes(context(), only=form.name)[0],
        status=line_status(),
        kept=earlier_recipe_files(context(), form.name),
        chosen=form.kept,
        draft=None if form.kept is None else editing.earlier_version(context(), file, form.kept),
    )


@screen.post("/restore")
@needs(Role.ENGINEER)
def restore() -> ResponseReturnValue:
    form = read_form(_Version)
    file = editing.open_recipe(context(), form.name)
    editing.require_unchanged(file, form.stamp)
    editing.restore_recipe(context(), actor(), file, form.kept or 0)
    show_success(_("Restored the earlier version of {name}", name=form.name))
    return redirect(url_for("editor.versions", name=form.name))
