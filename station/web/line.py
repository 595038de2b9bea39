"""The Line screen."""

from flask import Blueprint, render_template

from station.web.access import EVERYONE, needs
from station.web.watch import line_status

screen = Blueprint("line", __name__)


@screen.get("/")
@needs(*EVERYONE, at_panel=True)
def index() -> str:
    return render_template("base.html")


@screen.get("/pulse")
@needs(open=True)
def pulse() -> dict[str, object]:
    return {"line": line_status() is not None}
