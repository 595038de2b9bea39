"""One step of a calibration, from its shots to the saved version. The line runs it on a thread, while not ready."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from station.config.station_file import StationContext
from station.config.validation_messages import validation_problems
from station.domain.arrays import Array
from station.domain.errors import Fault, OperationError
from station.domain.status import Actor
from station.line.workers.device_set import DeviceSet
from station.quality.calibration.exposure import calibrate_exposure
from station.quality.calibration.scale import calibrate_scale_and_lens
from station.quality.calibration.shading import calibrate_dark_field, calibrate_flat_field
from station.quality.calibration.step import CalibrationSetup, CalibrationStepResult, CalibrationWarning
from station.recipe.light_checks import light_problems
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import View
from station.store.audit.audit_database import write_audit_entry
from station.store.audit.calibrations import CalibrationNote, save_calibration, station_calibration
from station.store.audit.unconfirmed_calibration import (
    UnconfirmedCalibration,
    load_unconfirmed_calibration,
    save_unconfirmed_calibration,
)
from station.vision.calibration.values import (
    Calibration,
    CalibrationOptions,
    CalibrationStep,
    LightingCalibration,
    brightness_setup_hash,
    calibration_name,
    measured_calibration_path,
)

_ROUTINES = {
    CalibrationStep.DARK: calibrate_dark_field,
    CalibrationStep.FLAT: calibrate_flat_field,
    CalibrationStep.EXPOSURE: calibrate_exposure,
    CalibrationStep.SCALE: calibrate_scale_and_lens,
}
_OWN_SETTINGS = {
    "grey": CalibrationStep.EXPOSURE,
    "pitch_mm": CalibrationStep.SCALE,
    "pitch_along_mm": CalibrationStep.SCALE,
}
_LEAST_SIDE = 64
_FRAME_TIMEOUT_S = 20


class Calibrator:
    """Runs calibration steps on a thread, with frames from the line's own cameras and lights."""

    def __init__(self, context: StationContext, device_set: DeviceSet) -> None:
        self._context, self._device_set = context, device_set

    @staticmethod
    def find_step(number: int) -> CalibrationStep:
        try:
            return CalibrationStep(number)
        except ValueError:
            steps = ", ".join(f"{step.value} {step.name.lower()}" for step in CalibrationStep)
            problem = f"there is no calibration step {number}. The steps are {steps}"
            raise OperationError("bad_request", problem) from None

    async def run(
        self, loaded_recipe: LoadedRecipe, step: CalibrationStep, view: str, actor: Actor, settings: dict[str, Any]
    ) -> dict[str, Any]:
        loop = asyncio.get_running_loop()

        def shoot(target: View) -> Array:
            # This exposure is not a recipe's, so nothing has checked yet that the lights can bear it.
            recipe = loaded_recipe.recipe.model_copy(update={"views": (target,)})
            if problems := list(light_problems(recipe, self._context.config.lights)):
                raise OperationError("device_refused", *problems)
            frame = asyncio.run_coroutine_threadsafe(self._device_set.take_frame(target, _FRAME_TIMEOUT_S), loop)
            return frame.result(_FRAME_TIMEOUT_S + 10)

        return await asyncio.to_thread(
            run_calibration_step, self._context, loaded_recipe, step, view, actor, shoot, **settings
        )


def run_calibration_step(
    context: StationContext,
    loaded_recipe: LoadedRecipe,
    step: CalibrationStep,
    view: str | None,
    actor: Actor,
    shoot: Callable[[View], Array],
    /,
    **settings: Any,
) -> dict[str, Any]:
    """Saves a new version, or refuses and leaves the old one. `shoot` must take the given view's exposure.

    A measurement with a warning is never saved at once. A later request confirms it, and then nothing is shot.
    """
    chosen = loaded_recipe.view(view)
    given, name = _settings(step, settings), calibration_name(chosen)
    running = loaded_recipe.calibration_of(chosen)
    try:
        _require_unedited(context, chosen, running)
        warned = _confirmed(context, loaded_recipe, step, chosen, actor, given)
        save_unconfirmed_calibration(context, None)
        if warned:
            calibration, note, warnings = warned.calibration, warned.note, []
        else:
            outcome = _measure(context, step, chosen, running, given, shoot)
            calibration, warnings = outcome.calibration, outcome.warnings
            figures, details = (outcome.as_found, outcome.as_left), tuple(warning.detail for warning in warnings)
            note = CalibrationNote(step.name.lower(), loaded_recipe.name, chosen.name, *figures, confirmed=details)
        _require_usable(context, replace(loaded_recipe, calibrations={**loaded_recipe.calibrations, name: calibration}))
        if warnings:
            waiting = UnconfirmedCalibration(
                id=secrets.token_hex(8), time=datetime.now(UTC), who=actor.name, step=step,
                product_version=loaded_recipe.version, settings=given, calibration=calibration, note=note,
            )  # fmt: skip
            save_unconfirmed_calibration(context, waiting)
            raise OperationError(warnings[0].code, *note.confirmed)
    except OperationError as refusal:
        why = {"step": step.name.lower(), "view": chosen.name, "refused": refusal.code, "detail": str(refusal)}
        write_audit_entry(context, actor, "calibration.refused", name, after=why)
        raise
    return asdict(save_calibration(context, actor, name, calibration, note, instead_of=running))


