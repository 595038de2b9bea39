"""Checking that the records and the audit database are not damaged, emptied or missing."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from station.config import StationContext
from station.store.audit.audit_database import audit_database_file, require_audit_database
from station.store.database.connections import has_table, open_read_only
from station.store.database.damage import (
    FILE_MISSING,
    DamagedFile,
    check_database,
    reporting_damage,
    require_complete_pages,
)
from station.store.database.expected_contents import last_record_expected
from station.store.records.reading import last_record_id


def check_records(context: StationContext, *, quickly: bool = False) -> None:
    """Raises DamagedFile for damage, and sqlite3.Error or OSError for other trouble. It changes nothing."""
    require_records_file(context)
    if context.database.is_file():
        check_database(context.database, quickly=quickly)
        expected = last_record_expected(context)
        with reporting_damage(context.database), closing(open_read_only(context.database)) as connection:
            last = last_record_id(connection) if has_table(connection, "parts") else 0
        if last < expected:
            raise DamagedFile(
                context.database, f"it ends with record {last}, but the line has written record {expected}"
            )


def require_records_file(context: StationContext) -> None:
    if not context.database.is_file() and (last_record_expected(context) or _has_run(context)):
        raise DamagedFile(context.database, f"{FILE_MISSING}, although the line has run here")


def check_audit_database(context: StationContext, *, quickly: bool = False) -> None:
    """Raises the same errors as `check_records`."""
    if require_audit_database(context):
        check_database(audit_database_file(context), quickly=quickly)


def records_damage_message(context: StationContext) -> str:
    """The damage that keeps the line from starting, with its remedy. It is empty if there is none."""
    try:
        with suppress(sqlite3.Error, OSError):
            check_records(context, quickly=True)
    except DamagedFile as damage:
        return str(damage)
    return ""


def recipe_versions_in_records(context: StationContext) -> list[str]:
    """The versions that inspected the stored parts, except before there was an archive. It reads all records."""
    statement = """
        SELECT DISTINCT recipe_version FROM parts WHERE purpose != 'capture'
        AND +session IN (SELECT id FROM sessions WHERE token NOT NULL)"""
    return _texts(context.database, statement) if _has_run(context) else []


def read_audit_column(context: StationContext, statement: str) -> list[str]:
    """Reads one column without a migration. The list is empty if the table is missing or cannot be read."""
    return _texts(audit_database_file(context), statement)


def _has_run(context: StationContext) -> bool:
    return bool(read_audit_column(context, "SELECT time FROM first_run"))


def _texts(database: Path, statement: str) -> list[str]:
    with suppress(DamagedFile, sqlite3.Error, OSError):  # the database's own check reports that
        require_complete_pages(database)
        with closing(open_read_only(database)) as connection:
            return [row[0] for row in connection.execute(statement)]
    return []
