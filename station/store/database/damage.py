"""Finding damage in a database file, and telling it apart from a lock or a failing disk."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from station.domain import Fault, InputError, OperationError, Reason
from station.store.database.connections import open_read_only

CHECKED_AT_START_BYTES = 32 * 2**20
"""At its start, the line reads all of a database up to this size. A larger one would delay it."""
FILE_MISSING = "the file is missing"
_REPAIR = "Stop the station and run 'station repair'"
_PUT_BACK = "If it was moved, put it back. If not, stop the station and run 'station repair'"
_SECTOR_BYTES = 512
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_IOERR_READ)


class DamagedFile(OperationError):
    """A stored file is damaged or missing. `what` names the file and the damage, and the message adds the remedy."""

    def __init__(self, path: Path, why: str) -> None:
        self.path, self.why, self.what = path, why, f"{path} is damaged: {why}"
        # A repair would put a new, empty file in the place of one that was only moved.
        remedy = _PUT_BACK if why.startswith(FILE_MISSING) else _REPAIR
        super().__init__("file_damaged", f"{self.what}. {remedy}")


def is_damage_error(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0)
    return code in _DAMAGE_CODES or code & 0xFF in _DAMAGE_CODES


def is_lock_error(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def database_fault(error: Exception, path: Path, damaged: Reason) -> Fault:
    """The fault that the line shows for an error of this database. `damaged` is the reason to use for damage."""
    if isinstance(error, DamagedFile):
        return Fault(damaged, error.what)
    if is_lock_error(error) or is_lock_error(error.__cause__):
        return Fault(Reason.STORE_LOCKED, f"{path} is locked by another program")
    return Fault(Reason.STORE_FAILED, f"{path}: {error}" if isinstance(error, sqlite3.Error) else str(error))


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turns SQLite's report of damage, which does not name the file, into DamagedFile."""
    try:
        yield
    except sqlite3.Error as error:
        if is_damage_error(error):
            raise DamagedFile(path, str(error)) from error
        raise


@contextmanager
def reporting_database_errors(data: Path, job: str) -> Iterator[None]:
    """Turns SQLite's errors during a job, such as a backup, into a message with a remedy."""
    try:
        yield
    except sqlite3.Error as error:
        reason = Reason.STORE_LOCKED if is_lock_error(error) else Reason.STORE_FAILED
        raise InputError(f"{job} stopped, because a database in {data} failed ({error}). {reason.remedy}") from error


def require_complete_pages(path: Path) -> None:
    """Call this before opening a file. SQLite takes an empty one for a new database, and deletes its log."""
    if (size := path.stat().st_size) == 0:
        raise DamagedFile(path, "the file is empty")
    if size % _SECTOR_BYTES:
        raise DamagedFile(path, "the file is cut short")


def check_database(path: Path, *, quickly: bool = False) -> None:
    """Raises DamagedFile. With `quickly`, it reads only the header and the list of tables of a large file."""
    require_complete_pages(path)
    with reporting_damage(path), closing(open_read_only(path, wait_s=1)) as connection:
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        if not quickly or path.stat().st_size <= CHECKED_AT_START_BYTES:
            check_pages(connection, path)


def check_pages(connection: sqlite3.Connection, path: Path) -> None:
    """Reads every page that is in use. `path` is the file to name, as the connection may be to a copy of it."""
    with reporting_damage(path):
        (finding,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if finding != "ok":
            page = re.search(r"\bpage (\d+)", finding, re.IGNORECASE)
            where = f"number {page[1]}" if page else finding.splitlines()[-1]
            raise DamagedFile(path, f"a page cannot be read ({where})")
        for table in tables_of(connection):
            zeroed = " OR ".join(map(_is_zeroed, _long_columns(connection, table))) or "0"
            if connection.execute(f'SELECT 1 FROM "{table}" WHERE {zeroed} LIMIT 1').fetchall():
                raise DamagedFile(path, f"a row of the table {table} is overwritten with zeros")


def tables_of(connection: sqlite3.Connection) -> list[str]:
    statement = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid"
    return [name for (name,) in connection.execute(statement)]


def has_zeroed_page(value: object) -> bool:
    """Whether zeros overwrote the last page of a long value. SQLite's own check does not notice that."""
    if isinstance(value, str):
        return "\0" * 1024 in value
    return isinstance(value, bytes) and bytes(1024) in value


def _is_zeroed(column: str) -> str:
    """The same test as `has_zeroed_page`, in SQL."""
    return f'instr(CAST("{column}" AS BLOB), zeroblob(1024))'


def _long_columns(connection: sqlite3.Connection, table: str) -> list[str]:
    statement = "SELECT name FROM pragma_table_info(?) WHERE type NOT IN ('INTEGER', 'REAL')"
    return [name for (name,) in connection.execute(statement, (table,))]
