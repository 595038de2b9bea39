"""The Recipes screen, which switches the line to another recipe."""

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from station.config import Section, Text, fingerprint
from station.domain import LineStatus
from station.operations.production import use_recipe
from station.operations.recipes import list_recipes
from station.store.audit import Role
from station.web.shared.access import EVERYONE, actor, context, needs
from station.web.shared.cache import line_status
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_success

screen = Blueprint("recipes", __name__, url_prefix="/recipes")


class _UseRecipeForm(Section):
    name: Text


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    status, configured = line_status(), context().config.recipe
    own = [entry for entry in list_recipes(context()) if not entry.shipped or entry.active or entry.name == configured]
    return render_template(
        "recipes.html", entries=own, status=status, seen=_status_stamp(status), simulated=context().is_simulated
    )


@screen.get("/changed")
@needs(*EVERYONE)
def changed() -> str:
    """Make the screen reload when someone else, or the PLC, has switched the recipe or tried to."""
    status = line_status()
    return "<span data-reload></span>" if status and _status_stamp(status) != request.args.get("since") else ""


@screen.post("/use")
@needs(Role.OPERATOR, Role.ENGINEER)
def use() -> Response:
    status = use_recipe(context(), actor(), read_form(_UseRecipeForm).name)
    show_success(_("The recipe is now {name}", name=status.recipe.name))
    return redirect(url_for("line.index"))


def _status_stamp(status: LineStatus | None) -> str:
    return fingerprint(repr(status.recipe), status.switch_problem) if status else ""
