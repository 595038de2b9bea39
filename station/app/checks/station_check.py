"""`station check`: runs all checks in order, so that one pass lists every problem."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from station.app.checks.data import check_data, check_data_in_use, check_disk
from station.app.checks.devices import check_camera, check_inference, check_light, check_link, check_part_rate
from station.app.checks.recipes import check_configured_recipe, check_recipes, check_release
from station.app.checks.result import StationCheckResult, run_check
from station.app.checks.services import check_services
from station.config import InferenceConfig, StationContext
from station.domain import InputError, LineStatus, OperationError
from station.operations.production import read_line_status
from station.recipe import LoadedRecipe
from station.store import is_station_running


def check_station(path: Path, on_running: Callable[[], None] = lambda: None) -> Iterator[StationCheckResult]:
    """If the station is running, this calls `on_running`, touches no device, port or GPU, and only reads the data."""
    try:
        context = StationContext.load(path)
    except InputError as error:
        yield StationCheckResult("station file", problems=error.problems)
        return
    yield run_check("station file", check_configured_recipe, context)
    is_running, status = _detect_running_station(context)
    if is_running:
        on_running()
    loaded_recipes: list[LoadedRecipe] = []
    if is_running:
        yield from _check_running_station(context, status, loaded_recipes)
    else:
        yield from _check_stopped_station(context, loaded_recipes)
    yield run_check("part rate", check_part_rate, context, loaded_recipes)
    yield from check_services(context, is_running=is_running)


def _detect_running_station(context: StationContext) -> tuple[bool, LineStatus | None]:
    """If this user may not read the line's address, the line may be running, and is treated so."""
    try:
        status = read_line_status(context)
    except OperationError:
        return True, None
    return status is not None or is_station_running(context), status


def _check_stopped_station(context: StationContext, loaded_recipes: list[LoadedRecipe]) -> Iterator[StationCheckResult]:
    inference = run_check("inference", check_inference, context.config.inference)
    yield inference
    recipe_context = _on_cpu(context, context.config.inference.threads) if inference.problems else context
    yield from check_recipes(recipe_context, loaded_recipes)
    for name in context.config.cameras:
        yield run_check(f"camera {name}", check_camera, context, name, loaded_recipes)
    for name in context.config.lights:
        yield run_check(f"light {name}", check_light, context, name, loaded_recipes)
    yield run_check("PLC link", check_link, context)
    records, audit_database, *others = check_data(context)
    yield from (check_disk(context), records, audit_database, *others)
    if not records.problems and not audit_database.problems:
        yield run_check("release", check_release, context)


def _check_running_station(
    context: StationContext, status: LineStatus | None, loaded_recipes: list[LoadedRecipe]
) -> Iterator[StationCheckResult]:
    not_tested = "so its devices, ports and GPU are left alone. Stop it to test them against these files"
    if status is None:
        problem = f"may be running, {not_tested}. The line does not answer"
        yield StationCheckResult("station", problems=(f"{problem}. See the log, and check as the user who runs it",))
    else:
        state = status.state.name.lower()
        yield StationCheckResult("station", f"is running {status.recipe.name} ({state}), {not_tested}")
        for device in status.devices:
            subject = {"link": "PLC link", "records": "records"}.get(device.kind, f"{device.kind} {device.name}")
            problems = (f"{device.detail}. {device.fault.remedy}",) if device.fault else ()
            yield StationCheckResult(subject, "" if problems else "the line reports no fault", problems)
    yield from check_recipes(_on_cpu(context, threads=1), loaded_recipes)
    yield from check_data_in_use(context)
    yield check_disk(context)


def _on_cpu(context: StationContext, threads: int) -> StationContext:
    return replace(context, config=context.config.model_copy(update={"inference": InferenceConfig(threads=threads)}))
