"""The Maintenance screen: the live picture, calibration step by step, its history, and the devices."""

from base64 import b64encode
from typing import Annotated, Any

import cv2
from flask import Blueprint, Response, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from station.config.yaml_file import Name, Section, Text, fingerprint
from station.domain.errors import InputError, OperationError
from station.domain.status import LineStatus
from station.operations.maintenance import calibration
from station.operations.production import line
from station.store.audit.users import Role
from station.vision.calibration.values import CalibrationOptions, CalibrationStep
from station.vision.defects.drawing import draw_defects
from station.web.shared.access import EVERYONE, actor, came_from, context, needs
from station.web.shared.cache import cached, line_status
from station.web.shared.downloads import attachment
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_error, show_success

screen = Blueprint("maintenance", __name__, url_prefix="/maintenance")

_LIVE_S, _LIVE_SIDE = 0.3, 960
_LEAST_LIT = 20
_VERSIONS = 50


class _Place(Section):
    view: Name | None = None
    step: CalibrationStep = CalibrationStep.DARK


class _Field(_Place):
    width: float | None = None
    height: float | None = None


class _Rollback(Section):
    name: Text
    number: int


class _Versions(Section):
    count: Annotated[int, Field(ge=1, le=100_000)] = _VERSIONS


@screen.record_once
def _prepare(state: Any) -> None:
    state.app.extensions["best_focus"] = {}


def _best_focus() -> dict[str, float]:
    """By view, since the line was held."""
    best: dict[str, float] = current_app.extensions["best_focus"]
    return best


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    """After a refusal, the query holds the form's values."""
    place, status, subject, last, warned = read_form(_Place), line_status(), None, None, None
    try:
        subject = calibration.view_calibration(context(), place.view)
    except InputError as error:
        show_error(error)
    else:
        last = calibration.last_calibration_result(context(), subject, place.step)
        warned = calibration.awaiting_confirmation(context(), subject, place.step)
    shown = {
        "subject": subject,
        "step": place.step,
        "steps": list(CalibrationStep),
        "given": read_form(CalibrationOptions),
        "last": last,
    }
    return render_template("maintenance/index.html", status=status, warned=warned, **shown)


@screen.get("/changed")
@needs(*EVERYONE)
def changed() -> str:
    """Reloads the screen once someone else has held, resumed, calibrated or switched."""
    status = line_status()
    return "<span data-reload></span>" if status and _news(status) != request.args.get("since") else ""


@screen.app_template_global("maintenance_news")
def _news(status: LineStatus | None) -> str:
    return fingerprint(status.recipe.name, status.recipe.version, status.held_by or "") if status else ""


@screen.get("/history")
@needs(*EVERYONE)
def history() -> str:
    count = read_form(_Versions).count
    versions = calibration.calibration_history(context(), count=count)
    return render_template("maintenance/history.html", versions=versions, count=count, status=line_status())


@screen.get("/devices")
@needs(*EVERYONE)
def devices() -> str:
    return render_template("maintenance/devices.html", status=line_status())


@screen.get("/devices/now")
@needs(*EVERYONE)
def devices_now() -> str:
    return render_template("maintenance/health.html", status=line_status())


@screen.get("/live")
@needs(Role.MAINTENANCE)
def live() -> str:
    view = read_form(_Place).view or ""
    return render_template("maintenance/live.html", view=view, **cached(("live", view), _LIVE_S, lambda: _look(view)))


def _look(view: str) -> dict[str, object]:
    picture = calibration.live_picture(context(), actor(), view)
    best = _best_focus()
    # A capped lens shows only noise, whose sharpness no scene could match.
    if picture.brightness >= _LEAST_LIT:
        best[view] = max(best.get(view, 0), picture.focus)
    jpeg = cv2.imencode(".jpg", draw_defects(picture.frame, (), _LIVE_SIDE))[1]
    return {"picture": picture, "best": best.get(view, 0), "jpeg": b64encode(jpeg.tobytes()).decode()}


@screen.post("/focus")
@needs(Role.MAINTENANCE)
def forget_focus() -> ResponseReturnValue:
    _best_focus().clear()
    return redirect(came_from())


@screen.post("/hold")
@needs(Role.MAINTENANCE)
def hold() -> ResponseReturnValue:
    line.hold_line(context(), actor())
    _best_focus().clear()
    return redirect(came_from())


@screen.post("/resume")
@needs(Role.MAINTENANCE)
def resume() -> ResponseReturnValue:
    line.resume_line(context(), actor())
    show_success(_("The line is no longer held"))
    return redirect(came_from())


@screen.post("/calibrate")
@needs(Role.MAINTENANCE)
def calibrate() -> ResponseReturnValue:
    place, settings = read_form(_Place), read_form(CalibrationOptions).model_dump(exclude_defaults=True)
    try:
        entry = calibration.run_calibration_step(context(), actor(), place.step, place.view, **settings)
    except OperationError as refusal:
        show_error(refusal)
        return redirect(url_for(".index", view=place.view, step=place.step.value, **settings))
    show_success(_("Saved as version {number}", number=entry.number))
    return redirect(url_for(".index", view=place.view, step=place.step.value))


@screen.post("/rollback")
@needs(Role.MAINTENANCE)
def rollback() -> ResponseReturnValue:
    asked = read_form(_Rollback)
    calibration.roll_back_calibration(context(), actor(), asked.name, asked.number)
    show_success(_("Version {number} is in use again", number=asked.number))
    return redirect(url_for(".history"))


@screen.get("/target.svg")
@needs(*EVERYONE)
def target() -> Response:
    asked = read_form(_Field)
    given = None if asked.width is None and asked.height is None else (asked.width or 0, asked.height or 0)
    sheet = calibration.dot_sheet_for(calibration.view_calibration(context(), asked.view), given)
    return attachment(sheet.svg(), f"target-{sheet.pitch_mm:g}mm.svg", "image/svg+xml")
