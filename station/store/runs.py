"""That the line has run here. It is noted apart from the records, so that their loss can be told from a first start."""

from sqlite_utils import Database, Migrations

from station.config.station_file import StationContext
from station.store.ledger import ledger
from station.store.times import stored

MIGRATIONS = Migrations("first_run")


def has_run(context: StationContext) -> bool:
    with ledger(context, MIGRATIONS) as connection:
        return connection.execute("SELECT 1 FROM first_run").fetchone() is not None


def note_run(context: StationContext) -> None:
    with ledger(context, MIGRATIONS, write=True) as connection:
        connection.execute("INSERT OR IGNORE INTO first_run VALUES (1, ?)", (stored(),))


@MIGRATIONS()
def create_first_run(db: Database) -> None:
    db.execute("CREATE TABLE first_run (id INTEGER PRIMARY KEY, time TEXT NOT NULL)")
