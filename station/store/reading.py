"""Reading records from outside the line, which this can neither change nor hold up."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any


def read_only(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)


def query(database: Path, statement: str, *values: object) -> list[dict[str, Any]]:
    with closing(read_only(database)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(statement, values)]
