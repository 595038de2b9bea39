"""The recipes of a station, made ready to run."""

from collections.abc import Iterable
from pathlib import Path

from station.core.config import Site
from station.core.errors import InputError
from station.core.product import load_product
from station.core.recipe import Recipe
from station.core.suitability import require_suitable
from station.core.yamlfile import YamlFile
from station.vision.pipeline import Pipeline


def load_pipeline(site: Site, path: Path) -> Pipeline:
    product = load_product(path)
    require_suitable(product, site.config)
    return Pipeline(product, site.config.inference)


def recipe_files(site: Site) -> list[Path]:
    """Those in the station's folder, and the one that its station file names."""
    return list(
        dict.fromkeys(path.resolve() for path in [*site.library.recipes(), site.library.recipe(site.config.recipe)])
    )


def files_by_number(files: Iterable[Path]) -> tuple[dict[int, list[Path]], list[str]]:
    """The files that claim each recipe number, and the problems of those that cannot be read."""
    numbered: dict[int, list[Path]] = {}
    unreadable: list[str] = []
    for path in files:
        try:
            numbered.setdefault(YamlFile(path).read(Recipe).number, []).append(path)
        except InputError as error:
            unreadable += error.problems
    return numbered, unreadable


def load_by_number(site: Site, number: int) -> Pipeline:
    numbered, unreadable = files_by_number(recipe_files(site))
    matches = numbered.get(number)
    if not matches:
        raise InputError(f"no recipe that loads has the number {number}", *unreadable)
    if len(matches) > 1:
        raise InputError(f"{' and '.join(path.name for path in matches)} all have the number {number}")
    return load_pipeline(site, matches[0])
