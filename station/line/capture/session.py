"""One capture: the camera settings that it uses, and passing its parts' frames to the writer."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from station.config import StationContext, YamlFile
from station.domain import Array, CaptureStatus, InputError, Reason
from station.line.capture.writer import CaptureWriter
from station.line.tracking.part import Part
from station.recipe import LoadedRecipe, Recipe, RecipeLibrary, find_calibration, require_views_fit_station
from station.store.records import record_key
from station.vision.calibration import Calibration, calibration_name

_STOP_TIMEOUT_S = 30


class CaptureSession:
    """One capture. Creating it reads files, so do that on a thread. Its recipe has no models, and inspects nothing."""

    def __init__(self, context: StationContext, loaded_recipe: LoadedRecipe, name: str, count: int) -> None:
        self.loaded_recipe = loaded_recipe
        require_views_fit_station(self.loaded_recipe, context.config)
        self.writer = CaptureWriter(context, name, count, self.loaded_recipe.recipe)
        self.running = True

    def add(self, part: Part, frames: Mapping[str, Array], stamp: str) -> None:
        if part.finished.reason == Reason.CAPTURED:
            self.writer.add(frames, record_key(stamp, part.number))
        elif not self.writer.progress.is_done:
            self.writer.count_lost(part.finished.reason.meaning)

    async def stop_writer(self) -> None:
        await asyncio.to_thread(self.writer.stop, _STOP_TIMEOUT_S)

    def status(self) -> CaptureStatus:
        progress = self.writer.progress
        counts = progress.name, progress.wanted, progress.kept
        return CaptureStatus(*counts, self.running, progress.problem, progress.lost, self.loaded_recipe.name)


def recipe_for_capture(
    context: StationContext, active: LoadedRecipe, recipe: str | None = None, exposure_us: float | None = None
) -> LoadedRecipe:
    """Gives a recipe that exposes as in production. It has the active recipe's number, which the PLC expects."""
    source = _read_without_models(context, recipe) if recipe else active
    views = source.with_calibrated_exposures.views
    if exposure_us:
        views = tuple(view.model_copy(update={"exposure_us": exposure_us}) for view in views)
    changed = source.recipe.model_copy(update={"views": views, "number": active.recipe.number})
    return LoadedRecipe(source.name, changed, {}, {})


def _read_without_models(context: StationContext, name: str) -> LoadedRecipe:
    file = RecipeLibrary.of(context).recipe(name)
    recipe = YamlFile(file).read(Recipe)
    calibrations: dict[str, Calibration] = {}
    for view in recipe.views:
        with suppress(InputError):  # a new product may have no calibration yet
            if found := find_calibration(view, RecipeLibrary.around(file), context.folder):
                calibrations[calibration_name(view)] = found
    return LoadedRecipe(file.stem, recipe, {}, calibrations)
