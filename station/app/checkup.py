"""Testing a station's files, devices and runtime, to list every problem in one pass."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from station.app.check_pc import check_disk, check_inference, check_ports_differ
from station.core.config import Inference, Site, StationConfig
from station.core.control import LineStatus
from station.core.errors import Fault, InputError, Refusal
from station.core.link_config import TcpServer
from station.core.listening import Listener, PortTaken, require_port
from station.core.product import Product
from station.core.reasons import Reason
from station.core.suitability import WINDOW_SHARE
from station.devices.basler.driver import BaslerCamera
from station.devices.basler.transport import NoSuchCamera
from station.devices.lights.opening import open_light
from station.devices.modbus.links import check_link
from station.devices.modbus.timing import cycle_ms
from station.line.recipes import files_by_number, load_pipeline, read_product, recipe_files, standing_of, starting_file
from station.operations import line
from station.operations.archive_check import damaged_archive_files
from station.operations.repair import mend_index
from station.plant.monitoring import check_monitoring
from station.plant.mqtt.checking import check_mqtt
from station.plant.opcua.serving import check_opcua
from station.store.damage import fault_of
from station.store.database import Store
from station.store.disk_space import forecast
from station.store.evidence import index_file
from station.store.integrity import check_ledger, check_records
from station.store.ledger import ledger_file
from station.store.opening import writable
from station.store.presence import is_present
from station.web.serving import check_page

log = logging.getLogger(__name__)

_LOCK_WAIT_S = 2


@dataclass(frozen=True)
class Check:
    """A warning is for what the line runs without."""

    subject: str
    note: str = ""
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    """A service's test. It says what works, or nothing if the service is off, and raises InputError with a remedy.

    It also runs beside a running station, and must disturb nothing. So a server does not try its own port: `listens`
    gives its key in the station file, and its section while it is on.
    """

    subject: str
    test: Callable[[Site], str]
    listens: tuple[str, Callable[[StationConfig], Listener | None]] | None = None


ENTRIES = (
    Entry("page", check_page, listens=("web", lambda config: config.web if config.web.enabled else None)),
    Entry("monitoring", check_monitoring, listens=("monitoring", lambda config: config.monitoring)),
    Entry("MQTT", check_mqtt),
    Entry("OPC UA", check_opcua, listens=("opcua", lambda config: config.opcua)),
)


def check_station(path: Path, on_running: Callable[[], None] = lambda: None) -> Iterator[Check]:
    """Beside a running station, `on_running` is called, no device, port or GPU is touched, and data is only read."""
    try:
        site = Site.load(path)
    except InputError as error:
        yield Check("station file", problems=error.problems)
        return
    yield _attempt("station file", lambda: f"starts with {site.library.recipe(site.config.recipe).stem}")
    is_running, status = _running(site)
    if is_running:
        on_running()
    yield from _beside_the_line(site, status) if is_running else _in_place_of_the_line(site)
    yield _attempt("part rate", partial(_rate, site))
    for entry in ENTRIES:
        if (check := _service(site, entry, is_running=is_running)) != Check(entry.subject):
            yield check
    if (check := _attempt("ports", lambda: check_ports_differ(_servers(site.config)))).problems:
        yield check


def _running(site: Site) -> tuple[bool, LineStatus | None]:
    """A line whose address this user may not read must be taken to run."""
    try:
        status = line.status(site)
    except Refusal:
        return True, None
    return status is not None or is_present(site), status


def _in_place_of_the_line(site: Site) -> Iterator[Check]:
    inference = _attempt("inference", partial(check_inference, site.config.inference))
    yield inference
    products: list[Product] = []
    yield from _recipes(_on_cpu(site, site.config.inference.threads) if inference.problems else site, products)
    for name in site.config.cameras:
        yield _attempt(f"camera {name}", partial(_camera, site, name, products))
    for name in site.config.lights:
        yield _attempt(f"light {name}", partial(_light, site, name, products))
    yield _attempt("PLC link", partial(_link, site))
    records, ledger, *others = check_data(site)
    yield from (_disk(site), records, ledger, *others)
    if not records.problems and not ledger.problems:
        yield _attempt("release", partial(_release, site))


def check_data(site: Site) -> Iterator[Check]:
    """While no station runs. It upgrades the records, and rebuilds a damaged index of the images."""
    yield _attempt("records", partial(_records, site))
    yield _attempt("ledger", partial(_ledger, site))
    yield _attempt("archive", partial(_archive, site))
    yield _images(site)


def _beside_the_line(site: Site, status: LineStatus | None) -> Iterator[Check]:
    untried = "so its devices, ports and GPU are left alone. Stop it to test them against these files"
    if status is None:
        problem = f"may be running, {untried}. No line answers: see the log, and check as the user who runs it"
        yield Check("station", problems=(problem,))
    else:
        yield Check("station", f"is running {status.recipe.name} ({status.state.name.lower()}), {untried}")
        for device in status.devices:
            subject = {"link": "PLC link", "records": "records"}.get(device.kind, f"{device.kind} {device.name}")
            problems = (f"{device.detail}. {device.fault.remedy}",) if device.fault else ()
            yield Check(subject, "" if problems else "the line reports no fault", problems)
    yield from _recipes(_on_cpu(site, threads=1), [])
    yield _attempt("records file", partial(_database, site.database, partial(check_records, site)))
    yield _attempt("ledger", partial(_database, ledger_file(site), partial(check_ledger, site)))
    yield _attempt("archive", partial(_archive, site))
    yield _images(site)
    yield _disk(site)


def _recipes(site: Site, products: list[Product]) -> Iterator[Check]:
    files: list[Path] = []
    with suppress(InputError, OSError):  # the station file's own check says why
        files = site.library.recipes()
        files = recipe_files(site)
    for file in files:
        yield _attempt(f"recipe {file.stem}", partial(_recipe, site, file, products))
    yield _attempt("recipe numbers", partial(_numbers, files))


def _on_cpu(site: Site, threads: int) -> Site:
    return replace(site, config=site.config.model_copy(update={"inference": Inference(threads=threads)}))


def _service(site: Site, entry: Entry, *, is_running: bool) -> Check:
    """A busy port does not hide the service's other problems."""
    check = _attempt(entry.subject, partial(entry.test, site))
    if is_running or entry.listens is None:
        return check
    port = _attempt(entry.subject, partial(_port, site, *entry.listens))
    if port.problems:
        return Check(entry.subject, problems=check.problems + port.problems)
    return replace(check, warnings=(port.note,)) if port.note else check


