"""How far each consumer of the feed has come. It is kept in the ledger, where the line's retention sees it."""

import json

from station.config.station_file import StationContext
from station.store.audit.audit_database import open_audit_database
from station.store.records.feed import FeedCursor

MQTT_CONSUMER = "mqtt"


def feed_consumers(context: StationContext) -> list[str]:
    """Those that must get every record. One that is taken out of the station file holds nothing back."""
    return [MQTT_CONSUMER] if context.config.mqtt else []


def load_cursor(context: StationContext, consumer: str) -> FeedCursor:
    """A new consumer starts before the first entry."""
    with open_audit_database(context) as connection:
        row = connection.execute("SELECT trail FROM cursors WHERE consumer = ?", (consumer,)).fetchone()
    return FeedCursor(tuple(map(tuple, json.loads(row[0])))) if row else FeedCursor()


def save_cursor(context: StationContext, consumer: str, cursor: FeedCursor) -> None:
    """Flushes the disk that the records share, so call it about once a second at most."""
    with open_audit_database(context, write=True) as connection:
        connection.execute("REPLACE INTO cursors VALUES (?, ?)", (consumer, json.dumps(cursor.trail)))
