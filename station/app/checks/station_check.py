"""Testing a station's files, devices and runtime, to list every problem in one pass."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from station.app.checks.pc import check_disk, check_inference, check_ports_differ
from station.config.plc_link import TcpServerConfig
from station.config.station_file import InferenceConfig, StationConfig, StationContext
from station.devices.cameras.camera import CameraNotFound
from station.devices.cameras.drivers import open_camera
from station.devices.lights.drivers import open_light
from station.devices.plc.drivers import check_plc_link
from station.devices.plc.modbus.timing import link_cycle_ms
from station.domain.errors import Fault, InputError, OperationError
from station.domain.reasons import Reason
from station.domain.status import LineStatus
from station.line.recipes.loading import (
    load_pipeline,
    read_recipe,
    read_release_status,
    recipe_files_by_number,
    startup_recipe_file,
    station_recipe_files,
)
from station.operations.maintenance.archive_check import damaged_archive_files
from station.operations.maintenance.repair import rebuild_index_if_stopped
from station.operations.production import line
from station.plant.monitoring import check_monitoring
from station.plant.mqtt.checking import check_mqtt
from station.plant.opcua.serving import check_opcua
from station.recipe.library import RecipeLibrary
from station.recipe.loading import LoadedRecipe
from station.recipe.station_checks import MAX_WINDOW_SHARE
from station.store.audit.audit_database import audit_database_file
from station.store.database.connections import open_writable
from station.store.database.damage import database_fault
from station.store.images.index import image_index_file
from station.store.records.record_store import RecordStore
from station.store.repair.integrity import check_audit_database, check_records
from station.store.retention.disk_forecast import forecast_disk_space
from station.store.station_lock import is_station_running
from station.system.ports import PortInUse, ServerAddress, require_port
from station.web.server import check_page

log = logging.getLogger(__name__)

_LOCK_WAIT_S = 2


@dataclass(frozen=True)
class StationCheckResult:
    """A warning is for what the line runs without."""

    subject: str
    note: str = ""
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ServiceCheck:
    """A service's test. It says what works, or nothing if the service is off, and raises InputError with a remedy.

    It also runs beside a running station, and must disturb nothing. So a server does not try its own port: `listens`
    gives its key in the station file, and its section while it is on.
    """

    subject: str
    test: Callable[[StationContext], str]
    listens: tuple[str, Callable[[StationConfig], ServerAddress | None]] | None = None


ENTRIES = (
    ServiceCheck("page", check_page, listens=("web", lambda config: config.web if config.web.enabled else None)),
    ServiceCheck("monitoring", check_monitoring, listens=("monitoring", lambda config: config.monitoring)),
    ServiceCheck("MQTT", check_mqtt),
    ServiceCheck("OPC UA", check_opcua, listens=("opcua", lambda config: config.opcua)),
)


def check_station(path: Path, on_running: Callable[[], None] = lambda: None) -> Iterator[StationCheckResult]:
    """Beside a running station, `on_running` is called, no device, port or GPU is touched, and data is only read."""
    try:
        context = StationContext.load(path)
    except InputError as error:
        yield StationCheckResult("station file", problems=error.problems)
        return
    yield _attempt(
        "station file", lambda: f"starts with {RecipeLibrary.of(context).recipe(context.config.recipe).stem}"
    )
    is_running, status = _running(context)
    if is_running:
        on_running()
    yield from _beside_the_line(context, status) if is_running else _in_place_of_the_line(context)
    yield _attempt("part rate", partial(_rate, context))
    for entry in ENTRIES:
        if (check := _service(context, entry, is_running=is_running)) != StationCheckResult(entry.subject):
            yield check
    if (check := _attempt("ports", lambda: check_ports_differ(_servers(context.config)))).problems:
        yield check


def _running(context: StationContext) -> tuple[bool, LineStatus | None]:
    """A line whose address this user may not read must be taken to run."""
    try:
        status = line.read_line_status(context)
    except OperationError:
        return True, None
    return status is not None or is_station_running(context), status


def _in_place_of_the_line(context: StationContext) -> Iterator[StationCheckResult]:
    inference = _attempt("inference", partial(check_inference, context.config.inference))
    yield inference
    loaded_recipes: list[LoadedRecipe] = []
    yield from _recipes(
        _on_cpu(context, context.config.inference.threads) if inference.problems else context, loaded_recipes
    )
    for name in context.config.cameras:
        yield _attempt(f"camera {name}", partial(_camera, context, name, loaded_recipes))
    for name in context.config.lights:
        yield _attempt(f"light {name}", partial(_light, context, name, loaded_recipes))
    yield _attempt("PLC link", partial(_link, context))
    records, ledger, *others = check_data(context)
    yield from (_disk(context), records, ledger, *others)
    if not records.problems and not ledger.problems:
        yield _attempt("release", partial(_release, context))


def check_data(context: StationContext) -> Iterator[StationCheckResult]:
    """While no station runs. It upgrades the records, and rebuilds a damaged index of the images."""
    yield _attempt("records", partial(_records, context))
    yield _attempt("ledger", partial(_ledger, context))
    yield _attempt("archive", partial(_archive, context))
    yield _images(context)


def _beside_the_line(context: StationContext, status: LineStatus | None) -> Iterator[StationCheckResult]:
    untried = "so its devices, ports and GPU are left alone. Stop it to test them against these files"
    if status is None:
        problem = f"may be running, {untried}. No line answers: see the log, and check as the user who runs it"
        yield StationCheckResult("station", problems=(problem,))
    else:
        yield StationCheckResult("station", f"is running {status.recipe.name} ({status.state.name.lower()}), {untried}")
        for device in status.devices:
            subject = {"link": "PLC link", "records": "records"}.get(device.kind, f"{device.kind} {device.name}")
            problems = (f"{device.detail}. {device.fault.remedy}",) if device.fault else ()
            yield StationCheckResult(subject, "" if problems else "the line reports no fault", problems)
    yield from _recipes(_on_cpu(context, threads=1), [])
    yield _attempt("records file", partial(_database, context.database, partial(check_records, context)))
    yield _attempt("ledger", partial(_database, audit_database_file(context), partial(check_audit_database, context)))
    yield _attempt("archive", partial(_archive, context))
    yield _images(context)
    yield _disk(context)


def _recipes(context: StationContext, loaded_recipes: list[LoadedRecipe]) -> Iterator[StationCheckResult]:
    files: list[Path] = []
    with suppress(InputError, OSError):  # the station file's own check says why
        files = RecipeLibrary.of(context).recipes()
        files = station_recipe_files(context)
    for file in files:
        yield _attempt(f"recipe {file.stem}", partial(_recipe, context, file, loaded_recipes))
    yield _attempt("recipe numbers", partial(_numbers, files))


def _on_cpu(context: StationContext, threads: int) -> StationContext:
    return replace(context, config=context.config.model_copy(update={"inference": InferenceConfig(threads=threads)}))


def _service(context: StationContext, entry: ServiceCheck, *, is_running: bool) -> StationCheckResult:
    """A busy port does not hide the service's other problems."""
    check = _attempt(entry.subject, partial(entry.test, context))
    if is_running or entry.listens is None:
        return check
    port = _attempt(entry.subject, partial(_port, context, *entry.listens))
    if port.problems:
        return StationCheckResult(entry.subject, problems=check.problems + port.problems)
    return replace(check, warnings=(port.note,)) if port.note else check


