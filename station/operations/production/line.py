"""Operating the running line. Each function sends one request, and the request's `handle` method does the work."""

import getpass
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2

from station.config import StationContext
from station.domain import STATION_ACTOR, Actor, Array, LineStatus, OperationError, PartKey, image_size
from station.line.commands import (
    AnswerT,
    BeginCapture,
    BeginMasterCheck,
    Calibrate,
    CancelMasterCheck,
    EndCapture,
    EndJob,
    GetLastPart,
    GetStatus,
    Hold,
    ReloadRecipe,
    Request,
    Reset,
    Resume,
    StartJob,
    TakeLiveFrame,
    UseRecipe,
    send_request,
)

_READ_TIMEOUT_S = 1.0


@dataclass(frozen=True)
class LastPartImages:
    """The last part's reduced frames, by view. Multiply a point in the camera's frame by the view's scale."""

    key: PartKey
    frames: Mapping[str, Array]
    scales: Mapping[str, float]


def command_line_actor() -> Actor:
    try:
        return Actor(getpass.getuser(), "command line")
    except (KeyError, OSError):  # a container's user may have no name
        return Actor("unknown", "command line")


def read_line_status(context: StationContext) -> LineStatus | None:
    """Gives None if no line runs, or if it does not answer."""
    return _read(context, GetStatus())


def read_last_part(
    context: StationContext, longest_side: int = 1024, known: PartKey | None = None
) -> LastPartImages | None:
    """Gives None if there is no part, or if it is still the `known` one."""
    if (part := _read(context, GetLastPart(longest_side=longest_side, known=known))) is None:
        return None
    frames, scales = {}, {}
    for view, frame in part.frames.items():
        scale = min(1.0, longest_side / max(frame.shape))
        size = [max(1, round(side * scale)) for side in image_size(frame)]
        frames[view] = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
        scales[view] = scale / part.strides[view]
    return LastPartImages(part.key, frames, scales)


def reset_line(context: StationContext, actor: Actor) -> LineStatus:
    return send_request(context, actor, Reset())


def hold_line(context: StationContext, actor: Actor) -> LineStatus:
    return send_request(context, actor, Hold())


def resume_line(context: StationContext, actor: Actor) -> LineStatus:
    return send_request(context, actor, Resume())


def use_recipe(context: StationContext, actor: Actor, name: str) -> LineStatus:
    return send_request(context, actor, UseRecipe(recipe=name))


def reload_recipe(context: StationContext, actor: Actor, calibration: str | None = None) -> LineStatus:
    return send_request(context, actor, ReloadRecipe(calibration=calibration))


def take_live_frame(context: StationContext, actor: Actor, view: str) -> Array:
    return send_request(context, actor, TakeLiveFrame(view=view))


def calibrate_view(
    context: StationContext, actor: Actor, step: int, view: str | None = None, **settings: Any
) -> dict[str, Any]:
    return send_request(context, actor, Calibrate(step=int(step), view=view, settings=settings))


def begin_master_check(context: StationContext, actor: Actor) -> LineStatus:
    return send_request(context, actor, BeginMasterCheck())


def cancel_master_check(context: StationContext, actor: Actor) -> LineStatus:
    return send_request(context, actor, CancelMasterCheck())


def begin_capture(
    context: StationContext,
    actor: Actor,
    name: str,
    *,
    count: int,
    recipe: str | None = None,
    exposure_us: float | None = None,
) -> LineStatus:
    return send_request(context, actor, BeginCapture(name=name, count=count, recipe=recipe, exposure_us=exposure_us))


def end_capture(context: StationContext, actor: Actor) -> LineStatus:
    return send_request(context, actor, EndCapture())


def start_job(context: StationContext, actor: Actor, part: str, **other_fields: Any) -> str:
    return send_request(context, actor, StartJob(part=part, **other_fields))


def end_job(context: StationContext, actor: Actor, *, abort: bool) -> LineStatus:
    return send_request(context, actor, EndJob(abort=abort))


def _read(context: StationContext, request: Request[AnswerT]) -> AnswerT | None:
    try:
        return send_request(context, STATION_ACTOR, request, _READ_TIMEOUT_S)
    except OperationError as error:
        if error.code in ("no_line", "no_answer"):
            return None
        raise
