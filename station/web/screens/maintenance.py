"""The Maintenance screen: the live picture, the calibration steps, their history, and the devices."""

from base64 import b64encode
from typing import Annotated

import cv2
from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from station.config import Name, Section, Text, fingerprint
from station.domain import InputError, LineStatus, OperationError
from station.operations.maintenance import (
    awaiting_confirmation,
    calibration_history,
    dot_sheet_for,
    last_calibration_result,
    live_picture,
    roll_back_calibration,
    run_calibration_step,
    view_calibration,
)
from station.operations.production import hold_line, resume_line
from station.store.audit import Role
from station.vision.calibration import CalibrationOptions, CalibrationStep
from station.vision.defects import draw_defects
from station.web.shared.access import EVERYONE, actor, context, needs, referring_path
from station.web.shared.cache import app_state, cached, line_status
from station.web.shared.downloads import attachment
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_error, show_success

screen = Blueprint("maintenance", __name__, url_prefix="/maintenance")

_LIVE_S, _LIVE_SIDE = 0.3, 960
_MIN_BRIGHTNESS = 20
_VERSIONS = 50


class _CalibrationStepForm(Section):
    view: Name | None = None
    step: CalibrationStep = CalibrationStep.DARK


class _DotSheetQuery(_CalibrationStepForm):
    width: float | None = None
    height: float | None = None


class _RollbackForm(Section):
    name: Text
    number: int


class _HistoryQuery(Section):
    count: Annotated[int, Field(ge=1, le=100_000)] = _VERSIONS


def _best_focus() -> dict[str, float]:
    """Give the best focus of each view since the line was held."""
    return app_state("best_focus", dict)


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    """Show one calibration step. After a refused step, the query holds the values that were entered."""
    choice, status, subject, last, warned = read_form(_CalibrationStepForm), line_status(), None, None, None
    try:
        subject = view_calibration(context(), choice.view)
    except InputError as error:
        show_error(error)
    else:
        last = last_calibration_result(context(), subject, choice.step)
        warned = awaiting_confirmation(context(), subject, choice.step)
    steps, given = list(CalibrationStep), read_form(CalibrationOptions)
    values = {"subject": subject, "step": choice.step, "steps": steps, "given": given, "last": last, "warned": warned}
    return render_template("maintenance/index.html", status=status, **values)


@screen.get("/changed")
@needs(*EVERYONE)
def changed() -> str:
    """Make the screen reload when someone else has held, resumed or calibrated the line, or switched its recipe."""
    status = line_status()
    return "<span data-reload></span>" if status and _status_stamp(status) != request.args.get("since") else ""


@screen.app_template_global("maintenance_stamp")
def _status_stamp(status: LineStatus | None) -> str:
    return fingerprint(status.recipe.name, status.recipe.version, status.held_by or "") if status else ""


@screen.get("/history")
@needs(*EVERYONE)
def history() -> str:
    count = read_form(_HistoryQuery).count
    versions = calibration_history(context(), count=count)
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
    view = read_form(_CalibrationStepForm).view or ""
    return render_template(
        "maintenance/live.html", view=view, **cached(("live", view), _LIVE_S, lambda: _live_values(view))
    )


def _live_values(view: str) -> dict[str, object]:
    picture = live_picture(context(), actor(), view)
    best = _best_focus()
    # A capped lens shows only noise, which measures as sharper than any real scene.
    if picture.brightness >= _MIN_BRIGHTNESS:
        best[view] = max(best.get(view, 0), picture.focus)
    jpeg = cv2.imencode(".jpg", draw_defects(picture.frame, (), _LIVE_SIDE))[1]
    return {"picture": picture, "best": best.get(view, 0), "jpeg": b64encode(jpeg.tobytes()).decode()}


@screen.post("/focus")
@needs(Role.MAINTENANCE)
def forget_focus() -> ResponseReturnValue:
    _best_focus().clear()
    return redirect(referring_path())


@screen.post("/hold")
@needs(Role.MAINTENANCE)
def hold() -> ResponseReturnValue:
    hold_line(context(), actor())
    _best_focus().clear()
    return redirect(referring_path())


@screen.post("/resume")
@needs(Role.MAINTENANCE)
def resume() -> ResponseReturnValue:
    resume_line(context(), actor())
    show_success(_("The line is no longer held"))
    return redirect(referring_path())


@screen.post("/calibrate")
@needs(Role.MAINTENANCE)
def calibrate() -> ResponseReturnValue:
    choice, settings = read_form(_CalibrationStepForm), read_form(CalibrationOptions).model_dump(exclude_defaults=True)
    try:
        entry = run_calibration_step(context(), actor(), choice.step, choice.view, **settings)
    except OperationError as error:
        show_error(error)
        return redirect(url_for(".index", view=choice.view, step=choice.step.value, **settings))
    show_success(_("Saved as version {number}", number=entry.number))
    return redirect(url_for(".index", view=choice.view, step=choice.step.value))


@screen.post("/rollback")
@needs(Role.MAINTENANCE)
def rollback() -> ResponseReturnValue:
    form = read_form(_RollbackForm)
    roll_back_calibration(context(), actor(), form.name, form.number)
    show_success(_("Version {number} is in use again", number=form.number))
    return redirect(url_for(".history"))


@screen.get("/target.svg")
@needs(*EVERYONE)
def target() -> Response:
    form = read_form(_DotSheetQuery)
    given = None if form.width is None and form.height is None else (form.width or 0, form.height or 0)
    sheet = dot_sheet_for(view_calibration(context(), form.view), given)
    return attachment(sheet.svg(), f"target-{sheet.pitch_mm:g}mm.svg", "image/svg+xml")
