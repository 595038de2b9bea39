"""The recipes that a station has."""

from dataclasses import dataclass
from pathlib import Path

from station.core.config import Site
from station.core.errors import InputError
from station.core.library import Library
from station.core.product import Product, load_product


@dataclass(frozen=True)
class RecipeEntry:
    """`product` is what the file holds now, or None with `problems`. The line may run an earlier version."""

    name: str
    file: Path
    shipped: bool
    product: Product | None
    problems: tuple[str, ...] = ()
    active: bool = False
    changed: bool = False
    released: bool = False


def entries_of(library: Library) -> list[RecipeEntry]:
    own = library.recipes()
    return [_entry(path, shipped=path not in own) for path in library.named_recipes()]


def _entry(path: Path, *, shipped: bool) -> RecipeEntry:
    try:
        return RecipeEntry(path.stem, path, shipped, load_product(path))
    except InputError as error:
        return RecipeEntry(path.stem, path, shipped, None, error.problems)


def listing(site: Site) -> list[RecipeEntry]:
    return entries_of(site.library)
