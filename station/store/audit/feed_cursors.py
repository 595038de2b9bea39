"""How far each consumer has read the feed. It is stored in the audit database, where the line's retention sees it."""

import json

from station.config import StationContext
from station.store.audit.audit_database import open_audit_database
from station.store.audit.schema import CURSORS_TOPIC
from station.store.records.feed import FeedCursor

MQTT_CONSUMER = "mqtt"


def feed_consumers(context: StationContext) -> list[str]:
    """The consumers that must get every record. One that is removed from the station file delays no deletion."""
    return [MQTT_CONSUMER] if context.config.mqtt else []


def load_cursor(context: StationContext, consumer: str) -> FeedCursor:
    """A new consumer starts at the beginning of the feed."""
    with open_audit_database(context, CURSORS_TOPIC) as connection:
        row = connection.execute("SELECT trail FROM cursors WHERE consumer = ?", (consumer,)).fetchone()
    return FeedCursor(tuple(map(tuple, json.loads(row[0])))) if row else FeedCursor()


def save_cursor(context: StationContext, consumer: str, cursor: FeedCursor) -> None:
    """This flushes the disk that the records are on, so call it at most about once a second."""
    with open_audit_database(context, CURSORS_TOPIC, write=True) as connection:
        connection.execute("REPLACE INTO cursors VALUES (?, ?)", (consumer, json.dumps(cursor.trail)))
