"""The Recipes screen: switching in two taps."""

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug import Response

from station.config.yaml_file import Section, Text, fingerprint
from station.domain.status import LineStatus
from station.operations.production import line
from station.operations.recipes.recipe_list import list_recipes
from station.store.audit.users import Role
from station.web.shared.access import EVERYONE, actor, context, needs
from station.web.shared.cache import line_status
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_success

screen = Blueprint("recipes", __name__, url_prefix="/recipes")


class _Choice(Section):
    name: Text


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    status, configured = line_status(), context().config.recipe
    own = [entry for entry in list_recipes(context()) if not entry.shipped or entry.active or entry.name == configured]
    return render_template(
        "recipes.html", entries=own, status=status, seen=_news(status), simulated=context().is_simulated
    )


@screen.get("/changed")
@needs(*EVERYONE)
def changed() -> str:
    """Reloads the screen once someone else, or the PLC, has switched or tried to."""
    status = line_status()
    return "<span data-reload></span>" if status and _news(status) != request.args.get("since") else ""


@screen.post("/use")
@needs(Role.OPERATOR, Role.ENGINEER)
def use() -> Response:
    status = line.use_recipe(context(), actor(), read_form(_Choice).name)
    show_success(_("The recipe is now {name}", name=status.recipe.name))
    return redirect(url_for("line.index"))


def _news(status: LineStatus | None) -> str:
    return fingerprint(repr(status.recipe), status.switch_problem) if status else ""
