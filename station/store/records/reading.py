"""Reading records from outside the line, which this can neither change nor hold up."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from station.store.database.connections import open_read_only
from station.store.database.damage import reporting_damage, require_complete_pages
from station.store.database.migrations import needs_migration
from station.store.records.schema import RECORDS_MIGRATIONS


def query_records(database: Path, statement: str, *values: object) -> list[dict[str, Any]]:
    if database.is_file():
        require_complete_pages(database)
    with reporting_damage(database), closing(open_read_only(database)) as connection:
        needs_migration(connection, RECORDS_MIGRATIONS, database)
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(statement, values)]
