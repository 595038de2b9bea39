"""Bringing a database up to this release's tables, where several processes may try at once."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database, Migrations

from station.domain.errors import InputError
from station.store.database.connections import has_table, open_read_only


class NewerSoftwareError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: was written by a newer release of Station, which alone may open it")


def refuse_newer_database(path: Path, migrations: Migrations) -> None:
    """Before a writer's first read: on closing, it would fold into the file any log that a crash has left."""
    if Path(f"{path}-wal").is_file():
        with closing(open_read_only(path)) as connection:
            needs_migration(connection, migrations, path)


def applied_migrations(connection: sqlite3.Connection) -> dict[str, set[str]]:
    """Their names, by topic."""
    applied: dict[str, set[str]] = {}
    if has_table(connection, "_sqlite_migrations"):
        for topic, name in connection.execute("SELECT migration_set, name FROM _sqlite_migrations"):
            applied.setdefault(topic, set()).add(name)
    return applied


def needs_migration(connection: sqlite3.Connection, migrations: Migrations, path: Path) -> bool:
    """Changes nothing, so that a file from a newer release is refused untouched."""
    applied = applied_migrations(connection).get(migrations.name, set())
    # The library lists its migrations only by way of a database, which costs a millisecond at each opening.
    known = {migration.name for migration in migrations._migrations}
    if applied - known:
        raise NewerSoftwareError(path)
    return applied != known


def migrate(connection: sqlite3.Connection, migrations: Migrations) -> None:
    """All of them or none."""
    database = Database(connection, execute_plugins=False)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        migrations.apply(database)