def _port(context: StationContext, key: str, section: Callable[[StationConfig], ServerAddress | None]) -> str:
    """The line runs without its page, so a port that nobody chose must not keep it from starting."""
    try:
        if server := section(context.config):
            require_port(key, server)
    except PortInUse as error:
        if key != "web" or "port" in context.config.web.model_fields_set:
            raise
        return f"the line will run without it, since {error}"
    return ""


def _servers(config: StationConfig) -> dict[str, ServerAddress]:
    sections = dict(entry.listens for entry in ENTRIES if entry.listens)
    servers: dict[str, ServerAddress] = {"plc": config.plc} if isinstance(config.plc, TcpServerConfig) else {}
    return servers | {key: server for key, section in sections.items() if (server := section(config))}


def _attempt(subject: str, test: Callable[[], str]) -> StationCheckResult:
    try:
        return StationCheckResult(subject, test())
    except InputError as error:
        return StationCheckResult(subject, problems=error.problems)
    except Fault as fault:
        return StationCheckResult(subject, problems=(f"{fault.detail}. {fault.reason.remedy}",))
    except OSError as error:
        return StationCheckResult(subject, problems=(str(error),))
    except Exception as error:
        log.exception("the check of %s crashed", subject)
        return StationCheckResult(
            subject, problems=(f"the check crashed ({type(error).__name__}). Report the traceback",)
        )


def _recipe(context: StationContext, file: Path, loaded_recipes: list[LoadedRecipe]) -> str:
    loaded_recipe = load_pipeline(context, read_recipe(context, file)).loaded_recipe
    loaded_recipes.append(loaded_recipe)
    return f"number {loaded_recipe.recipe.number}, checksum {loaded_recipe.checksum}: {loaded_recipe.title}"


