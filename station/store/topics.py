"""Every topic's migrations at once, for judging a database without changing it."""

import pkgutil
import sqlite3
from importlib import import_module
from pathlib import Path

from sqlite_utils import Migrations

import station.store
from station.store.database.migrations import applied_migrations, needs_migration


def topics_behind(connection: sqlite3.Connection, path: Path) -> list[str]:
    """Those of the file's topics that this release would migrate. Raises NewerRelease if any is ahead."""
    present = applied_migrations(connection)
    return [each.name for each in known_topics() if each.name in present and needs_migration(connection, each, path)]


def known_topics() -> set[Migrations]:
    modules = [import_module(each.name) for each in pkgutil.walk_packages(station.store.__path__, "station.store.")]
    return {value for module in modules for value in vars(module).values() if isinstance(value, Migrations)}
