"""Runs calibration steps on the line, makes the dot sheet, and lists or restores a calibration's versions."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from station.config import StationContext
from station.domain import Actor, Array, OperationError, StationState
from station.operations.production import line
from station.operations.recipes.recipe_list import recipe_file
from station.quality.calibration import DotSheet, usual_pitch
from station.recipe import LoadedRecipe, RecipeLibrary, View, load_recipe
from station.store.audit import (
    CalibrationVersion,
    UnconfirmedCalibration,
    load_unconfirmed_calibration,
    restore_calibration_version,
    stored_calibration_names,
    stored_calibration_versions,
    undo_calibration_save,
)
from station.vision.calibration import Calibration, CalibrationStep, calibration_name
from station.vision.checks import measure_quality

CONFIRMABLE_CALIBRATION_CODES = ("calibration_far", "target_uneven")
"""The codes of warnings. A person may confirm such a measurement, and so keep it."""
_RECENT = 200
_BUSY_STATES = {
    StationState.CHECKING_MASTERS: ("checking", "A master check is running. Finish or cancel it first."),
    StationState.CAPTURING: ("capturing", "A capture is running. End it first."),
    StationState.CALIBRATING: ("busy", "A camera is being calibrated. Try again when that has finished."),
}
_ENTRY = TypeAdapter(CalibrationVersion)


@dataclass(frozen=True)
class ViewCalibration:
    """A view that can be calibrated. `calibration` is None if it has none that holds for its camera."""

    loaded_recipe: LoadedRecipe
    view: View
    calibration: Calibration | None

    @property
    def name(self) -> str:
        return calibration_name(self.view)

    @property
    def done(self) -> set[CalibrationStep]:
        if (own := self.calibration) is None:
            return set()
        lighting = own.lighting_for(self.view)
        results = zip(CalibrationStep, (own.dark, lighting.flat, lighting.cards, own.distortion), strict=True)
        return {step for step, result in results if result}

    @property
    def pitch_mm(self) -> tuple[float, float] | None:
        return usual_pitch(self.calibration)

    @property
    def field_mm(self) -> tuple[float, float] | None:
        own, scan = self.calibration, self.view.line_scan
        if own is None or own.mm_per_pixel is None:
            return None
        height = scan.lines if scan else own.height or own.width
        return own.width * own.mm_per_pixel[0], height * own.mm_per_pixel[1]


@dataclass(frozen=True)
class LivePicture:
    """A frame for setting up a camera. `focus` is its sharpness, which compares only between frames of one scene."""

    frame: Array
    focus: float
    brightness: float
    saturated: float


def view_calibration(context: StationContext, view: str | None = None, recipe: str | None = None) -> ViewCalibration:
    """By default, the first view of the recipe that the line runs, or else of the station file's."""
    if recipe is None and (status := line.read_line_status(context)):
        recipe = status.recipe.name
    path = recipe_file(context, recipe) if recipe else RecipeLibrary.of(context).recipe(context.config.recipe)
    loaded_recipe = load_recipe(path, context.folder, uncalibrated=True)
    chosen = loaded_recipe.view(view)
    own, camera = loaded_recipe.calibration_of(chosen), context.config.cameras.get(chosen.camera)
    return ViewCalibration(
        loaded_recipe, chosen, own if own and (camera is None or own.is_for_camera(camera)) else None
    )


def dot_sheet_for(of: ViewCalibration, field_mm: tuple[float, float] | None = None) -> DotSheet:
    if (field := field_mm or of.field_mm) is None:
        detail = f"View {of.view.name} has no scale yet. Give the rough width and height of its field of view."
        raise OperationError("calibration_field", detail)
    return DotSheet.fitted(*field, scan=of.view.line_scan is not None)


def run_calibration_step(
    context: StationContext, actor: Actor, step: CalibrationStep, view: str | None = None, **settings: Any
) -> CalibrationVersion:
    return _ENTRY.validate_python(line.calibrate_view(context, actor, step, view, **settings))


def awaiting_confirmation(
    context: StationContext, of: ViewCalibration, step: CalibrationStep
) -> UnconfirmedCalibration | None:
    found = load_unconfirmed_calibration(context)
    return found if found and (found.step, found.note.view) == (step, of.view.name) else None


def live_picture(context: StationContext, actor: Actor, view: str) -> LivePicture:
    frame = line.take_live_frame(context, actor, view)
    quality = measure_quality(frame)
    return LivePicture(frame, quality.sharpness, quality.brightness, quality.saturated)


def calibration_history(
    context: StationContext, name: str | None = None, count: int | None = None
) -> dict[str, list[CalibrationVersion]]:
    return {each: stored_calibration_versions(context, each, count) for each in _names(context, name)}


def last_calibration_result(
    context: StationContext, of: ViewCalibration, step: CalibrationStep
) -> CalibrationVersion | None:
    """The version that this step made last, unless a rollback or an edit by hand came after it."""
    for entry in stored_calibration_versions(context, of.name, _RECENT):
        if not entry.note.as_left:
            break
        if entry.note.step == step.name.lower() and entry.note.view == of.view.name and step in of.done:
            return entry
    return None


def roll_back_calibration(
    context: StationContext, actor: Actor, name: str | None = None, number: int | None = None
) -> CalibrationVersion:
    """This needs no running line, so it can also replace a damaged file that keeps the line from starting."""
    known = _names(context, name)
    if len(known) != 1:
        detail = f"Say which calibration: {', '.join(known)}." if known else "This station has no calibration yet."
        raise OperationError("calibration_no_version", detail)
    # The line would refuse the reload, so the file is not even written.
    if (status := line.read_line_status(context)) and status.state in _BUSY_STATES:
        raise OperationError(*_BUSY_STATES[status.state])
    entry = restore_calibration_version(context, actor, known[0], number)
    try:
        line.reload_recipe(context, actor, calibration=entry.name)
    except OperationError as refusal:
        if refusal.code == "no_answer":
            detail = f"Version {entry.note.restored} is restored, but the line may not have loaded it: {refusal}"
            raise OperationError("calibration_not_taken_up", detail) from refusal
        if refusal.code != "no_line":
            undo_calibration_save(context, actor, entry, str(refusal))
            raise
    return entry


def _names(context: StationContext, name: str | None) -> list[str]:
    known = stored_calibration_names(context)
    if name is not None and name not in known:
        detail = f"Calibration {name!r} has no history. These have one: {', '.join(known) or 'none'}."
        raise OperationError("calibration_no_version", detail)
    return known if name is None else [name]
