"""A capture: what it is shot with, and where its parts' frames go."""

from collections.abc import Mapping
from contextlib import suppress

from station.config.station_file import StationContext
from station.config.yaml_file import YamlFile
from station.domain.arrays import Array
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.status import CaptureStatus
from station.line.capture.writer import CaptureWriter
from station.line.commands.request import BeginCapture
from station.line.tracking.part import Part
from station.recipe.library import RecipeLibrary
from station.recipe.loading import LoadedRecipe, find_calibration
from station.recipe.schema import Recipe
from station.recipe.station_checks import require_views_fit_station
from station.store.records.stored_parts import record_key
from station.vision.calibration.values import Calibration, calibration_name


class CaptureSession:
    """Reads files, so make it off the event loop. `product` has no models, and is never inspected with."""

    def __init__(self, context: StationContext, active: LoadedRecipe, request: BeginCapture) -> None:
        self.loaded_recipe = recipe_for_capture(context, active, request)
        require_views_fit_station(self.loaded_recipe, context.config)
        self.writer = CaptureWriter(context, request.name, request.count, self.loaded_recipe.recipe)
        self.running = True

    def add(self, part: Part, frames: Mapping[str, Array], stamp: str) -> None:
        assert part.offered
        if part.offered[1] == Reason.CAPTURED:
            self.writer.offer(frames, record_key(stamp, part.number))
        elif not self.writer.progress.is_done:
            self.writer.miss(part.offered[1].meaning)

    def status(self) -> CaptureStatus:
        progress = self.writer.progress
        return CaptureStatus(
            progress.name,
            progress.wanted,
            progress.kept,
            self.running,
            progress.trouble,
            progress.lost,
            self.loaded_recipe.name,
        )


def recipe_for_capture(context: StationContext, active: LoadedRecipe, request: BeginCapture) -> LoadedRecipe:
    """Exposed as it will be in production. It has the active recipe's number, which the PLC expects in results."""
    shot = _read(context, request.recipe) if request.recipe else active
    views = shot.exposed.views
    if request.exposure_us:
        views = tuple(view.model_copy(update={"exposure_us": request.exposure_us}) for view in views)
    return LoadedRecipe(
        shot.name, shot.recipe.model_copy(update={"views": views, "number": active.recipe.number}), {}, {}
    )


def _read(context: StationContext, name: str) -> LoadedRecipe:
    file = RecipeLibrary.of(context).recipe(name)
    recipe = YamlFile(file).read(Recipe)
    calibrations: dict[str, Calibration] = {}
    for view in recipe.views:
        with suppress(InputError):  # like its model, a new product's calibration may be yet to come
            if found := find_calibration(view, RecipeLibrary.around(file), context.folder):
                calibrations[calibration_name(view)] = found
    return LoadedRecipe(file.stem, recipe, {}, calibrations)
