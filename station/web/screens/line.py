"""The Line screen, and the pulse: a small request by which every screen checks its connection to the station."""

from dataclasses import replace
from http import HTTPStatus

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from station.config import fingerprint
from station.domain import LineStatus
from station.operations.production import reset_line
from station.web.screens.dashboard_data import DashboardData, LastPartCache
from station.web.shared.access import EVERYONE, actor, context, may, needs
from station.web.shared.cache import app_state, cached, line_status

screen = Blueprint("line", __name__)

DASHBOARD_S = 0.5


@screen.get("/")
@needs(*EVERYONE, at_panel=True)
def index() -> str:
    return _render("line/index.html")


@screen.get("/line/now")
@needs(*EVERYONE, at_panel=True)
def now() -> str:
    if line_status() is None:
        abort(HTTPStatus.SERVICE_UNAVAILABLE)
    return _render("line/now.html")


@screen.get("/line/picture/<key>")
@needs(*EVERYONE, at_panel=True)
def picture(key: str) -> Response:
    return Response(_last_part_cache().picture(key) or abort(HTTPStatus.NOT_FOUND), mimetype="image/jpeg")


@screen.post("/line/reset")
@needs(*EVERYONE)
def reset() -> ResponseReturnValue:
    reset_line(context(), actor())
    return redirect(url_for("line.index"))


@screen.get("/pulse")
@needs(open=True)
def pulse() -> dict[str, object]:
    """Say whether the line runs. For the Line screen, add a stamp that changes whenever that screen changes."""
    status = line_status()
    if status is None or "watch" not in request.args:
        return {"line": status is not None}
    if not may("line.now"):
        abort(HTTPStatus.UNAUTHORIZED)
    return {"line": True, "stamp": fingerprint(repr(_without_fast_changes(status)), _dashboard_and_stamp(status)[1])}


def _render(template: str) -> str:
    status = line_status()
    return render_template(template, status=status, dashboard=_dashboard_and_stamp(status)[0] if status else None)


def _last_part_cache() -> LastPartCache:
    return app_state("last_part", lambda: LastPartCache(context()))


def _dashboard_and_stamp(status: LineStatus) -> tuple[DashboardData, str]:
    def read() -> tuple[DashboardData, str]:
        dashboard = _last_part_cache().dashboard(status)
        return dashboard, fingerprint(repr(dashboard))

    return cached("dashboard", DASHBOARD_S, read)


def _without_fast_changes(status: LineStatus) -> LineStatus:
    """Leave out what changes more often than the screen shows, so that the stamp stays the same."""
    masters = status.masters
    if masters and masters.seconds_left and masters.seconds_left > 60:
        masters = replace(masters, seconds_left=masters.seconds_left // 60 * 60)
    return replace(status, masters=masters, last_part=None, drift={})
