"""The Capture screen, which stores frames of a new product and sorts them into good and bad."""

from typing import Literal

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import NonNegativeInt

from station.config import Section, Text
from station.operations.production import (
    begin_capture,
    capture_names,
    captured_frame_file,
    end_capture,
    open_capture,
    sort_frame,
)
from station.operations.recipes import recipe_names
from station.store.audit import Role
from station.store.images import MAX_NAME, MAX_PARTS
from station.web.shared.access import EVERYONE, actor, context, needs
from station.web.shared.cache import line_status
from station.web.shared.downloads import picture_response
from station.web.shared.forms import read_form

screen = Blueprint("capture", __name__, url_prefix="/capture")

_Pile = Literal["unsorted", "good", "bad"]
_THUMBNAILS = 8


class _BeginCaptureForm(Section):
    name: Text
    count: int
    recipe: Text | None = None
    exposure_us: float | None = None


class _FramePosition(Section):
    """Points at frame number `at` of the pile `shown`. `moved` and `was` let the last sorting be undone."""

    name: Text
    shown: _Pile = "unsorted"
    at: NonNegativeInt = 0
    moved: str = ""
    was: str = ""


class _SortFrameForm(_FramePosition):
    file: Text
    pile: _Pile
    kind: str = ""


class _CapturedPictureQuery(Section):
    name: Text
    file: Text
    side: int | None = None


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    return render_template(
        "capture/index.html",
        status=line_status(),
        captures=[open_capture(context(), name) for name in capture_names(context())],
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
    form = read_form(_BeginCaptureForm)
    begin_capture(context(), actor(), form.name, count=form.count, recipe=form.recipe, exposure_us=form.exposure_us)
    return redirect(url_for("capture.index"))


@screen.post("/end")
@needs(Role.ENGINEER)
def end() -> ResponseReturnValue:
    end_capture(context(), actor())
    return redirect(url_for("capture.index"))


@screen.get("/frames")
@needs(*EVERYONE)
def frames() -> str:
    position = read_form(_FramePosition)
    found = open_capture(context(), position.name)
    pile = found.pile(position.shown)
    at = min(position.at, max(0, len(pile) - 1))
    first = at - at % _THUMBNAILS
    return render_template(
        "capture/frames.html",
        found=found,
        position=position,
        pile=pile,
        at=at,
        thumbs=list(enumerate(pile[first : first + _THUMBNAILS], first)),
        page_size=_THUMBNAILS,
        moved=next((frame for frame in found.frames if frame.file == position.moved), None),
    )


@screen.post("/sort")
@needs(Role.ENGINEER)
def sort() -> ResponseReturnValue:
    form = read_form(_SortFrameForm)
    moved = sort_frame(context(), actor(), form.name, form.file, form.pile, form.kind)
    undoable = None if form.moved == form.file else moved.file
    return redirect(
        url_for("capture.frames", name=form.name, shown=form.shown, at=form.at, moved=undoable, was=form.was)
    )


@screen.get("/picture")
@needs(*EVERYONE)
def picture() -> ResponseReturnValue:
    form = read_form(_CapturedPictureQuery)
    return picture_response(captured_frame_file(context(), form.name, form.file), form.side)
