"""The database's tables. A released migration is never edited: a change is a new one."""

import sqlite3
from contextlib import ExitStack
from pathlib import Path

from sqlite_utils import Database, Migrations

from station.core.errors import InputError

MIGRATIONS = Migrations("station")
_WAL_BYTES = 32 * 2**20


def open_database(path: Path) -> sqlite3.Connection:
    """Brought up to this release's schema, with every commit durable."""
    with ExitStack() as on_failure:
        connection = sqlite3.connect(path, check_same_thread=False, timeout=1)
        on_failure.callback(connection.close)
        database = Database(connection, execute_plugins=False)
        try:
            applied = {migration.name for migration in MIGRATIONS.applied(database)}
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: cannot open the records: {error}") from error
        if applied - {migration.name for migration in MIGRATIONS.pending(Database(memory=True))}:
            raise InputError(f"{path}: was written by a newer release of Station, which alone may open it")
        for setting in ("journal_mode = WAL", "synchronous = FULL", f"journal_size_limit = {_WAL_BYTES}"):
            connection.execute(f"PRAGMA {setting}")
        MIGRATIONS.apply(database)
        on_failure.pop_all()
    return connection


@MIGRATIONS()
def create_tables(db: Database) -> None:
    db.execute("""
        CREATE TABLE sessions (
            id INTEGER PRIMARY KEY,
            started TEXT NOT NULL,
            stopped TEXT,
            software TEXT NOT NULL,
            simulated INTEGER NOT NULL
        )""")
    db.execute("""
        CREATE TABLE parts (
            id INTEGER PRIMARY KEY,
            session INTEGER NOT NULL REFERENCES sessions,
            number INTEGER NOT NULL,
            time TEXT NOT NULL,
            run INTEGER NOT NULL,
            trigger_number INTEGER NOT NULL,
            part_id INTEGER NOT NULL,
            serial TEXT NOT NULL,
            verdict TEXT NOT NULL,
            reason TEXT NOT NULL,
            detail TEXT NOT NULL,
            offered TEXT NOT NULL,
            offered_reason TEXT NOT NULL,
            fault INTEGER NOT NULL,
            score REAL,
            defects TEXT NOT NULL,
            timings TEXT NOT NULL,
            recipe TEXT NOT NULL,
            recipe_number INTEGER NOT NULL,
            recipe_version TEXT NOT NULL,
            model_versions TEXT NOT NULL,
            calibration_versions TEXT NOT NULL,
            UNIQUE (session, number)
        )""")
    db.execute("CREATE INDEX parts_by_part_id ON parts (part_id)")
    db.execute("""
        CREATE TABLE gaps (
            id INTEGER PRIMARY KEY,
            session INTEGER NOT NULL REFERENCES sessions,
            time TEXT NOT NULL,
            count INTEGER,
            cause TEXT NOT NULL
        )""")
    db.execute("CREATE TABLE memory (name TEXT PRIMARY KEY, value NOT NULL)")