def _confirmed(
    context: StationContext,
    loaded_recipe: LoadedRecipe,
    step: CalibrationStep,
    view: View,
    actor: Actor,
    given: CalibrationOptions,
) -> UnconfirmedCalibration | None:
    """The measurement that this request confirms. None means that the target is to be measured."""
    last = load_unconfirmed_calibration(context)
    if last and (last.step, last.note.view, last.product_version) == (step, view.name, loaded_recipe.version):
        asked = given.model_dump(exclude={"confirm", "measurement"}, exclude_none=True)
        is_repeated = given.confirm and last.who == actor.name and asked.items() <= last.settings.model_dump().items()
        if given.measurement == last.id if given.measurement else is_repeated:
            return last
    if given.measurement:
        raise OperationError(
            "calibration_outdated", "that measurement is too old, or another has followed it; measure again"
        )
    return None


def _require_unedited(context: StationContext, view: View, running: Calibration | None) -> None:
    """A step adds to what the line runs and replaces the file, so it would either drop an edit or bring it in."""
    name = calibration_name(view)
    filed = station_calibration(context, name)
    if filed is None or (running and running.version == filed.version):
        return
    if running or filed.holds_for(context.config.cameras[view.camera]):
        remedy = (
            "take it up with 'station recipe use', or undo the edit"
            if view.calibration or filed.measured
            else f"name it as the calibration of view {view.name}, or move it away"
        )
        raise OperationError(
            "calibration_edited",
            f"{measured_calibration_path(context.folder, name)} is not what the line runs; {remedy}",
        )


def _measure(
    context: StationContext,
    step: CalibrationStep,
    view: View,
    old: Calibration | None,
    given: CalibrationOptions,
    shoot: Callable[[View], Array],
) -> CalibrationStepResult:
    camera = context.config.cameras[view.camera]
    if old and not old.holds_for(camera):
        old = None
    lighting = old.under(view) if old else LightingCalibration()
    exposure_us = round(_exposure_for(step, view, lighting, given) * lighting.exposure_factor, 2)
    try:
        first = shoot(view.model_copy(update={"exposure_us": exposure_us}))
        start, warnings = _start(old, first, camera.serial, view)
        outcome = _ROUTINES[step](CalibrationSetup(view, start, given, shoot, first, exposure_us))
    except Fault as fault:
        raise OperationError("shot_failed", f"{fault.reason.name.lower()}: {fault.detail}") from fault
    return replace(outcome, warnings=warnings + outcome.warnings)


def _exposure_for(step: CalibrationStep, view: View, lighting: LightingCalibration, given: CalibrationOptions) -> float:
    """A target is shot as it was the last time, since the PLC can give no settings."""
    last = lighting.card_for(view) if step == CalibrationStep.EXPOSURE else lighting.white
    if (
        last
        and last.setup == brightness_setup_hash(view)
        and step != CalibrationStep.DARK
        and not (given.exposure_percent or given.grey)
    ):
        return last.exposure_us
    return view.exposure_us * (given.exposure_percent or 100) / 100


def _start(
    old: Calibration | None, frame: Array, serial: str, view: View
) -> tuple[Calibration, list[CalibrationWarning]]:
    """What the step adds to. Nothing carries over from another frame size."""
    height, width = frame.shape
    if min(height, width) < _LEAST_SIDE:
        raise OperationError("shot_failed", f"the frame is {width}x{height} px; each side needs at least {_LEAST_SIDE}")
    blank = Calibration(serial=serial, width=width, height=None if view.line_scan else height, measured=True)
    if old is None:
        return blank, []
    if old.fits(frame) and (not old.measured or old.height == blank.height):
        return old.model_copy(update={"measured": True, "height": blank.height}), []
    detail = (
        f"the frame is {width}x{height} px, not {old.width}x{old.height or 'any'}: all steps would start afresh, "
        "and recipes that use the old size would stop"
    )
    return blank, [CalibrationWarning("calibration_far", detail)]


def _require_usable(context: StationContext, loaded_recipe: LoadedRecipe) -> None:
    if problems := list(light_problems(loaded_recipe.exposed, context.config.lights)):
        raise OperationError("calibration_exposure", *problems)


def _settings(step: CalibrationStep, settings: dict[str, Any]) -> CalibrationOptions:
    try:
        given = CalibrationOptions.model_validate(settings)
    except ValidationError as invalid:
        raise OperationError("bad_request", *validation_problems(invalid)) from None
    if strays := [name for name, owner in _OWN_SETTINGS.items() if getattr(given, name) and step != owner]:
        raise OperationError("bad_request", f"{strays[0]} is no setting of the step {step.name.lower()}")
    return given
