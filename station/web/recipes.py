"""The Recipes screen: switching in two taps."""

from flask import Blueprint, redirect, render_template, url_for
from werkzeug import Response

from station.core.yamlfile import Section, Text
from station.operations import line, recipes
from station.store.users import Role
from station.web.access import EVERYONE, actor, needs, site
from station.web.forms import fields
from station.web.notices import done
from station.web.watch import line_status

screen = Blueprint("recipes", __name__, url_prefix="/recipes")


class _Choice(Section):
    name: Text


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    entries = [entry for entry in recipes.listing(site()) if entry.active or not entry.shipped]
    return render_template("recipes.html", entries=entries, status=line_status(), simulated=site().is_simulated)


@screen.post("/use")
@needs(Role.OPERATOR, Role.ENGINEER)
def use() -> Response:
    status = line.use_recipe(site(), actor(), fields(_Choice).name)
    done("recipes.switched", name=status.recipe.name)
    return redirect(url_for("line.index"))
