"""The recipes of a station, made ready to run."""

import logging
from pathlib import Path

from station.core.config import Site
from station.core.errors import InputError
from station.core.product import load_product
from station.core.recipe import Recipe
from station.core.suitability import require_suitable
from station.core.yamlfile import YamlFile
from station.vision.pipeline import Pipeline

log = logging.getLogger(__name__)


def load_pipeline(site: Site, path: Path) -> Pipeline:
    product = load_product(path)
    require_suitable(product, site.config)
    return Pipeline(product, site.config.inference)


def recipe_files(site: Site) -> list[Path]:
    """Those in the station's folder, and the one that its station file names."""
    return list(
        dict.fromkeys(path.resolve() for path in [*site.library.recipes(), site.library.recipe(site.config.recipe)])
    )


def load_by_number(site: Site, number: int) -> Pipeline:
    matches, unreadable = [], list[str]()
    for path in recipe_files(site):
        try:
            if YamlFile(path).read(Recipe).number == number:
                matches.append(path)
        except InputError as error:
            unreadable += error.problems
    if not matches:
        raise InputError(f"no recipe that loads has the number {number}", *unreadable)
    if len(matches) > 1:
        raise InputError(f"{' and '.join(path.name for path in matches)} all have the number {number}")
    return load_pipeline(site, matches[0])
