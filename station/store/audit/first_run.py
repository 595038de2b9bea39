"""That the line has run here. It is noted apart from the records, so that their loss can be told from a first start."""

from sqlite_utils import Database, Migrations

from station.config.station_file import StationContext
from station.store.audit.audit_database import open_audit_database
from station.system.timestamps import stored_time

MIGRATIONS = Migrations("first_run")


def has_line_run(context: StationContext) -> bool:
    with open_audit_database(context, MIGRATIONS) as connection:
        return connection.execute("SELECT 1 FROM first_run").fetchone() is not None


def save_first_run(context: StationContext) -> None:
    with open_audit_database(context, MIGRATIONS, write=True) as connection:
        connection.execute("INSERT OR IGNORE INTO first_run VALUES (1, ?)", (stored_time(),))


@MIGRATIONS()
def create_first_run(db: Database) -> None:
    db.execute("CREATE TABLE first_run (id INTEGER PRIMARY KEY, time TEXT NOT NULL)")
