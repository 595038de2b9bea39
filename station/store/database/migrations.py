"""Upgrading a database to the tables that this software needs. Several processes may try that at the same time.

A topic is a named list of migrations. The database stores the names of the topics and of the migrations that it has
had, so a released migration must never be renamed or edited.
"""

import sqlite3
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

from sqlite_utils import Database, Migrations

from station.domain import InputError
from station.store.database.connections import has_table, open_read_only
from station.store.database.write_ahead_log import WAL_LIMIT_BYTES


class NewerSoftwareError(InputError):
    """A database has a migration that this software does not know."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was written by a newer release of Station. Install that release to open it")


def open_database(path: Path, topic: Migrations) -> sqlite3.Connection:
    """Opens and upgrades a database that the line writes. Every commit is on the disk when it returns."""
    # Closing a connection that may write would copy a crashed log into the file, so a newer file is refused first.
    if Path(f"{path}-wal").is_file():
        with closing(open_read_only(path)) as reader:
            outdated_topics(reader, path, topic)
    with ExitStack() as on_failure:
        connection = sqlite3.connect(path, check_same_thread=False, timeout=1)
        on_failure.callback(connection.close)
        outdated = outdated_topics(connection, path, topic)
        for setting in ("journal_mode = WAL", "synchronous = FULL", f"journal_size_limit = {WAL_LIMIT_BYTES}"):
            connection.execute(f"PRAGMA {setting}")
        migrate(connection, *outdated)
        on_failure.pop_all()
    return connection


def applied_migrations(connection: sqlite3.Connection) -> dict[str, set[str]]:
    """The names of the migrations that the database has had, by topic."""
    applied: dict[str, set[str]] = {}
    if has_table(connection, "_sqlite_migrations"):
        for topic, name in connection.execute("SELECT migration_set, name FROM _sqlite_migrations"):
            applied.setdefault(topic, set()).add(name)
    return applied


def outdated_topics(connection: sqlite3.Connection, path: Path, *topics: Migrations) -> list[Migrations]:
    """The topics that need a migration. It changes nothing, and raises NewerSoftwareError if a topic is ahead."""
    applied, known = applied_migrations(connection), _migration_names(topics)
    if any(applied.get(topic, names) - names for topic, names in known.items()):
        raise NewerSoftwareError(path)
    return [topic for topic in topics if applied.get(topic.name) != known[topic.name]]


def migrate(connection: sqlite3.Connection, *topics: Migrations) -> None:
    """Applies all the missing migrations, or none of them."""
    if topics:
        database = Database(connection, execute_plugins=False)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for topic in topics:
                topic.apply(database)


@cache
def _migration_names(topics: tuple[Migrations, ...]) -> dict[str, set[str]]:
    with closing(Database(memory=True, execute_plugins=False)) as empty:
        return {topic.name: {migration.name for migration in topic.pending(empty)} for topic in topics}
