"""Copying all that can still be read from a damaged database into a new one."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlite_utils import Database, Migrations

from station.store.database.connections import open_read_only
from station.store.database.damage import has_zeroed_page, is_lock_error, tables_of
from station.store.database.migrations import applied_migrations, outdated_topics
from station.store.repair.raw_pages import PAGE_BYTES, raw_rows
from station.system import ProgressListener

TableChooser = Callable[[Sequence[object]], str]
"""Chooses the table for a row whose values fit several tables."""

_TYPES: dict[str, tuple[type, ...]] = {"INTEGER": (int,), "REAL": (int, float), "TEXT": (str,), "BLOB": (bytes,)}


@dataclass(frozen=True)
class _Column:
    name: str
    type: str
    required: bool
    default: str | None
    key: int

    def takes(self, value: object) -> bool:
        return not self.required if value is None else isinstance(value, _TYPES.get(self.type, object))


@dataclass(frozen=True)
class RowSalvager:
    """Copies the readable rows of one kind of database.

    The tables in `searched` are also searched page by page. That may find a deleted row, so list only tables where this
    does no harm. The triggers of `source` fill other tables, of which those in `derived` are not copied.
    """

    topics: Collection[Migrations]
    searched: Collection[str]
    source: str = ""
    derived: Collection[str] = ()
    choose: TableChooser | None = None

    def copy(self, damaged: Path, new: sqlite3.Connection, progress: ProgressListener) -> set[str]:
        """Fills `new` with the damaged file's tables. Returns those that could not be read to their end."""
        with closing(_open_damaged(damaged)) as old:
            self._create_tables(old, damaged, new)
            tables = [name for name in tables_of(new) if name not in ("_sqlite_migrations", *self.derived)]
            statement = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name != ?"
            triggers = new.execute(statement, (self.source,)).fetchall()
            for name, _ in triggers:
                new.execute(f'DROP TRIGGER "{name}"')
            progress.begin(f"Reading {damaged.name}", len(tables))
            first = [name for name in tables if name in self.searched]
            incomplete = {name for name in first if not _copy_table(old, new, name, "IGNORE", progress)}
            if incomplete:
                _copy_raw_rows(damaged, new, incomplete, self.choose)
            # Last, so that stored counts replace those that the triggers made from the rows that are left.
            rest = [name for name in tables if name not in first]
            incomplete |= {name for name in rest if not _copy_table(old, new, name, "REPLACE", progress)}
        for _, sql in triggers:
            new.execute(sql)
        return incomplete

    def _create_tables(self, old: sqlite3.Connection, path: Path, new: sqlite3.Connection) -> None:
        """If the file no longer says which migrations it has had, all of them are applied."""
        applied: dict[str, set[str]] = {}
        with suppress(sqlite3.DatabaseError):
            outdated_topics(old, path, *self.topics)  # refuses a newer file
            applied = applied_migrations(old)
        database = Database(new, execute_plugins=False)
        for topic in self.topics:
            if not applied or topic.name in applied:
                later = [
                    each.name for each in topic.pending(database) if applied and each.name not in applied[topic.name]
                ]
                topic.apply(database, stop_before=later)


def _open_damaged(path: Path) -> sqlite3.Connection:
    if not path.is_file() or path.stat().st_size < PAGE_BYTES:
        return sqlite3.connect(":memory:")
    connection = open_read_only(path)
    # Without this, SQLite reads nothing of a file that is shorter than its header says.
    connection.execute("PRAGMA writable_schema = ON")
    return connection


def _columns(connection: sqlite3.Connection, table: str) -> list[_Column]:
    """The table's stored columns, in their order."""
    statement = 'SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_info(?)'
    return [_Column(*row) for row in connection.execute(statement, (table,))]


def _copy_table(
    old: sqlite3.Connection, new: sqlite3.Connection, table: str, conflict: str, progress: ProgressListener
) -> bool:
    """Copies from the start up to the damage, and then from the end back to it. It is False if there was damage."""
    columns = _columns(new, table)
    keys = [f'"{column.name}"' for column in sorted(columns, key=lambda column: column.key) if column.key]
    has_row_ids = not new.execute("SELECT wr FROM pragma_table_list(?)", (table,)).fetchone()[0]
    # With the table's name, or SQLite would take the name of a missing column for a text.
    names = ", ".join(f'"{table}"."{column.name}"' for column in columns)
    problems: list[str] = []
    for way in ("ASC", "DESC"):
        order = ", ".join(f"{key} {way}" for key in (["rowid"] if has_row_ids else keys))
        rows = _readable(old, f'SELECT {names} FROM "{table}" ORDER BY {order}', problems)
        _insert(new, table, columns, rows, conflict)
        if not problems:
            break
    progress.advance()
    return not problems


def _readable(old: sqlite3.Connection, statement: str, problems: list[str]) -> Iterator[Sequence[Any]]:
    count = 0
    # Python reads one row ahead, and drops the row before the damage. The second statement reads just that row.
    for ending in ("", "LIMIT 1 OFFSET {}"):
        try:
            for row in old.execute(f"{statement} {ending.format(count)}"):
                count += 1
                if any(map(_is_garbled, row)):
                    problems.append("a row is overwritten with zeros")
                else:
                    yield row
            return
        except sqlite3.DatabaseError as error:
            if is_lock_error(error):
                raise
            problems.append(str(error))


def _is_garbled(value: object) -> bool:
    """SQLite reads the missing part of a page that is cut short as zeros."""
    return has_zeroed_page(value) or (isinstance(value, str) and value.endswith("\0"))


def _insert(
    new: sqlite3.Connection, table: str, columns: Sequence[_Column], rows: Iterable[Sequence[Any]], conflict: str
) -> None:
    names, marks = ", ".join(f'"{column.name}"' for column in columns), ", ".join("?" * len(columns))
    statement = f'INSERT OR {conflict} INTO "{table}" ({names}) VALUES ({marks})'
    for row in rows:
        try:
            new.execute(statement, row)
        except sqlite3.Error as error:
            # A constraint or a trigger refuses a row that is garbled. A full disk must end the repair.
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_ERROR):
                raise


def _copy_raw_rows(
    damaged: Path, new: sqlite3.Connection, wanted: Collection[str], choose: TableChooser | None
) -> None:
    """A page does not say which table it belongs to. A row is taken if its values fit exactly one table."""
    shapes = {table: _columns(new, table) for table in tables_of(new)}
    known: dict[tuple[type, ...], list[str]] = {}
    for row_id, values in raw_rows(damaged):
        if not values or any(map(has_zeroed_page, values)):
            continue
        # A column that is the row ID is stored as NULL.
        values[0] = row_id if values[0] is None else values[0]
        if (kinds := tuple(map(type, values))) not in known:
            known[kinds] = [table for table, columns in shapes.items() if _fits(columns, values)]
        fitting = known[kinds]
        table = fitting[0] if len(fitting) == 1 else choose(values) if choose else ""
        if table in fitting and table in wanted:
            _insert(new, table, shapes[table][: len(values)], [values], "IGNORE")


def _fits(columns: Sequence[_Column], values: Sequence[object]) -> bool:
    """A row that was written before a column was added has fewer values."""
    lacks_required = any(column.required and column.default is None for column in columns[len(values) :])
    return len(values) <= len(columns) and not lacks_required and all(map(_Column.takes, columns, values))