def _port(site: Site, key: str, section: Callable[[StationConfig], Listener | None]) -> str:
    """The line runs without its page, so a port that nobody chose must not keep it from starting."""
    try:
        if server := section(site.config):
            require_port(key, server)
    except PortTaken as error:
        if key != "web" or "port" in site.config.web.model_fields_set:
            raise
        return f"the line will run without it, since {error}"
    return ""


def _servers(config: StationConfig) -> dict[str, Listener]:
    sections = dict(entry.listens for entry in ENTRIES if entry.listens)
    servers: dict[str, Listener] = {"plc": config.plc} if isinstance(config.plc, TcpServer) else {}
    return servers | {key: server for key, section in sections.items() if (server := section(config))}


def _attempt(subject: str, test: Callable[[], str]) -> Check:
    try:
        return Check(subject, test())
    except InputError as error:
        return Check(subject, problems=error.problems)
    except Fault as fault:
        return Check(subject, problems=(f"{fault.detail}. {fault.reason.remedy}",))
    except OSError as error:
        return Check(subject, problems=(str(error),))
    except Exception as error:
        log.exception("the check of %s crashed", subject)
        return Check(subject, problems=(f"the check crashed ({type(error).__name__}). Report the traceback",))


def _recipe(site: Site, file: Path, products: list[Product]) -> str:
    product = load_pipeline(site, read_product(site, file)).product
    products.append(product)
    return f"number {product.recipe.number}, checksum {product.checksum}: {product.title}"


def _release(site: Site) -> str:
    """Of the recipe that the line would start with. The others are refused only when someone switches to them."""
    with closing(Store(site.database)) as store:
        memory = store.recall()
    try:
        product = read_product(site, starting_file(site, memory))
    except InputError as error:
        return f"not known until the active recipe loads ({error.problems[0]})"
    standing = standing_of(site, product)
    if standing.bar:
        raise InputError(f"the line will start, but not be ready: {standing.bar.detail}. {standing.bar.reason.remedy}")
    return f"{product.name} is released" if standing.released else f"{product.name} needs none on simulated cameras"


