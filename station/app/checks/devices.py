"""The checks of the inference device, the cameras, the lights and the PLC link."""

import asyncio
from contextlib import closing

from station.config import InferenceConfig, StationContext, TcpServerConfig
from station.devices.cameras import CameraNotFound, open_camera
from station.devices.lights import open_light
from station.devices.plc import check_plc_link, details_ms, link_cycle_ms
from station.domain import Fault, InputError
from station.inspection import open_prepared
from station.recipe import MAX_WINDOW_SHARE, SHIPPED_FOLDER, LoadedRecipe, load_recipe
from station.system import require_port
from station.vision.runtimes import LIBRARY_PATH_VARIABLE, missing_libraries

# This recipe is always installed and is known to work, so a failure comes from the device and not from a model.
_KNOWN_RECIPE = SHIPPED_FOLDER / "recipes" / "casting.yaml"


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


def check_camera(context: StationContext, name: str, loaded_recipes: list[LoadedRecipe]) -> str:
    config, refused = context.camera(name), []
    try:
        camera = open_camera(config)
    except CameraNotFound as fault:
        remedy = f"Correct cameras.{name}.serial. If it is right, check the camera's cable and power"
        raise InputError(f"{fault.detail}. {remedy}") from fault
    views = [(each, view) for each in loaded_recipes for view in each.with_calibrated_exposures.views_of(name)]
    with closing(camera):
        for loaded_recipe, view in views:
            try:
                camera.configure(view)
            except Fault as fault:
                refused.append(f"recipe {loaded_recipe.name}, view {view.name}: {fault.detail}. {fault.reason.remedy}")
    if refused:
        raise InputError(*refused)
    return f"{config.transport} {config.serial} takes the settings of every recipe that loads"


def check_light(context: StationContext, name: str, loaded_recipes: list[LoadedRecipe]) -> str:
    with closing(open_light(context.config.lights[name])) as controller:
        views = [view for loaded_recipe in loaded_recipes for view in loaded_recipe.recipe.views]
        for setting in {setting for view in views for setting in view.lights if setting.controller == name}:
            controller.set(setting.channel, setting)
            controller.set(setting.channel, None)
        controller.verify()
    return "takes and holds the settings of every recipe that loads"


def check_link(context: StationContext) -> str:
    if isinstance(context.config.plc, TcpServerConfig):
        require_port("plc", context.config.plc)
    return asyncio.run(check_plc_link(context.config.plc))


def check_part_rate(context: StationContext, loaded_recipes: list[LoadedRecipe]) -> str:
    link, window_ms = context.config.plc, context.config.plc.window_ms
    detailed = [each for each in loaded_recipes if link.detail_area and each.recipe.has_plc_details]
    link_ms = link_cycle_ms(link, with_details=bool(detailed))
    rate = f"{1000 * MAX_WINDOW_SHARE / max(window_ms, link_ms):.1f} parts a second"
    if link_ms > window_ms:
        raise InputError(
            f"the link takes {link_ms:.0f} ms{' with a detail block' if detailed else ''}, over plc.window_ms of "
            f"{window_ms}, so the PLC would refuse every result. Use a faster link, or raise plc.window_ms and the "
            f"PLC's W. That allows at most {rate}"
        )
    notes = [f"plc.window_ms of {window_ms} allows at most {rate}"]
    for each in detailed:
        blocks_ms, interval_ms = details_ms(link, 1 + each.recipe.max_positions), each.recipe.interval_ms
        note = f"The detail blocks of recipe {each.name} take up to {blocks_ms:.0f} ms for each trigger"
        if interval_ms and blocks_ms > interval_ms:
            raise InputError(f"{note}, but its interval_ms is {interval_ms}. Use a faster link, or fewer positions")
        notes += [note] if blocks_ms else []
    return ". ".join(notes)
