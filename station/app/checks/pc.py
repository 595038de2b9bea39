"""The checks of the PC that a station runs on: its disk and its GPU."""

import tempfile
from contextlib import suppress
from dataclasses import replace

from station.app.checks.result import StationCheckResult, run_check
from station.config.station_file import InferenceConfig, StationContext
from station.domain.errors import InputError
from station.inspection.model_preparation import open_prepared
from station.recipe.library import SHIPPED_FOLDER
from station.recipe.loading import load_recipe
from station.store.free_space import DISK_RESERVE_BYTES, MB, free_bytes, is_disk_full, missing_free_bytes
from station.store.images.stored_images import image_usage
from station.store.retention.disk_forecast import forecast_disk_space
from station.vision.runtimes.cuda_libraries import LIBRARY_PATH_VARIABLE, missing_libraries

# This recipe is always installed and is known to work, so a failure comes from the device and not from a model.
_KNOWN_RECIPE = SHIPPED_FOLDER / "recipes" / "casting.yaml"


def check_disk(context: StationContext) -> StationCheckResult:
    check = run_check("disk", _check_free_space, context)
    with suppress(InputError, OSError):  # the records' own check says why
        if not check.problems and (space := forecast_disk_space(context)).is_low:
            return replace(check, warnings=(f"{space}. Free space on that disk",))
    return check


def _check_free_space(context: StationContext) -> str:
    """Old images are deleted to make room for new ones, so their space counts as free."""
    data, limits = context.database.parent, context.config.evidence
    folder = next(place for place in (data, *data.parents) if place.exists())
    free = free_bytes(folder)
    state, remedy = f"{data} has {free // MB:,} MB free", "Free space on that disk, or set data to a folder on another"
    if is_disk_full(free):
        raise InputError(f"{state}, so no record can be written and every part is rejected. {remedy}")
    images = image_usage(context)
    if (without_images := free + images.bytes - images.marked_bytes) < DISK_RESERVE_BYTES:
        then = (
            "the line stops"
            if context.config.records.when_disk_full == "stop"
            else "the oldest records are overwritten"
        )
        raise InputError(f"{state}, so no image can be kept, and {then}. {remedy}")
    if missing_free_bytes(without_images, limits) >= 0:
        raise InputError(
            f"{state}, so no image can be kept: evidence.min_free_mb is {limits.min_free_mb:,}. "
            f"{remedy}, or lower that limit"
        )
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Check as the user who runs the station, who must own it"
        ) from error
    return state


def check_inference(inference: InferenceConfig) -> str:
    if (device := inference.device) == "cpu":
        return "on the CPU"
    try:
        loaded_recipe = load_recipe(_KNOWN_RECIPE)
        for name in loaded_recipe.models:
            open_prepared(loaded_recipe, name, inference)
    except InputError as error:
        if not (missing := missing_libraries(device)):
            raise
        names = ", ".join(name for each in missing.values() for name in each)
        raise InputError(
            f"inference.device is {device}, but {names} cannot be loaded. Install {', '.join(missing)}. "
            f"If that is done, add the libraries' folder to {LIBRARY_PATH_VARIABLE}. Or set inference.device to cpu"
        ) from error
    return f"a test model gives its reference output on {device}"
