"""The recipe editor. It tries changes to a region's steps and limits on a stored image before they are saved."""

import re
import secrets
from collections import deque
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from station.config import Section, Text
from station.domain import InputError, OperationError
from station.operations.parts import has_size
from station.operations.recipes import (
    RecipeDraft,
    RecipeFile,
    RecipeTrial,
    earlier_version,
    edit_region,
    list_recipes,
    open_recipe,
    region_in,
    regions_of,
    require_unchanged,
    restore_recipe,
    save_recipe,
    trial_image_file,
    trial_images,
    trial_source,
    try_recipe,
)
from station.recipe import LoadedRecipe
from station.store.audit import Role, earlier_recipe_files
from station.web.screens import region_form
from station.web.screens.region_form import RegionTexts
from station.web.shared.access import actor, context, needs
from station.web.shared.cache import app_state, line_status
from station.web.shared.downloads import picture_response
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_success

screen = Blueprint("editor", __name__, url_prefix="/editor")

_KEPT_TRIES = 100
_PICTURE_SIDE = 1600
_PROBLEM_KEY = re.compile(r"regions\[\d+\]\.([\w.\[\]]+):")


class _EditorForm(Section):
    """The editor's own fields. `stamp` identifies the file as it was opened, and `seen` the version last tried."""

    name: Text
    view: str = ""
    region: str = ""
    source: str = ""
    stamp: str = ""
    seen: str = ""
    button: str = ""
    tried: str = ""


class _RecipeVersionForm(Section):
    name: Text
    kept: int | None = None
    stamp: str = ""


@dataclass
class _EditorState:
    """What the editor shows. After an error, it still shows everything that the error did not prevent."""

    file: RecipeFile
    loaded_recipe: LoadedRecipe
    view: str
    region: str
    texts: RegionTexts
    is_edited: bool = False
    draft: RecipeDraft | None = None
    errors: list[InputError] = field(default_factory=list)
    trials: list[RecipeTrial] = field(default_factory=list)

    @property
    def invalid_fields(self) -> set[str]:
        keys = (key for error in self.errors for key in _PROBLEM_KEY.findall(str(error)))
        return {".".join(re.findall(r"\w+", key)[:3]) for key in keys}

    @property
    def same_views(self) -> list[str]:
        regions = regions_of(self.loaded_recipe.recipe)
        return [view for (view, _), region in regions.items() if region == regions[self.view, self.region]]


@screen.route("", methods=["GET", "POST"])
@needs(Role.ENGINEER)
def edit() -> ResponseReturnValue:
    form = read_form(_EditorForm)
    if request.method == "POST":
        return redirect(_handle_post(form))
    editor = _state_of_try(form) if form.tried else _saved_state(form)
    sources = trial_images(context(), form.name, editor.same_views)
    source = form.source or next((each.key for each in sources), "")
    if source:
        _run_trials(editor, source, next((each.view for each in sources if each.key == source), editor.view))
    return render_template(
        "editor/index.html",
        editor=editor,
        sources=sources,
        source=source,
        regions=regions_of(editor.loaded_recipe.recipe),
        has_size=has_size,
        region_form=region_form,
        crop_position=region_form.crop_position(editor.texts),
    )


def _handle_post(form: _EditorForm) -> str:
    """Save or try the values, and give the next URL. Each try has its own URL, so that Back and reloading work."""
    editor = replace(_saved_state(form), texts=region_form.texts_from_form(request.form), is_edited=True)
    region_form.apply_button(editor.texts, form.button)
    if _validate_and_save(editor, form):
        show_success(_("Saved a new version of {name}", name=form.name))
        return url_for("editor.versions", name=form.name)
    key = secrets.token_hex(8)
    _recent_tries().append(((form.name, key), editor))
    query = {"name": form.name, "view": editor.view, "region": editor.region, "source": form.source, "tried": key}
    return f"{url_for('editor.edit')}?{urlencode(query)}"


def _recent_tries() -> deque[tuple[tuple[str, str], _EditorState]]:
    return app_state("editor_tries", lambda: deque(maxlen=_KEPT_TRIES))


def _state_of_try(form: _EditorForm) -> _EditorState:
    kept = dict(_recent_tries().copy()).get((form.name, form.tried))
    if kept:
        return replace(kept, errors=list(kept.errors), trials=[])
    return replace(_saved_state(form), errors=[OperationError("try_forgotten", "those values are no longer kept")])


def _saved_state(form: _EditorForm) -> _EditorState:
    file = open_recipe(context(), form.name)
    loaded_recipe = file.loaded_recipe()
    view, name = (form.view, form.region) if form.view else next(iter(regions_of(loaded_recipe.recipe)))
    return _EditorState(
        file,
        loaded_recipe,
        view,
        name,
        region_form.texts_of_region(region_in(loaded_recipe.recipe, view, name)),
    )


def _validate_and_save(editor: _EditorState, form: _EditorForm) -> bool:
    """Make the draft, save it if asked, and say whether it was saved. Only a draft that was tried is saved."""
    try:
        require_unchanged(editor.file, form.stamp)
    except OperationError as error:
        editor.errors.append(error)
    try:
        editor.draft = edit_region(editor.file, editor.view, editor.region, region_form.region_values(editor.texts))
        if form.button != "save" or editor.errors:
            return False
        if form.seen != editor.draft.after.version:
            raise OperationError("not_seen", "the values differ from those that were last tried")
        save_recipe(context(), actor(), editor.draft)
    except InputError as error:
        editor.errors.append(error)
    except OSError as error:
        editor.errors.append(OperationError("cannot_write", f"{editor.file.target.parent}: {error.strerror}"))
    return not editor.errors


def _run_trials(editor: _EditorState, source: str, view: str) -> None:
    try:
        file, part = trial_source(context(), source)
        changed = [editor.draft.after] if editor.draft and editor.draft.differences else []
        for loaded_recipe in (editor.loaded_recipe, *changed):
            region = region_in(loaded_recipe.recipe, view, editor.region)
            editor.trials.append(try_recipe(loaded_recipe, view, region, file, part))
    except InputError as error:
        editor.errors.append(error)
        editor.trials.clear()


@screen.get("/picture")
@needs(Role.ENGINEER)
def picture() -> ResponseReturnValue:
    return picture_response(trial_image_file(context(), request.args.get("source", "")), _PICTURE_SIDE)


@screen.get("/versions")
@needs(Role.ENGINEER)
def versions() -> str:
    form = read_form(_RecipeVersionForm)
    file = open_recipe(context(), form.name)
    return render_template(
        "editor/versions.html",
        file=file,
        entry=list_recipes(context(), only=form.name)[0],
        status=line_status(),
        kept=earlier_recipe_files(context(), form.name),
        chosen=form.kept,
        draft=None if form.kept is None else earlier_version(context(), file, form.kept),
    )


@screen.post("/restore")
@needs(Role.ENGINEER)
def restore() -> ResponseReturnValue:
    form = read_form(_RecipeVersionForm)
    file = open_recipe(context(), form.name)
    require_unchanged(file, form.stamp)
    restore_recipe(context(), actor(), file, form.kept or 0)
    show_success(_("Restored the earlier version of {name}", name=form.name))
    return redirect(url_for("editor.versions", name=form.name))
