"""How far each consumer of the feed has come. It is kept in the ledger, where the line's retention sees it."""

import json

from sqlite_utils import Database, Migrations

from station.config.station_file import StationContext
from station.store.feed import Cursor
from station.store.ledger import ledger

MIGRATIONS = Migrations("cursors")
MQTT = "mqtt"


def consumers(context: StationContext) -> list[str]:
    """Those that must get every record. One that is taken out of the station file holds nothing back."""
    return [MQTT] if context.config.mqtt else []


def cursor_of(context: StationContext, consumer: str) -> Cursor:
    """A new consumer starts before the first entry."""
    with ledger(context, MIGRATIONS) as connection:
        row = connection.execute("SELECT trail FROM cursors WHERE consumer = ?", (consumer,)).fetchone()
    return Cursor(tuple(map(tuple, json.loads(row[0])))) if row else Cursor()


def keep_cursor(context: StationContext, consumer: str, cursor: Cursor) -> None:
    """Flushes the disk that the records share, so call it about once a second at most."""
    with ledger(context, MIGRATIONS, write=True) as connection:
        connection.execute("REPLACE INTO cursors VALUES (?, ?)", (consumer, json.dumps(cursor.trail)))


@MIGRATIONS()
def create_cursors(db: Database) -> None:
    db.execute("CREATE TABLE cursors (consumer TEXT PRIMARY KEY, trail TEXT NOT NULL)")
