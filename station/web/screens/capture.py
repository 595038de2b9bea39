"""The Capture screen: taking a new product's frames, and sorting them."""

from typing import Literal

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import NonNegativeInt

from station.config.yaml_file import Section, Text
from station.operations.production import line
from station.operations.production.capture import capture_names, captured_frame_file, open_capture, sort_frame
from station.operations.recipes.recipe_list import recipe_names
from station.store.audit.users import Role
from station.store.images.captures import MAX_NAME, MAX_PARTS
from station.web.shared.access import EVERYONE, actor, context, needs
from station.web.shared.cache import line_status
from station.web.shared.forms import read_form
from station.web.shared.pictures import picture_of

screen = Blueprint("capture", __name__, url_prefix="/capture")

_Pile = Literal["unsorted", "good", "bad"]
_THUMBS = 8


class _Begin(Section):
    name: Text
    count: int
    recipe: Text | None = None
    exposure_us: float | None = None


class _Place(Section):
    """The frame that is number `at` of the pile `shown`. `moved` came from that pile's class `was`, and can go back."""

    name: Text
    shown: _Pile = "unsorted"
    at: NonNegativeInt = 0
    moved: str = ""
    was: str = ""


class _Sort(_Place):
    file: Text
    pile: _Pile
    kind: str = ""


class _Picture(Section):
    name: Text
    file: Text
    side: int | None = None


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    return render_template(
        "capture/index.html",
        status=line_status(),
        sets=[open_capture(context(), name) for name in capture_names(context())],
        recipes=recipe_names(context()),
        limits={"name": MAX_NAME, "count": MAX_PARTS},
    )


@screen.get("/progress")
@needs(*EVERYONE)
def progress() -> str:
    return render_template("capture/progress.html", status=line_status())


@screen.post("/begin")
@needs(Role.ENGINEER)
def begin() -> ResponseReturnValue:
    form = read_form(_Begin)
    line.begin_capture(
        context(), actor(), form.name, count=form.count, recipe=form.recipe, exposure_us=form.exposure_us
    )
    return redirect(url_for("capture.index"))


@screen.post("/end")
@needs(Role.ENGINEER)
def end() -> ResponseReturnValue:
    line.end_capture(context(), actor())
    return redirect(url_for("capture.index"))


@screen.get("/frames")
@needs(*EVERYONE)
def frames() -> str:
    place = read_form(_Place)
    found = open_capture(context(), place.name)
    pile = found.pile(place.shown)
    at = min(place.at, max(0, len(pile) - 1))
    first = at - at % _THUMBS
    return render_template(
        "capture/frames.html",
        found=found,
        place=place,
        pile=pile,
        at=at,
        thumbs=list(enumerate(pile[first : first + _THUMBS], first)),
        turn=_THUMBS,
        moved=next((frame for frame in found.frames if frame.file == place.moved), None),
    )


@screen.post("/sort")
@needs(Role.ENGINEER)
def sort() -> ResponseReturnValue:
    form = read_form(_Sort)
    moved = sort_frame(context(), actor(), form.name, form.file, form.pile, form.kind)
    undoable = None if form.moved == form.file else moved.file
    return redirect(
        url_for("capture.frames", name=form.name, shown=form.shown, at=form.at, moved=undoable, was=form.was)
    )


@screen.get("/picture")
@needs(*EVERYONE)
def picture() -> ResponseReturnValue:
    form = read_form(_Picture)
    return picture_of(captured_frame_file(context(), form.name, form.file), form.side)
