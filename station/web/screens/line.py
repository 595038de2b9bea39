"""The Line screen, and the pulse by which every screen knows that it still has the station."""

from dataclasses import replace
from http import HTTPStatus

from flask import Blueprint, Response, abort, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from station.config.yaml_file import fingerprint
from station.domain.status import LineStatus
from station.operations.production import line
from station.web.screens.dashboard_data import DashboardData, LastPartCache
from station.web.shared.access import EVERYONE, actor, context, may, needs
from station.web.shared.cache import cached, line_status

screen = Blueprint("line", __name__)
screen.record_once(lambda state: state.app.extensions.update(lookout=LastPartCache(state.app.config["SITE"])))

GLANCE_S = 0.5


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
    return Response(_lookout().picture(key) or abort(HTTPStatus.NOT_FOUND), mimetype="image/jpeg")


@screen.post("/line/reset")
@needs(*EVERYONE)
def reset() -> ResponseReturnValue:
    line.reset_line(context(), actor())
    return redirect(url_for("line.index"))


@screen.get("/pulse")
@needs(open=True)
def pulse() -> dict[str, object]:
    """`stamp` changes whenever the Line screen would."""
    status = line_status()
    if status is None or "watch" not in request.args:
        return {"line": status is not None}
    if not may("line.now"):
        abort(HTTPStatus.UNAUTHORIZED)
    return {"line": True, "stamp": fingerprint(repr(_by_the_minute(status)), _glance(status)[1])}


def _render(template: str) -> str:
    status = line_status()
    return render_template(template, status=status, dashboard=_glance(status)[0] if status else None)


def _lookout() -> LastPartCache:
    lookout: LastPartCache = current_app.extensions["lookout"]
    return lookout


def _glance(status: LineStatus) -> tuple[DashboardData, str]:
    def look() -> tuple[DashboardData, str]:
        dashboard = _lookout().dashboard(status)
        return dashboard, fingerprint(repr(dashboard))

    return cached("glance", GLANCE_S, look)


def _by_the_minute(status: LineStatus) -> LineStatus:
    """Without what changes more often than the screen."""
    masters = status.masters
    if masters and masters.seconds_left and masters.seconds_left > 60:
        masters = replace(masters, seconds_left=masters.seconds_left // 60 * 60)
    return replace(status, masters=masters, last_part=None, drift={})
