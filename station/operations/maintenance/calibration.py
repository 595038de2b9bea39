"""Calibrating, which the running line carries out; the printed target; and every version, with rollback."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from station.config.station_file import StationContext
from station.domain.arrays import Array
from station.domain.errors import OperationError
from station.domain.plc_interface import StationState
from station.domain.status import Actor, LineStatus
from station.operations.production import line
from station.operations.recipes.recipe_list import recipe_file
from station.quality.calibration.scale import usual_pitch
from station.quality.calibration.sheet import DotSheet
from station.recipe.library import RecipeLibrary
from station.recipe.loading import LoadedRecipe, load_recipe
from station.recipe.schema import View
from station.store.audit.calibrations import (
    CalibrationVersion,
    restore_calibration_version,
    stored_calibration_names,
    stored_calibration_versions,
    undo_calibration_save,
)
from station.store.audit.unconfirmed_calibration import UnconfirmedCalibration, load_unconfirmed_calibration
from station.vision.calibration.values import Calibration, CalibrationStep, calibration_name
from station.vision.checks.image_quality import measure_quality

CONFIRMABLE_CALIBRATION_CODES = ("calibration_far", "target_uneven")
"""The refusals whose measurement a person may keep all the same."""
_RECENT = 200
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
        lighting = own.under(self.view)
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
    """`focus` is the gates' sharpness, over the whole frame. It compares only pictures of one scene."""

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
    return ViewCalibration(loaded_recipe, chosen, own if own and (camera is None or own.holds_for(camera)) else None)


def dot_sheet_for(of: ViewCalibration, field_mm: tuple[float, float] | None = None) -> DotSheet:
    if (field := field_mm or of.field_mm) is None:
        raise OperationError(
            "calibration_field", f"view {of.view.name} has no scale yet, so give the field's rough size"
        )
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
    """Of the recent versions, unless a rollback or an edit has come after it."""
    for entry in stored_calibration_versions(context, of.name, _RECENT):
        if not entry.note.as_left:
            break
        if entry.note.step == step.name.lower() and entry.note.view == of.view.name and step in of.done:
            return entry
    return None


def roll_back_calibration(
    context: StationContext, actor: Actor, name: str | None = None, number: int | None = None
) -> CalibrationVersion:
    """It needs no line, so it also mends a damaged file that keeps the line from starting."""
    known = _names(context, name)
    if len(known) != 1:
        detail = f"say which calibration: {', '.join(known)}" if known else "this station has calibrated nothing yet"
        raise OperationError("calibration_no_version", detail)
    _require_free(line.read_line_status(context))
    entry = restore_calibration_version(context, actor, known[0], number)
    try:
        line.reload_recipe(context, actor, calibration=entry.name)
    except OperationError as refusal:
        if refusal.code == "no_answer":
            detail = f"version {entry.note.restored} is restored, but the line may not have taken it up: {refusal}"
            raise OperationError("calibration_not_taken_up", detail) from refusal
        if refusal.code != "no_line":
            undo_calibration_save(context, actor, entry, str(refusal))
            raise
    return entry


def _require_free(status: LineStatus | None) -> None:
    """What the line is sure to refuse is not even written."""
    if status and status.state == StationState.CHECKING_MASTERS:
        raise OperationError("checking", "a master check is running; finish or cancel it first")
    if status and status.state == StationState.CAPTURING:
        raise OperationError("capturing", "a capture is running; end it first")
    if status and status.state == StationState.CALIBRATING:
        raise OperationError("busy", "a camera is being calibrated")


def _names(context: StationContext, name: str | None) -> list[str]:
    known = stored_calibration_names(context)
    if name is not None and name not in known:
        detail = f"calibration {name!r} has no history; those with one: {', '.join(known) or 'none'}"
        raise OperationError("calibration_no_version", detail)
    return known if name is None else [name]