def _numbers(files: list[Path]) -> str:
    numbered, _ = files_by_number(files)  # an unreadable file is reported with its recipe
    shared = {n: " and ".join(file.name for file in same) for n, same in numbered.items() if len(same) > 1}
    if clashes := [f"{names} share the number {n}" for n, names in shared.items()]:
        raise InputError(*clashes)
    return "each is used once"


def _camera(site: Site, name: str, products: list[Product]) -> str:
    config, refused = site.camera(name), []
    try:
        camera = BaslerCamera(config)
    except NoSuchCamera as fault:
        remedy = f"Correct cameras.{name}.serial; if it is right, check the camera's cable and power"
        raise InputError(f"{fault.detail}. {remedy}") from fault
    views = [(each, view) for each in products for view in each.exposed.views_of(name)]
    with closing(camera):
        for product, view in views:
            try:
                camera.configure(view)
            except Fault as fault:
                refused.append(f"recipe {product.name}, view {view.name}: {fault.detail}. {fault.reason.remedy}")
    if refused:
        raise InputError(*refused)
    return f"{config.transport} {config.serial} takes the settings of every recipe that loads"


def _light(site: Site, name: str, products: list[Product]) -> str:
    with closing(open_light(site.config.lights[name])) as controller:
        views = [view for product in products for view in product.recipe.views]
        for setting in {setting for view in views for setting in view.lights if setting.controller == name}:
            controller.set(setting.channel, setting)
            controller.set(setting.channel, None)
        controller.verify()
    return "takes and holds the settings of every recipe that loads"


def _rate(site: Site) -> str:
    window_ms, link_ms = site.config.plc.window_ms, cycle_ms(site.config.plc)
    rate = f"{1000 * WINDOW_SHARE / max(window_ms, link_ms):.1f} parts a second"
    if link_ms > window_ms:
        raise InputError(
            f"the link takes {link_ms:.0f} ms, over plc.window_ms of {window_ms}, so the PLC would refuse every "
            f"result; raise it and the PLC's W, which allows at most {rate}, or use a faster link"
        )
    return f"plc.window_ms of {window_ms} allows at most {rate}"


def _link(site: Site) -> str:
    if isinstance(site.config.plc, TcpServer):
        require_port("plc", site.config.plc)
    return asyncio.run(check_link(site.config.plc))


def _records(site: Site) -> str:
    """Checked before they are opened for writing, which would make a missing file and upgrade a damaged one."""
    _database(site.database, partial(check_records, site))
    Store(site.database).close()
    return _database(site.database, partial(_try_lock, site.database))


def _ledger(site: Site) -> str:
    _database(ledger_file(site), partial(check_ledger, site))
    return _database(ledger_file(site), partial(_try_lock, ledger_file(site)))


def _database(path: Path, test: Callable[[], object]) -> str:
    try:
        test()
    except sqlite3.Error as error:
        raise fault_of(error, path, Reason.RECORDS_DAMAGED) from error
    return str(path)


def _try_lock(database: Path) -> None:
    if database.is_file():
        with closing(writable(database, _LOCK_WAIT_S)) as connection:
            connection.execute("BEGIN IMMEDIATE")


def _archive(site: Site) -> str:
    if damaged := damaged_archive_files(site):
        raise InputError(*map(str, damaged))
    return "no file is damaged or missing"


def _images(site: Site) -> Check:
    warnings = []

    def test() -> None:
        if rebuilt := mend_index(site):
            warnings.append(f"{rebuilt.file} was damaged ({rebuilt.damage}), so {rebuilt.result}")
        if not is_present(site):
            _try_lock(index_file(site))

    check = _attempt("image index", partial(_database, index_file(site), test))
    return replace(check, warnings=tuple(warnings))


def _disk(site: Site) -> Check:
    check = _attempt("disk", partial(check_disk, site))
    with suppress(InputError, OSError):  # the records' own check says why
        if not check.problems and (space := forecast(site)).is_low:
            return replace(check, warnings=(f"{space}. Free space on that disk",))
    return check
