"""Checks that a recipe can run with the cameras, the lights and the PLC of a station."""

import math
from collections.abc import Iterator, Mapping

from station.config import StationConfig, WiredTrigger
from station.domain import InputError
from station.recipe.light_checks import light_problems
from station.recipe.loading import LoadedRecipe
from station.recipe.schema import Recipe

MAX_WINDOW_SHARE = 0.4


def require_recipe_fits_station(loaded_recipe: LoadedRecipe, config: StationConfig) -> None:
    _raise_for(
        loaded_recipe,
        *_shot_problems(loaded_recipe.with_calibrated_exposures, config),
        *_model_problems(loaded_recipe, config),
        *_detail_problems(loaded_recipe.recipe, config),
    )


def require_views_fit_station(loaded_recipe: LoadedRecipe, config: StationConfig) -> None:
    """Check only how the pictures are taken. That is enough for a capture, which needs no model."""
    _raise_for(loaded_recipe, *_shot_problems(loaded_recipe.with_calibrated_exposures, config))


def _raise_for(loaded_recipe: LoadedRecipe, *problems: str) -> None:
    if problems:
        raise InputError(*(f"recipe {loaded_recipe.name}: {problem}" for problem in dict.fromkeys(problems)))


def _shot_problems(recipe: Recipe, config: StationConfig) -> Iterator[str]:
    yield from light_problems(recipe, config.lights)
    yield from _timing_problems(recipe, config)
    for camera in recipe.cameras:
        if camera not in config.cameras:
            yield f"the station file has no camera {camera!r}; it has {', '.join(config.cameras)}"


def _model_problems(loaded_recipe: LoadedRecipe, config: StationConfig) -> Iterator[str]:
    real = {name for name, camera in config.cameras.items() if not camera.simulated}
    regions = [region for view, region in loaded_recipe.recipe.regions if view.camera in real]
    for name in (name for region in regions for name in region.models):
        if not (files := loaded_recipe.models[name]).manifest.reference:
            yield f"model {name} is not sealed, as a real camera needs. Run: station model seal {files.onnx.parent}"


def _detail_problems(recipe: Recipe, config: StationConfig) -> Iterator[str]:
    """Without the key `plc`, several parts can run with a PLC that reads only the verdict of the whole trigger."""
    area, needed = config.plc.detail_area, recipe.max_positions
    if area is None and recipe.plc:
        yield (
            "its key plc needs registers for the detail blocks, but the station has none. Set them aside in the PLC, "
            f"and name them in the station file, for example with plc.details: {{positions: {needed}, slots: 2}}"
        )
    elif area and area.positions < needed:
        yield f"it has up to {needed} positions, but plc.details.positions in the station file is {area.positions}"


def _timing_problems(recipe: Recipe, config: StationConfig) -> Iterator[str]:
    window_ms = config.plc.window_ms
    triggers = {name: camera.trigger for name, camera in config.cameras.items() if name in recipe.cameras}
    if recipe.interval_ms is None:
        if any(triggers.values()):
            yield "a wired trigger needs interval_ms, the shortest time between parts, to tell their frames apart"
    elif window_ms > MAX_WINDOW_SHARE * recipe.interval_ms:
        least = f"{window_ms / MAX_WINDOW_SHARE:g} ms ({1000 * MAX_WINDOW_SHARE / window_ms:.1f} parts a second)"
        yield f"interval_ms is {recipe.interval_ms}, but plc.window_ms of {window_ms} needs at least {least}"
    elif len(recipe.views) > 1 and window_ms + recipe.span_ms >= recipe.interval_ms:
        yield f"a late shot could show the next part: span_ms must be under {recipe.interval_ms - window_ms}"
    yield from _camera_timing_problems(recipe, triggers, window_ms)


def _camera_timing_problems(
    recipe: Recipe, triggers: Mapping[str, WiredTrigger | None], window_ms: int
) -> Iterator[str]:
    for view in recipe.views:
        scan = view.line_scan
        scan_ms = 1000 * scan.lines / scan.rate_hz if scan and scan.rate_hz and scan.ends == "count" else 0
        if scan_ms >= min(recipe.deadline_ms, recipe.interval_ms or math.inf):
            yield f"view {view.name} scans for {scan_ms:.0f} ms, which deadline_ms and interval_ms must exceed"
    for name, trigger in triggers.items():
        if trigger and len(views := recipe.views_of(name)) > 1 and any(view.line_scan for view in views):
            yield f"camera {name} scans each part once as it passes, so it can have only one view"
        if trigger and (trigger.delay_us + trigger.debounce_us) / 1000 >= min(window_ms, recipe.span_ms):
            yield f"camera {name}'s trigger delay and debounce must be shorter than plc.window_ms and span_ms"
