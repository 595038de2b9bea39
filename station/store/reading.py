"""Reading records from outside the line, which this can neither change nor hold up."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from station.store.damage import naming_damage, require_whole_pages
from station.store.migrating import needs_migration
from station.store.opening import read_only
from station.store.schema import MIGRATIONS


def query(database: Path, statement: str, *values: object) -> list[dict[str, Any]]:
    if database.is_file():
        require_whole_pages(database)
    with naming_damage(database), closing(read_only(database)) as connection:
        needs_migration(connection, MIGRATIONS, database)
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(statement, values)]
