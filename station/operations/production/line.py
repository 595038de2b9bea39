"""Operating the running line. It carries each change out and audits it, whoever asks."""

import getpass
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
from pydantic import TypeAdapter, ValidationError

from station.config.station_file import StationContext
from station.domain.arrays import Array
from station.domain.errors import OperationError
from station.domain.status import STATION_ACTOR, Actor, LineStatus, PartKey
from station.line.commands.channel import Answer, ask
from station.line.commands.request import Request

_GLANCE_S = 1.0
_CHANGE_S = 180.0
_STATUS = TypeAdapter(LineStatus)
_REQUEST: TypeAdapter[Request] = TypeAdapter(Request)


@dataclass(frozen=True)
class LastPartImages:
    """Frames by view. A point in the camera's frame, times the view's scale, lies in the reduced one."""

    key: PartKey
    frames: Mapping[str, Array]
    scales: Mapping[str, float]


def command_line_actor() -> Actor:
    try:
        return Actor(getpass.getuser(), "command line")
    except (KeyError, OSError):  # a container's user may have no name
        return Actor("unknown", "command line")


def read_line_status(context: StationContext) -> LineStatus | None:
    """None if no line runs, or it does not answer."""
    answer = _glance(context, ask="status")
    return _STATUS.validate_python(answer.value) if answer else None


def read_last_part(
    context: StationContext, longest_side: int = 1024, known: PartKey | None = None
) -> LastPartImages | None:
    """None if there is none, or it is still the `known` one. A part that had no shots has no frames."""
    answer = _glance(context, ask="last_part", longest_side=longest_side, known=known)
    if answer is None or answer.value is None:
        return None
    frames, scales = {}, {}
    for view, frame in answer.frames.items():
        scale = min(1.0, longest_side / max(frame.shape))
        size = [max(1, round(side * scale)) for side in frame.shape[::-1]]
        frames[view] = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
        scales[view] = scale / answer.value["strides"][view]
    return LastPartImages(PartKey(**answer.value["key"]), frames, scales)


def use_recipe(context: StationContext, actor: Actor, name: str) -> LineStatus:
    """Naming the active recipe takes up any edit of its files."""
    return _change(context, actor, ask="use_recipe", recipe=name)


def reload_recipe(context: StationContext, actor: Actor, calibration: str | None = None) -> LineStatus:
    """Take up a release of the running version, or the named calibration as it now is. No other file is read again."""
    return _change(context, actor, ask="reload", calibration=calibration)


def reset_line(context: StationContext, actor: Actor) -> LineStatus:
    return _change(context, actor, ask="reset")


def hold_line(context: StationContext, actor: Actor) -> LineStatus:
    """Not ready until `resume`, even across a restart."""
    return _change(context, actor, ask="hold")


def resume_line(context: StationContext, actor: Actor) -> LineStatus:
    return _change(context, actor, ask="resume")


def take_live_frame(context: StationContext, actor: Actor, view: str) -> Array:
    """One uncorrected frame, while the line is held."""
    return _ask(context, actor, _CHANGE_S, ask="shoot", view=view).frames[view]


def calibrate_view(
    context: StationContext, actor: Actor, step: int, view: str | None = None, **settings: Any
) -> dict[str, Any]:
    """Do one step, with the line not ready meanwhile, and take up its result. Gives what it found."""
    return dict(_ask(context, actor, _CHANGE_S, ask="calibrate", step=int(step), view=view, settings=settings).value)


def begin_master_check(context: StationContext, actor: Actor) -> LineStatus:
    return _change(context, actor, ask="begin_master_check")


def cancel_master_check(context: StationContext, actor: Actor) -> LineStatus:
    return _change(context, actor, ask="cancel_master_check")


def begin_capture(
    context: StationContext,
    actor: Actor,
    name: str,
    *,
    count: int,
    recipe: str | None = None,
    exposure_us: float | None = None,
) -> LineStatus:
    """Store the next `count` triggers' frames, shot with the views of `recipe` or else of the active one."""
    return _change(context, actor, ask="begin_capture", name=name, count=count, recipe=recipe, exposure_us=exposure_us)


def end_capture(context: StationContext, actor: Actor) -> LineStatus:
    return _change(context, actor, ask="end_capture")


def start_job(context: StationContext, actor: Actor, part: str, **job: object) -> str:
    """Inspect the part that is in view, while no PLC runs the station. Gives the key that its record will have.

    `job` has the other fields of a StartJob.
    """
    return str(_ask(context, actor, _CHANGE_S, ask="start_job", part=part, **job).value)


def end_job(context: StationContext, actor: Actor, *, abort: bool) -> LineStatus:
    """Answers once no job runs."""
    return _change(context, actor, ask="end_job", abort=abort)


def _change(context: StationContext, actor: Actor, **request: Any) -> LineStatus:
    return _STATUS.validate_python(_ask(context, actor, _CHANGE_S, **request).value)


def _glance(context: StationContext, **request: Any) -> Answer | None:
    try:
        return _ask(context, STATION_ACTOR, _GLANCE_S, **request)
    except OperationError as refusal:
        if refusal.code in ("no_line", "no_answer"):
            return None
        raise


def _ask(context: StationContext, actor: Actor, timeout_s: float, **fields: Any) -> Answer:
    try:
        request = _REQUEST.validate_python(fields)
    except ValidationError as invalid:
        raise OperationError(
            "bad_request", *(f"{error['loc'][1]}: {error['msg']}" for error in invalid.errors())
        ) from None
    return ask(context, actor, request, timeout_s)
