"""Every product that has run, as it was, under its version. A file that several products share is kept once."""

import hashlib
import json
import logging
import re
from pathlib import Path
from typing import Any

from station.core.appearance import AppearanceFile
from station.core.calibration import Calibration
from station.core.config import Site
from station.core.errors import InputError, Refusal
from station.core.manifest import Manifest
from station.core.onnxfile import read_model
from station.core.product import ModelFiles, Product
from station.core.recipe import Recipe
from station.core.yamlfile import Section
from station.store.files import write_whole

log = logging.getLogger(__name__)


def keep(site: Site, product: Product) -> None:
    """Writes only what is missing or damaged. Raises InputError or OSError."""
    for files in product.models.values():
        _keep_file(site, files.onnx, files.manifest.sha256)
    for check in product.appearance_files:
        if not is_intact(_file(site, check.sha256)):
            _write(_file(site, check.sha256), check.read())
    entry = entry_file(site, product.version)
    content = {
        "name": product.name,
        "recipe": values_of(product.recipe),
        "manifests": {name: values_of(files.manifest) for name, files in product.models.items()},
        "calibrations": {name: values_of(calibration) for name, calibration in product.calibrations.items()},
        "appearances": [[*place, check.sha256] for place, check in sorted(product.appearances.items())],
    }
    data = json.dumps(content, indent=1).encode()
    if not entry.is_file() or entry.read_bytes() != data:
        write_whole(entry, data)


def keep_if_gone(site: Site, product: Product) -> None:
    """Quick enough for every part, should someone clear the archive under a running line."""
    if not entry_file(site, product.version).is_file():
        keep(site, product)


def restore(site: Site, version: str) -> Product:
    if not re.fullmatch("[0-9a-f]{16}", version) or not (entry := entry_file(site, version)).is_file():
        raise Refusal("not_archived", f"version {version[:40]!r} is not in the archive")
    try:
        content = json.loads(entry.read_bytes())
        manifests = {name: Manifest.model_validate(values) for name, values in content["manifests"].items()}
        product = Product(
            content["name"],
            Recipe.model_validate(content["recipe"]),
            {name: _model(site, manifest) for name, manifest in manifests.items()},
            {name: Calibration.model_validate(values) for name, values in content["calibrations"].items()},
            {(view, region): _check(site, sha256) for view, region, sha256 in content.get("appearances", ())},
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal("not_archived", f"{entry}: cannot be read ({str(error).splitlines()[0]})") from error
    if product.version != version:
        raise Refusal("not_archived", f"{entry}: has been changed since it was archived")
    return product


def restore_checked(site: Site, version: str) -> Product:
    """It also reads the files of the models and the appearance checks."""
    product = restore(site, version)
    if damaged := [file for file in files_of(site, product)[1:] if not is_intact(file)]:
        raise Refusal("not_archived", f"{damaged[0]}: is missing, or has been changed since it was archived")
    return product


def _model(site: Site, manifest: Manifest) -> ModelFiles:
    check = _check(site, manifest.appearance.sha256) if manifest.appearance else None
    return ModelFiles(manifest, _file(site, manifest.sha256), check)


def _check(site: Site, sha256: str) -> AppearanceFile:
    return AppearanceFile(_file(site, sha256), sha256)


def versions(site: Site) -> list[str]:
    """Those that have an entry, whole or not."""
    return [path.stem for path in entry_file(site, "any").parent.glob("[0-9a-f]" * 16 + ".json")]


def files_of(site: Site, product: Product) -> list[Path]:
    """Where the archive keeps this product."""
    hashes = [each.manifest.sha256 for each in product.models.values()]
    hashes += [check.sha256 for check in product.appearance_files]
    return [entry_file(site, product.version), *(_file(site, sha256) for sha256 in hashes)]


def is_intact(file: Path) -> bool:
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == file.name


def _keep_file(site: Site, source: Path, sha256: str) -> None:
    target = _file(site, sha256)
    if is_intact(target):
        return
    data = read_model(source)
    if hashlib.sha256(data).hexdigest() != target.name:
        raise InputError(f"{source}: has changed since it was loaded")
    _write(target, data)


def _write(target: Path, data: bytes) -> None:
    if target.exists():
        log.warning("%s was damaged, and is archived again. Check the disk, and run 'station check'", target)
    write_whole(target, data)


def values_of(section: Section) -> dict[str, Any]:
    return section.model_dump(mode="json", exclude_defaults=True)


def entry_file(site: Site, version: str) -> Path:
    return site.database.with_name("archive") / "products" / f"{version}.json"


def _file(site: Site, sha256: str) -> Path:
    return site.database.with_name("archive") / "files" / sha256.lower()
