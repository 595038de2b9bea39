"""Testing a station's files, devices and runtime, to list every problem in one pass."""

import asyncio
import errno
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from station.core.config import Site
from station.core.errors import Fault, InputError
from station.core.product import Product
from station.core.suitability import WINDOW_SHARE
from station.devices.basler.driver import BaslerCamera
from station.devices.lights.opening import open_light
from station.devices.modbus.links import check_link
from station.devices.modbus.timing import cycle_ms
from station.line.recipes import files_by_number, load_pipeline, read_product, recipe_files, standing_of, starting_file
from station.store.database import Store
from station.web.serving import check_page

MIN_FREE_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Check:
    subject: str
    note: str = ""
    problems: tuple[str, ...] = ()


def check_station(path: Path) -> Iterator[Check]:
    try:
        site = Site.load(path)
    except InputError as error:
        yield Check("station file", problems=error.problems)
        return
    yield _attempt("station file", lambda: f"starts with {site.library.recipe(site.config.recipe).stem}")
    try:
        files = recipe_files(site)
    except InputError:
        files = site.library.recipes()
    products: list[Product] = []
    for file in files:
        yield _attempt(f"recipe {file.stem}", partial(_recipe, site, file, products))
    yield _attempt("recipe numbers", partial(_numbers, files))
    yield _attempt("release", partial(_release, site))
    for name in site.config.cameras:
        yield _attempt(f"camera {name}", partial(_camera, site, name, products))
    for name in site.config.lights:
        yield _attempt(f"light {name}", partial(_light, site, name, products))
    yield _attempt("PLC link", partial(_link, site))
    yield _attempt("part rate", partial(_rate, site))
    yield _attempt("records", partial(_records, site))
    yield _attempt("page", partial(_page, site))


def _attempt(subject: str, test: Callable[[], str]) -> Check:
    try:
        return Check(subject, test())
    except InputError as error:
        return Check(subject, problems=error.problems)
    except Fault as fault:
        return Check(subject, problems=(f"{fault.detail}. {fault.reason.remedy}",))
    except OSError as error:
        return Check(subject, problems=(str(error),))


def _recipe(site: Site, file: Path, products: list[Product]) -> str:
    product = load_pipeline(site, read_product(site, file)).product
    products.append(product)
    return f"number {product.recipe.number}, checksum {product.checksum}: {product.title}"


def _release(site: Site) -> str:
    """Of the recipe that the line would start with. The others are refused only when someone switches to them."""
    try:
        with closing(Store(site.database)) as store:
            memory = store.recall()
    except (Fault, InputError):
        return "not known without the records"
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
    config = site.camera(name)
    with closing(BaslerCamera(config)) as camera:
        for product in products:
            for view in product.exposed.views_of(name):
                try:
                    camera.configure(view)
                except Fault as fault:
                    raise InputError(f"recipe {product.name}, view {view.name}: {fault.detail}") from fault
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
    return asyncio.run(check_link(site.config.plc))


def _page(site: Site) -> str:
    """The line runs without its page, so a port that nobody chose must not keep it from starting."""
    try:
        return check_page(site)
    except InputError as error:
        is_taken = isinstance(error.__cause__, OSError) and error.__cause__.errno == errno.EADDRINUSE
        if not is_taken or "port" in site.config.web.model_fields_set:
            raise
        return f"the line will run without it, since {error}"


def _records(site: Site) -> str:
    Store(site.database).close()
    folder = site.database.parent
    tempfile.TemporaryFile(dir=folder).close()
    free = shutil.disk_usage(folder).free
    if free < MIN_FREE_BYTES:
        raise InputError(f"{folder}: only {free // 2**20} MiB are free; make room, or set data to another disk")
    return f"{site.database}, {free / 2**30:.1f} GiB free"
