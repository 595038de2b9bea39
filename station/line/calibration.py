"""Running one calibration step on the line, from taking its frames to saving the new version."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from station.config import StationContext, validation_problems
from station.domain import Actor, Array, Fault, OperationError
from station.line.workers.device_set import DeviceSet
from station.quality.calibration import (
    CalibrationSetup,
    CalibrationStepResult,
    CalibrationWarning,
    calibrate_dark_field,
    calibrate_exposure,
    calibrate_flat_field,
    calibrate_scale_and_lens,
)
from station.recipe import LoadedRecipe, View, light_problems
from station.store.audit import (
    CalibrationNote,
    UnconfirmedCalibration,
    load_unconfirmed_calibration,
    save_calibration,
    save_unconfirmed_calibration,
    station_calibration,
    write_audit_entry,
)
from station.vision.calibration import (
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
_STEP_OF_SETTING = {
    "grey": CalibrationStep.EXPOSURE,
    "pitch_mm": CalibrationStep.SCALE,
    "pitch_along_mm": CalibrationStep.SCALE,
}
_MIN_SIDE = 64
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
    """Saves a new version, or refuses and keeps the old one. `shoot` must use the exposure of the view that it gets.

    A measurement with a warning is never saved at once. A later request confirms it, and takes no frames.
    """
    chosen = loaded_recipe.view(view)
    options, name = _read_options(step, settings), calibration_name(chosen)
    running = loaded_recipe.calibration_of(chosen)
    try:
        _require_unedited(context, chosen, running)
        confirmed = _confirmed_measurement(context, loaded_recipe, step, chosen, actor, options)
        save_unconfirmed_calibration(context, None)
        if confirmed:
            calibration, note, warnings = confirmed.calibration, confirmed.note, []
        else:
            result = _measure(context, step, chosen, running, options, shoot)
            calibration, warnings = result.calibration, result.warnings
            figures, details = (result.as_found, result.as_left), tuple(warning.detail for warning in warnings)
            note = CalibrationNote(step.name.lower(), loaded_recipe.name, chosen.name, *figures, confirmed=details)
        _require_lights_allow(
            context, replace(loaded_recipe, calibrations={**loaded_recipe.calibrations, name: calibration})
        )
        if warnings:
            waiting = UnconfirmedCalibration(
                id=secrets.token_hex(8), time=datetime.now(UTC), who=actor.name, step=step,
                product_version=loaded_recipe.version, settings=options, calibration=calibration, note=note,
            )  # fmt: skip
            save_unconfirmed_calibration(context, waiting)
            raise OperationError(warnings[0].code, *note.confirmed)
    except OperationError as error:
        why = {"step": step.name.lower(), "view": chosen.name, "refused": error.code, "detail": str(error)}
        write_audit_entry(context, actor, "calibration.refused", name, after=why)
        raise
    return asdict(save_calibration(context, actor, name, calibration, note, instead_of=running))


def _confirmed_measurement(
    context: StationContext,
    loaded_recipe: LoadedRecipe,
    step: CalibrationStep,
    view: View,
    actor: Actor,
    options: CalibrationOptions,
) -> UnconfirmedCalibration | None:
    """Finds the measurement that this request confirms. None means that the target must be measured."""
    last = load_unconfirmed_calibration(context)
    if last and (last.step, last.note.view, last.product_version) == (step, view.name, loaded_recipe.version):
        asked = options.model_dump(exclude={"confirm", "measurement"}, exclude_none=True)
        is_repeated = options.confirm and last.who == actor.name and asked.items() <= last.settings.model_dump().items()
        if options.measurement == last.id if options.measurement else is_repeated:
            return last
    if options.measurement:
        raise OperationError("calibration_outdated", "that measurement is too old or was replaced. Measure again")
    return None


def _require_unedited(context: StationContext, view: View, running: Calibration | None) -> None:
    """Refuses if the calibration's file has been edited. A step would overwrite that edit, or put it to use unseen."""
    name = calibration_name(view)
    on_disk = station_calibration(context, name)
    if on_disk is None or (running and running.version == on_disk.version):
        return
    if running or on_disk.is_for_camera(context.config.cameras[view.camera]):
        remedy = (
            "Load it with 'station recipe use', or undo the edit"
            if view.calibration or on_disk.measured
            else f"Name it as the calibration of view {view.name}, or move it away"
        )
        path = measured_calibration_path(context.folder, name)
        raise OperationError("calibration_edited", f"{path} is not what the line runs. {remedy}")


def _measure(
    context: StationContext,
    step: CalibrationStep,
    view: View,
    old: Calibration | None,
    options: CalibrationOptions,
    shoot: Callable[[View], Array],
) -> CalibrationStepResult:
    camera = context.config.cameras[view.camera]
    if old and not old.is_for_camera(camera):
        old = None
    lighting = old.lighting_for(view) if old else LightingCalibration()
    exposure_us = round(_exposure_for(step, view, lighting, options) * lighting.exposure_factor, 2)
    try:
        first = shoot(view.model_copy(update={"exposure_us": exposure_us}))
        start, warnings = _base_calibration(old, first, camera.serial, view)
        result = _ROUTINES[step](CalibrationSetup(view, start, options, shoot, first, exposure_us))
    except Fault as fault:
        raise OperationError("shot_failed", f"{fault.reason.name.lower()}: {fault.detail}") from fault
    return replace(result, warnings=warnings + result.warnings)


def _exposure_for(
    step: CalibrationStep, view: View, lighting: LightingCalibration, options: CalibrationOptions
) -> float:
    """By default a target gets the same exposure as the last time, because the PLC cannot give settings."""
    last = lighting.card_for(view) if step == CalibrationStep.EXPOSURE else lighting.white
    uses_default = step != CalibrationStep.DARK and not (options.exposure_percent or options.grey)
    if uses_default and last and last.setup == brightness_setup_hash(view):
        return last.exposure_us
    return view.exposure_us * (options.exposure_percent or 100) / 100


def _base_calibration(
    old: Calibration | None, frame: Array, serial: str, view: View
) -> tuple[Calibration, list[CalibrationWarning]]:
    """Gives the calibration that the step adds to. Nothing is kept from a calibration for another frame size."""
    height, width = frame.shape[:2]
    if min(height, width) < _MIN_SIDE:
        raise OperationError("shot_failed", f"the frame is {width}x{height} px. Each side needs {_MIN_SIDE} or more")
    blank = Calibration(serial=serial, width=width, height=None if view.line_scan else height, measured=True)
    if old is None:
        return blank, []
    if old.fits_frame(frame) and (not old.measured or old.height == blank.height):
        return old.model_copy(update={"measured": True, "height": blank.height}), []
    detail = (
        f"the frame is {width}x{height} px, not {old.width}x{old.height or 'any'}. All steps would start again, "
        "and recipes that use the old size would stop"
    )
    return blank, [CalibrationWarning("calibration_far", detail)]


def _require_lights_allow(context: StationContext, loaded_recipe: LoadedRecipe) -> None:
    if problems := list(light_problems(loaded_recipe.with_calibrated_exposures, context.config.lights)):
        raise OperationError("calibration_exposure", *problems)


def _read_options(step: CalibrationStep, settings: dict[str, Any]) -> CalibrationOptions:
    try:
        options = CalibrationOptions.model_validate(settings)
    except ValidationError as invalid:
        raise OperationError("bad_request", *validation_problems(invalid)) from None
    if misplaced := [name for name, owner in _STEP_OF_SETTING.items() if getattr(options, name) and step != owner]:
        raise OperationError("bad_request", f"{misplaced[0]} is not a setting of the step {step.name.lower()}")
    return options