def _release(context: StationContext) -> str:
    """Of the recipe that the line would start with. The others are refused only when someone switches to them."""
    with closing(RecordStore(context.database)) as store:
        memory = store.retained_state()
    try:
        loaded_recipe = read_recipe(context, startup_recipe_file(context, memory))
    except InputError as error:
        return f"not known until the active recipe loads ({error.problems[0]})"
    release_status = read_release_status(context, loaded_recipe)
    if release_status.blocking_fault:
        raise InputError(
            f"the line will start, but not be ready: {release_status.blocking_fault.detail}. {release_status.blocking_fault.reason.remedy}"
        )
    return (
        f"{loaded_recipe.name} is released"
        if release_status.released
        else f"{loaded_recipe.name} needs none on simulated cameras"
    )


def _numbers(files: list[Path]) -> str:
    numbered, _ = recipe_files_by_number(files)  # an unreadable file is reported with its recipe
    shared = {n: " and ".join(file.name for file in same) for n, same in numbered.items() if len(same) > 1}
    if clashes := [f"{names} share the number {n}" for n, names in shared.items()]:
        raise InputError(*clashes)
    return "each is used once"


def _camera(context: StationContext, name: str, loaded_recipes: list[LoadedRecipe]) -> str:
    config, refused = context.camera(name), []
    try:
        camera = open_camera(config)
    except CameraNotFound as fault:
        remedy = f"Correct cameras.{name}.serial; if it is right, check the camera's cable and power"
        raise InputError(f"{fault.detail}. {remedy}") from fault
    views = [(each, view) for each in loaded_recipes for view in each.exposed.views_of(name)]
    with closing(camera):
        for loaded_recipe, view in views:
            try:
                camera.configure(view)
            except Fault as fault:
                refused.append(f"recipe {loaded_recipe.name}, view {view.name}: {fault.detail}. {fault.reason.remedy}")
    if refused:
        raise InputError(*refused)
    return f"{config.transport} {config.serial} takes the settings of every recipe that loads"


def _light(context: StationContext, name: str, loaded_recipes: list[LoadedRecipe]) -> str:
    with closing(open_light(context.config.lights[name])) as controller:
        views = [view for loaded_recipe in loaded_recipes for view in loaded_recipe.recipe.views]
        for setting in {setting for view in views for setting in view.lights if setting.controller == name}:
            controller.set(setting.channel, setting)
            controller.set(setting.channel, None)
        controller.verify()
    return "takes and holds the settings of every recipe that loads"


def _rate(context: StationContext) -> str:
    window_ms, link_ms = context.config.plc.window_ms, link_cycle_ms(context.config.plc)
    rate = f"{1000 * MAX_WINDOW_SHARE / max(window_ms, link_ms):.1f} parts a second"
    if link_ms > window_ms:
        raise InputError(
            f"the link takes {link_ms:.0f} ms, over plc.window_ms of {window_ms}, so the PLC would refuse every "
            f"result; raise it and the PLC's W, which allows at most {rate}, or use a faster link"
        )
    return f"plc.window_ms of {window_ms} allows at most {rate}"


def _link(context: StationContext) -> str:
    if isinstance(context.config.plc, TcpServerConfig):
        require_port("plc", context.config.plc)
    return asyncio.run(check_plc_link(context.config.plc))


def _records(context: StationContext) -> str:
    """Checked before they are opened for writing, which would make a missing file and upgrade a damaged one."""
    _database(context.database, partial(check_records, context))
    RecordStore(context.database).close()
    return _database(context.database, partial(_try_lock, context.database))


def _ledger(context: StationContext) -> str:
    _database(audit_database_file(context), partial(check_audit_database, context))
    return _database(audit_database_file(context), partial(_try_lock, audit_database_file(context)))


def _database(path: Path, test: Callable[[], object]) -> str:
    try:
        test()
    except sqlite3.Error as error:
        raise database_fault(error, path, Reason.RECORDS_DAMAGED) from error
    return str(path)


def _try_lock(database: Path) -> None:
    if database.is_file():
        with closing(open_writable(database, _LOCK_WAIT_S)) as connection:
            connection.execute("BEGIN IMMEDIATE")


def _archive(context: StationContext) -> str:
    if damaged := damaged_archive_files(context):
        raise InputError(*map(str, damaged))
    return "no file is damaged or missing"


def _images(context: StationContext) -> StationCheckResult:
    warnings = []

    def test() -> None:
        if rebuilt := rebuild_index_if_stopped(context):
            warnings.append(f"{rebuilt.file} was damaged ({rebuilt.damage}), so {rebuilt.result}")
        if not is_station_running(context):
            _try_lock(image_index_file(context))

    check = _attempt("image index", partial(_database, image_index_file(context), test))
    return replace(check, warnings=tuple(warnings))


def _disk(context: StationContext) -> StationCheckResult:
    check = _attempt("disk", partial(check_disk, context))
    with suppress(InputError, OSError):  # the records' own check says why
        if not check.problems and (space := forecast_disk_space(context)).is_low:
            return replace(check, warnings=(f"{space}. Free space on that disk",))
    return check
